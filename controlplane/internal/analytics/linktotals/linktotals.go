// Package linktotals owns each link's all-time click counts, in the table link_totals. The aggregator and imports
// add to them. Lists, webhooks and takedowns read them, which is much cheaper than reading rollups.
package linktotals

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

// Totals maps link ids to their totals.
type Totals map[int64]Total

// A Total is the sum of all redirects of one link.
type Total struct {
	Workspace int64
	rollup.Count
	// Earlier is how many of the clicks were made before the link was imported. No rollup has those clicks.
	Earlier int64
	// First is the time of the first click by a person, in Unix milliseconds. It is zero if there is none.
	First int64
}

// AddBatch adds the clicks of a batch. workspaces has the workspace of each of the batch's links, and the links
// whose workspace is zero are left out.
func (t Totals) AddBatch(batch *wire.ClickBatch, workspaces []int64) {
	sums := make([]Total, len(batch.Links))
	for i := range batch.Clicks {
		click := &batch.Clicks[i]
		sum := &sums[click.Link]
		sum.Count = sum.Plus(rollup.CountOf(click))
		if !click.IsBot() {
			sum.First = earliest(sum.First, click.Time)
		}
	}
	for i, l := range batch.Links {
		if workspaces[i] == 0 || sums[i] == (Total{}) {
			continue
		}
		before := t[l.ID]
		t[l.ID] = Total{
			Workspace: workspaces[i],
			Count:     before.Plus(sums[i].Count),
			First:     earliest(before.First, sums[i].First),
		}
	}
}

// Sum adds up the counts of the given links, and finds the time of their first click.
func (t Totals) Sum(ids []int64) (sum Total) {
	for _, id := range ids {
		sum.Count = sum.Plus(t[id].Count)
		sum.First = earliest(sum.First, t[id].First)
	}
	return sum
}

// earliest returns the earlier of two times, of which zero means none.
func earliest(a, b int64) int64 {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// Add adds to the stored totals. It locks the rows in the order of their ids, so that writers cannot deadlock.
func Add(ctx context.Context, d *db.DB, tx *sql.Tx, added Totals) error {
	var rows [][]any
	for _, id := range slices.Sorted(maps.Keys(added)) {
		t := added[id]
		rows = append(rows, []any{id, t.Workspace, t.Clicks, t.Bots, t.Earlier, t.First})
	}
	return d.Upsert(ctx, tx, "link_totals (link_id, workspace_id, clicks, bots, earlier, first_click)", rows,
		`clicks = clicks + new.clicks, bots = bots + new.bots, earlier = earlier + new.earlier,
		first_click = CASE WHEN first_click = 0 OR new.first_click BETWEEN 1 AND first_click
			THEN new.first_click ELSE first_click END`)
}

// Read returns the totals of the given links. Links that have never been visited are left out.
func Read(ctx context.Context, q sqlscan.Querier, ids []int64) (Totals, error) {
	type row struct {
		id int64
		Total
	}
	fields := func(r *row) []any { return []any{&r.id, &r.Workspace, &r.Clicks, &r.Bots, &r.Earlier, &r.First} }
	rows, err := db.SelectIn(ctx, q, fields,
		`SELECT link_id, workspace_id, clicks, bots, earlier, first_click FROM link_totals WHERE link_id IN %s`, ids)
	if err != nil {
		return nil, fmt.Errorf("read totals: %w", err)
	}
	totals := Totals{}
	for _, r := range rows {
		totals[r.id] = r.Total
	}
	return totals, nil
}
