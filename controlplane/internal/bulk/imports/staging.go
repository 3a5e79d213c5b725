package imports

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/columns"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/links/domains"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

const (
	// maxNewDomains is how many short domains one import may add.
	maxNewDomains = 100
	// maxPartRows bounds a part whose rows ask for few links or none.
	maxPartRows = 2 * links.MaxBatch
)

// A stager divides the rows of a file into a job's parts.
type stager struct {
	db      *db.DB
	job     *bulk.Job
	targets *targetResolver
	// earlier indexes the imports that the job repeats, the preferred one first.
	earlier []*rowIndex

	// firstLines maps the hash of a domain and a code to the first line that asks for that code.
	firstLines map[uint64]int32
	seed       maphash.Seed
	// missingDomains are named by the file, and are not available to the workspace.
	missingDomains link.Domains

	// The remaining fields describe the part that is being filled.
	rows         []sheet.Row
	outcomes     []outcome
	links, bytes int
}

// stage stores a whole file as the parts of a job. So every problem with the file as a whole is known before the job
// makes its first link.
func (im *Importer) stage(
	ctx context.Context, actor accounts.Actor, j *bulk.Job, file receivedFile, earlier []*rowIndex,
) error {
	if err := file.table.CheckSize(j.Layout.Shape); err != nil {
		return err
	}
	targets, err := newTargetResolver(ctx, im.db, j)
	if err != nil {
		return err
	}
	s := &stager{
		db:         im.db,
		job:        j,
		targets:    targets,
		earlier:    earlier,
		firstLines: map[uint64]int32{},
		seed:       maphash.MakeSeed(),
	}
	for r, err := range file.table.Rows(j.Layout.Shape) {
		if err != nil {
			return err
		}
		if err := s.add(ctx, r); err != nil {
			return err
		}
	}
	if j.Total == 0 {
		return problem.Invalid("", "file_empty", "the file has a header, and no rows")
	}
	if err := j.Layout.Settle(); err != nil {
		return err
	}
	if err := s.flush(ctx); err != nil {
		return err
	}
	if j.Layout.Format == sheet.XLSX {
		if err := storeWorkbook(ctx, im.db, j.ID, file.raw); err != nil {
			return err
		}
	}
	return im.addDomains(ctx, actor, j, s.newDomains())
}

// add appends a row to the current part. If the row does not fit, the part is stored first.
func (s *stager) add(ctx context.Context, r sheet.Row) error {
	size, err := storedSize(r)
	if err != nil {
		return err
	}
	s.job.Layout.See(r)
	var (
		o                outcome
		targets, aliases []target
	)
	if s.job.Layout.IsData(r) {
		s.job.Total++
		targets, _ = s.targets.resolve(r) // The row's step reports the error.
		if len(targets) > 0 {
			aliases, _ = s.targets.resolveAliases(r, targets[0])
		}
		o = s.initialOutcome(r, targets, aliases)
	}
	addresses := len(targets) + len(aliases)
	tooLarge := len(s.rows) > 0 && s.bytes+size > partBytes
	if tooLarge || s.links+addresses > links.MaxBatch || len(s.rows) == maxPartRows {
		if err := s.flush(ctx); err != nil {
			return err
		}
	}
	s.rows = append(s.rows, r)
	s.outcomes = append(s.outcomes, o)
	s.links += addresses
	s.bytes += size
	return nil
}

// initialOutcome returns the links that a row had in an earlier import. It refuses a row that repeats the code of an
// earlier line, because the row would share or overwrite that line's link.
func (s *stager) initialOutcome(r sheet.Row, targets, aliases []target) outcome {
	var o outcome
	// Every index is asked, so that equal rows advance in all indexes alike. The preferred index is last, and wins.
	for _, index := range slices.Backward(s.earlier) {
		if earlierLinks := index.take(s.job.Layout, r, len(targets)); earlierLinks != nil {
			o.Links = earlierLinks
		}
	}
	for _, t := range slices.Concat(targets, aliases) {
		if t.code == "" {
			continue
		}
		key := maphash.Comparable(s.seed, [2]string{t.domain.Host, t.code})
		if first, repeated := s.firstLines[key]; repeated {
			o = outcome{Code: "code_repeated", Detail: fmt.Sprintf("line %d has the code %.255q too", first, t.code)}
		} else {
			s.firstLines[key] = int32(r.Line)
		}
		s.recordIfMissing(t.domain)
	}
	return o
}

func (s *stager) recordIfMissing(d link.Domain) {
	if d.ID != 0 || len(s.missingDomains) >= maxNewDomains || columns.IsProviders(d.Host) {
		return
	}
	if _, recorded := s.missingDomains.ByHost(d.Host); !recorded {
		s.missingDomains = append(s.missingDomains, d)
	}
}

// newDomains returns the missing domains that no other workspace has either.
func (s *stager) newDomains() link.Domains {
	return slices.DeleteFunc(s.missingDomains, func(d link.Domain) bool {
		_, exists := s.targets.domains.ByHost(d.Host)
		return exists
	})
}

// flush stores the current part, and begins the next.
func (s *stager) flush(ctx context.Context) error {
	if err := rowParts.Put(ctx, s.db, s.job.ID, s.job.Parts, s.rows); err != nil {
		return err
	}
	if err := outcomeParts.Put(ctx, s.db, s.job.ID, s.job.Parts, s.outcomes); err != nil {
		return err
	}
	s.job.Parts++
	s.rows = s.rows[:0]
	s.outcomes = s.outcomes[:0]
	s.links = 0
	s.bytes = 0
	return nil
}

// addDomains adds the short domains of another shortener's export, so that its printed links keep working. It does so
// only for an actor who may add domains. In any other file, an unknown domain is more likely a mistake.
func (im *Importer) addDomains(ctx context.Context, actor accounts.Actor, j *bulk.Job, missing link.Domains) error {
	if j.Layout.Source == "" || !actor.Can(accounts.Administer) {
		return nil
	}
	for _, d := range missing {
		name := d.Scheme + "://" + d.Name()
		if !j.DryRun {
			_, _, err := im.domains.Add(ctx, actor, name, domains.Fields{})
			if err != nil && problem.Code(err) != "domain_exists" {
				return err
			}
		}
		j.AddedDomains = append(j.AddedDomains, name)
	}
	return nil
}
