package stats

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// Totals has the totals of links by their ids.
type Totals map[int64]Total

// A Total is all that a link's visits add up to.
type Total struct {
	Workspace int64
	rollup.Count
	// Earlier is those of the clicks that came before an import, and are in no report.
	Earlier int64
	// First is the time of a person's first click in Unix milliseconds, or zero.
	First int64
}

func earliest(a, b int64) int64 {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

func (t Totals) add(b *wire.ClickBatch, owners []int64) {
	sums := make([]Total, len(b.Links))
	for i := range b.Clicks {
		c := &b.Clicks[i]
		sum := &sums[c.Link]
		sum.Count = sum.Plus(rollup.CountOf(c))
		if !c.IsBot() {
			sum.First = earliest(sum.First, c.Time)
		}
	}
	for i, l := range b.Links {
		if before := t[l.ID]; owners[i] != 0 && sums[i] != (Total{}) {
			t[l.ID] = Total{
				Workspace: owners[i],
				Count:     before.Plus(sums[i].Count),
				First:     earliest(before.First, sums[i].First),
			}
		}
	}
}

// AddTotals adds to the stored totals, in one order against deadlocks.
func (s *Reporter) AddTotals(ctx context.Context, tx *sql.Tx, totals Totals) error {
	var rows [][]any
	for _, id := range slices.Sorted(maps.Keys(totals)) {
		t := totals[id]
		rows = append(rows, []any{id, t.Workspace, t.Clicks, t.Bots, t.Earlier, t.First})
	}
	return s.db.Upsert(ctx, tx, "link_totals (link_id, workspace_id, clicks, bots, earlier, first_click)", rows,
		`clicks = clicks + new.clicks, bots = bots + new.bots, earlier = earlier + new.earlier,
		first_click = CASE WHEN first_click = 0 OR new.first_click BETWEEN 1 AND first_click THEN new.first_click ELSE first_click END`)
}

// ReadTotals returns those of the links that have any.
func ReadTotals(ctx context.Context, q sqlscan.Querier, ids []int64) (Totals, error) {
	type row struct {
		id int64
		Total
	}
	rows, err := db.SelectIn(
		ctx,
		q,
		func(r *row) []any { return []any{&r.id, &r.Workspace, &r.Clicks, &r.Bots, &r.Earlier, &r.First} },
		`SELECT link_id, workspace_id, clicks, bots, earlier, first_click FROM link_totals WHERE link_id IN %s`,
		ids,
	)
	if err != nil {
		return nil, fmt.Errorf("read totals: %w", err)
	}
	totals := Totals{}
	for _, r := range rows {
		totals[r.id] = r.Total
	}
	return totals, nil
}

// Sum adds up the clicks of some links, and finds the first.
func (t Totals) Sum(ids []int64) (sum Total) {
	for _, id := range ids {
		sum.Count, sum.First = sum.Plus(t[id].Count), earliest(sum.First, t[id].First)
	}
	return sum
}
