package imports

import (
	"cmp"
	"context"
	"database/sql"
	"net/http"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/linktotals"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/columns"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/links/clicklimit"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/problem"
)

// A batch is one part of an import on its way to a write.
type batch struct {
	job    bulk.Job
	wishes []wish
	ops    []links.Op
}

// A wish is what a row asks for.
type wish struct {
	row
	entry columns.Entry
	slots []slot
}

// A slot is one link of a row: one that is there already, an op's, or a problem.
type slot struct {
	place
	found links.Link
	// op is a place in the batch's, or -1.
	op  int
	err error
}

func (s *Importer) Step(ctx context.Context, actor accounts.Actor, j bulk.Job) error {
	rows, err := s.readPart(ctx, j.ID, j.Step)
	if err != nil {
		return err
	}
	placer, err := s.newPlacer(ctx, &j)
	if err != nil {
		return err
	}
	b := &batch{job: j, wishes: make([]wish, len(rows))}
	if err := b.read(rows, placer); err != nil {
		return err
	}
	if err := b.decide(ctx, s.links, actor); err != nil {
		return err
	}
	if !j.DryRun {
		return s.links.WriteStep(
			ctx,
			actor,
			b.ops,
			func(ctx context.Context, tx *changelog.Tx, results []links.Result) error {
				t := b.reckon(results)
				t.Seq = tx.NextSeq() - 1
				if err := linktotals.Add(ctx, s.db, tx.Tx, t.totals); err != nil {
					return err
				}
				if err := clicklimit.Carry(ctx, tx.Tx, t.spent); err != nil {
					return err
				}
				return t.store(ctx, tx.Tx)
			},
		)
	}
	results, err := s.links.DryRun(ctx, actor, placer.all, b.ops)
	if err != nil {
		return err
	}
	return s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error { return b.reckon(results).store(ctx, tx) })
}

func (b *batch) read(rows []row, placer *placer) error {
	zone, err := link.ParseZone(b.job.TimeZone)
	if err != nil {
		return err
	}
	for i, r := range rows {
		w := &b.wishes[i]
		w.row = r
		if !b.job.Layout.IsData(r.Row) || r.Code != "" {
			continue
		}
		var places []place
		if w.entry, err = b.job.Layout.Entry(r.Row, zone); err == nil {
			places, err = placer.of(r.Row)
		}
		w.refuse(err)
		for _, p := range places {
			w.slots = append(w.slots, slot{place: p, op: -1, err: p.check()})
		}
	}
	return nil
}

// refuse notes a row's first problem.
func (o *outcome) refuse(err error) {
	if err != nil && o.Code == "" {
		o.Code = cmp.Or(problem.Code(err), "internal")
		o.Detail = err.Error()
	}
}

// decide makes an op for each slot whose link is not there yet, or is to be overwritten.
func (b *batch) decide(ctx context.Context, store *links.Store, actor accounts.Actor) error {
	var (
		ids  []int64
		keys []link.Key
	)
	for _, w := range b.wishes {
		ids = append(ids, idsOf(w.outcome)...)
		for _, s := range w.slots {
			if s.code != "" && s.err == nil {
				keys = append(keys, s.key())
			}
		}
	}
	earlier, err := store.GetMany(ctx, actor, ids)
	if err != nil {
		return err
	}
	holders, err := store.ByKeys(ctx, actor, keys)
	if err != nil {
		return err
	}
	for _, w := range b.wishes {
		for i := range w.slots {
			s := &w.slots[i]
			if at := slices.IndexFunc(w.Links, func(l rowLink) bool { return l.Place == i }); at >= 0 {
				s.found = earlier[w.Links[at].ID]
			}
			if s.code == "" && !w.entry.ExpiresAt.Given && b.outlives(s.found) {
				s.found = links.Link{}
			}
			if holder := holders[s.key()]; s.code != "" && holder.ID != s.found.ID {
				s.found = (links.Link{})
				if b.job.Overwrite || leadsTo(holder, w.entry.URL.Value) {
					s.found = holder
				} else if holder.ID != 0 {
					s.err = problem.New(
						http.StatusConflict,
						"code_taken",
						"the code %q is taken on %s, by a link to %.200s; --overwrite edits that",
						s.code,
						s.domain.Name(),
						holder.URL,
					)
				}
			}
			if s.err == nil && (s.found.ID == 0 || b.job.Overwrite) {
				s.op, b.ops = len(b.ops), append(b.ops, b.op(w.entry.Op, s))
			}
		}
	}
	return nil
}

// outlives reports whether a link has expired, and one of this import's would not have.
// Next month's sheet with --expires 30d is a new campaign.
func (b *batch) outlives(l links.Link) bool {
	expiry, _ := link.ParseTime("", b.job.ExpiresAt) // it is checked, or empty
	return l.State(b.job.CreatedAt) == link.Expired && expiry.After(b.job.CreatedAt)
}

func leadsTo(l links.Link, url string) bool {
	if l.ID == 0 || l.URL == url {
		return l.ID != 0
	}
	d, err := link.ParseDestination(url, nil)
	return err == nil && d.URL == l.URL
}

// op adds what the job has for all rows, and keeps what the row does not name.
func (b *batch) op(op links.Op, s *slot) links.Op {
	if op.ID = s.found.ID; op.ID == 0 {
		op.Domain = s.domain.Name()
		op.Code = s.code
		op.Unguessable = unguessable(b.job.Settings)
	}
	if op.ID != 0 && op.Disabled.Value && !op.Past.Locked {
		op.Abuse = new(false)
	}
	given := op.UTM.Value
	had := s.found.UTM
	op.UTM.Value = link.UTM{
		Source: cmp.Or(
			given.Source,
			had.Source,
		),
		Medium:   cmp.Or(given.Medium, had.Medium),
		Campaign: cmp.Or(given.Campaign, had.Campaign),
		Term:     cmp.Or(given.Term, had.Term),
		Content:  cmp.Or(given.Content, had.Content),
	}
	if !op.Tags.Given {
		op.Tags.Value = s.found.Tags
	}
	if len(b.job.Tags) > 0 {
		op.Tags = patch.Set(slices.Concat(op.Tags.Value, b.job.Tags))
	}
	if !op.ExpiresAt.Given && b.job.ExpiresAt != "" {
		op.ExpiresAt = patch.Set(b.job.ExpiresAt)
	}
	return op
}
