package imports

import (
	"context"
	"database/sql"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/linktotals"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A reckoning is what is stored of a batch, beside its links.
type reckoning struct {
	*bulk.Job
	outcomes []outcome
	totals   linktotals.Totals
	spent    map[int64]int64
}

func (b *batch) reckon(results []links.Result) *reckoning {
	t := &reckoning{Job: b.job.Clone(), totals: linktotals.Totals{}, spent: map[int64]int64{}}
	for _, w := range b.wishes {
		o := w.outcome
		if b.job.Layout.IsData(w.Row) {
			o = t.add(w, results)
		}
		t.outcomes = append(t.outcomes, o)
	}
	return t
}

func (t *reckoning) add(w wish, results []links.Result) outcome {
	o := outcome{Code: w.Code, Detail: w.Detail}
	// A row's earlier clicks go to the first link that is ever made of it.
	counted := slices.ContainsFunc(w.slots, func(s slot) bool { return s.found.ID != 0 })
	created := false
	updated := false
	dead := 0
	if len(w.slots) == 0 { // it keeps what it had, for the import after this
		o.Links = w.Links
	}
	for i, s := range w.slots {
		l := s.found
		if s.op >= 0 {
			l, s.err, updated = results[s.op].Link, results[s.op].Err, updated || results[s.op].Changed
		}
		o.refuse(s.err)
		if s.err != nil {
			continue
		}
		if e := w.entry; s.found.ID == 0 {
			created = true
			if !counted && e.Clicks+e.Bots > 0 {
				t.totals[l.ID] = linktotals.Total{
					Workspace: l.Workspace,
					Count:     rollup.Count{Clicks: e.Clicks, Bots: e.Bots},
					Earlier:   e.Clicks,
					First:     sqlscan.Millis(e.FirstClick),
				}
				l.Clicks = e.Clicks
				counted = true
			}
			if l.Spent > 0 {
				t.spent[l.ID] = l.Spent
			}
		}
		if state := l.State(t.CreatedAt); state != link.Active && state != link.Scheduled {
			dead = 1
		}
		t.AddSample(l)
		if !t.DryRun || s.found.ID != 0 {
			o.Links = append(o.Links, rowLink{l.ID, i, link.Key{Domain: l.Domain.ID, Code: l.Code}})
		}
	}
	switch t.Dead += dead; {
	case o.Code != "":
		t.AddFailure(bulk.RowProblem{Line: w.Line, Code: o.Code, Detail: o.Detail})
	case created:
		t.Created++
	case updated:
		t.Updated++
	default:
		t.Unchanged++
	}
	return o
}

func (t *reckoning) store(ctx context.Context, tx *sql.Tx) error {
	if err := bulk.SaveStep(ctx, tx, t.Job); err != nil {
		return err
	}
	return outcomeParts.Put(ctx, tx, t.ID, t.Step, t.outcomes)
}
