package imports

import (
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/linktotals"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
)

// ClickSummary is how many of an import's rows people have clicked.
type ClickSummary struct {
	Rows    int     `json:"rows" doc:"Those that have a link."`
	Clicked int     `json:"clicked" doc:"Those of them with a click."`
	Share   float64 `json:"share" doc:"The second over the first."`
	Clicks  int64   `json:"clicks"`
}

// ClickSummary counts the clicks of an import's rows.
func (s *Importer) ClickSummary(ctx context.Context, actor accounts.Actor, id int64) (r ClickSummary, _ error) {
	j, err := s.jobs.Find(ctx, actor, bulk.Import, id)
	if err != nil {
		return r, err
	}
	for part := range j.Step {
		outcomes, err := outcomeParts.Get(ctx, s.db, j.ID, part)
		if err != nil {
			return r, err
		}
		totals, err := linktotals.Read(ctx, s.db, idsOf(outcomes...))
		if err != nil {
			return r, err
		}
		for _, o := range outcomes {
			clicks := totals.Sum(idsOf(o)).Clicks
			r.Rows, r.Clicked, r.Clicks = r.Rows+min(1, len(o.Links)), r.Clicked+int(min(1, clicks)), r.Clicks+clicks
		}
	}
	r.Share = float64(r.Clicked) / float64(max(1, r.Rows))
	return r, nil
}
