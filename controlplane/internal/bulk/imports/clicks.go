package imports

import (
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/linktotals"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
)

// A ClickSummary says how many of an import's rows have been clicked.
type ClickSummary struct {
	Rows    int     `json:"rows" doc:"The number of rows that have a link."`
	Clicked int     `json:"clicked" doc:"The number of rows whose links have at least one click."`
	Share   float64 `json:"share" doc:"The clicked rows as a fraction of the rows that have a link."`
	Clicks  int64   `json:"clicks"`
}

// ClickSummary counts the clicks of the rows that an import has processed so far.
func (im *Importer) ClickSummary(ctx context.Context, actor accounts.Actor, id int64) (ClickSummary, error) {
	j, err := im.jobs.Find(ctx, actor, bulk.Import, id)
	if err != nil {
		return ClickSummary{}, err
	}
	var summary ClickSummary
	for part := range j.Step {
		outcomes, err := outcomeParts.Get(ctx, im.db, j.ID, part)
		if err != nil {
			return ClickSummary{}, err
		}
		totals, err := linktotals.Read(ctx, im.db, linkIDs(outcomes...))
		if err != nil {
			return ClickSummary{}, err
		}
		for _, o := range outcomes {
			if len(o.Links) > 0 {
				summary.Rows++
			}
			clicks := totals.Sum(linkIDs(o)).Clicks
			if clicks > 0 {
				summary.Clicked++
			}
			summary.Clicks += clicks
		}
	}
	summary.Share = float64(summary.Clicked) / float64(max(1, summary.Rows))
	return summary, nil
}
