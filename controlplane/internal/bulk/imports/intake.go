package imports

import (
	"context"
	"fmt"
	"hash/maphash"
	"os"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/columns"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/links/domains"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// maxNewDomains is how many domains one import adds.
const maxNewDomains = 100

// An intake reads a whole file into a job's parts. So all that can be wrong with the
// file as a whole is known before its first link is made.
type intake struct {
	*Importer
	job   *bulk.Job
	actor accounts.Actor
	file  *os.File
	table *sheet.File
	// made is of the imports that it repeats, the one to prefer first.
	made []*made

	placer *placer
	// claimed has the line that first asks for a code, by its hash.
	claimed map[uint64]int32
	seed    maphash.Seed
	missing link.Domains

	// These are the part that is being filled.
	cells        []sheet.Row
	outcomes     []outcome
	links, bytes int
}

func (in *intake) read(ctx context.Context, j *bulk.Job) (err error) {
	in.job = j
	if err := in.table.CheckSize(j.Layout.Shape); err != nil {
		return err
	}
	if in.placer, err = in.newPlacer(ctx, j); err != nil {
		return err
	}
	in.claimed = map[uint64]int32{}
	in.seed = maphash.MakeSeed()
	for r, err := range in.table.Rows(j.Layout.Shape) {
		if err == nil {
			err = in.add(ctx, r)
		}
		if err != nil {
			return err
		}
	}
	if j.Total == 0 {
		return problem.Invalid("", "file_empty", "the file has a header, and no rows")
	}
	if err := j.Layout.Settle(); err != nil {
		return err
	}
	if err := in.flush(ctx); err != nil {
		return err
	}
	if j.Layout.Format == sheet.XLSX {
		if err := storeWorkbook(ctx, in.db, j.ID, in.file); err != nil {
			return err
		}
	}
	return in.addDomains(ctx)
}

func (in *intake) add(ctx context.Context, r sheet.Row) error {
	size, err := storedSize(r)
	if err != nil {
		return err
	}
	layout := in.job.Layout
	layout.See(r)
	o := outcome{}
	places := []place(nil)
	if layout.IsData(r) {
		in.job.Total++
		places, _ = in.placer.of(r)                  // its step will tell
		for _, m := range slices.Backward(in.made) { // each counts the row, so that equal rows stay in step
			if had := m.take(layout, r, len(places)); had != nil {
				o.Links = had
			}
		}
		for _, p := range places {
			in.claim(p, r.Line, &o)
		}
	}
	tooLarge := len(in.cells) > 0 && in.bytes+size > partBytes
	if in.links+len(places) > links.MaxBatch || len(in.cells) == 2*links.MaxBatch || tooLarge {
		if err := in.flush(ctx); err != nil {
			return err
		}
	}
	in.cells, in.outcomes = append(in.cells, r), append(in.outcomes, o)
	in.links, in.bytes = in.links+len(places), in.bytes+size
	return nil
}

// claim refuses a second row with a code, which would share or overwrite the first's link.
func (in *intake) claim(p place, line int, o *outcome) {
	if p.code == "" {
		return
	}
	key := maphash.Comparable(in.seed, [2]string{p.domain.Host, p.code})
	if first, taken := in.claimed[key]; taken {
		*o = outcome{Code: "code_repeated", Detail: fmt.Sprintf("line %d has the code %.255q too", first, p.code)}
	} else {
		in.claimed[key] = int32(line)
	}
	if _, noted := in.missing.ByHost(
		p.domain.Host,
	); p.domain.ID == 0 && !noted && len(in.missing) < maxNewDomains &&
		!columns.IsProviders(p.domain.Host) {
		in.missing = append(in.missing, p.domain)
	}
}

func (in *intake) flush(ctx context.Context) error {
	j := in.job
	if err := rowParts.Put(ctx, in.db, j.ID, j.Parts, in.cells); err != nil {
		return err
	}
	err := outcomeParts.Put(ctx, in.db, j.ID, j.Parts, in.outcomes)
	j.Parts, in.cells, in.outcomes, in.links, in.bytes = j.Parts+1, in.cells[:0], in.outcomes[:0], 0, 0
	return err
}

// addDomains adds those of another shortener's printed links, if the actor could. In
// anybody's sheet, a domain that is not known is more likely a mistake.
func (in *intake) addDomains(ctx context.Context) error {
	if in.job.Layout.Source == "" || !in.actor.Can(accounts.Administer) {
		return nil
	}
	for _, d := range slices.DeleteFunc(in.missing, func(d link.Domain) bool { _, exists := in.placer.all.ByHost(d.Host); return exists }) {
		name := d.Scheme + "://" + d.Name()
		if !in.job.DryRun {
			if _, _, err := in.domains.Add(
				ctx,
				in.actor,
				name,
				domains.Fields{},
			); err != nil &&
				problem.Code(err) != "domain_exists" {
				return err
			}
		}
		in.job.AddedDomains = append(in.job.AddedDomains, name)
	}
	return nil
}
