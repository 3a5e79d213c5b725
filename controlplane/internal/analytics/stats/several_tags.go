package stats

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// maxSummedLinks bounds a report on several tags. They have no tallies together, so it adds up their links' own.
const maxSummedLinks = 20_000

// scanScope hands fn the tallies of the view's scope that reach into a span. Where those are the links' own, it also
// credits each link in the sum, as a tag's tallies would have.
func (v *view) scanScope(ctx context.Context, span rollup.Span, sum *rollup.Rollup, fn func(row) error) error {
	within, withinArgs := overlapping(span)
	if len(v.scope.OtherTags) == 0 {
		args := append([]any{shelfOf(v.scope.Scope).name}, withinArgs...)
		return scanRows(ctx, v.tx, fn, `WHERE shelf = ?`+within, args...)
	}
	ids, err := v.clickedLinks(ctx)
	if err != nil {
		return err
	}
	v.linkShelves = linkShelves(v.scope.Workspace, ids)
	credit := func(r row) error {
		// Scan gives nothing of a damaged series, which fn then finds too.
		_ = rollup.ScanSeries(r.Series, func(at rollup.Minute, count rollup.Count) {
			if span.Has(at) {
				sum.AttributeToLink(v.linkShelves[r.name], count.Clicks)
			}
		})
		return fn(r)
	}
	for names := range slices.Chunk(slices.Sorted(maps.Keys(v.linkShelves)), db.MaxIn) {
		list, args := db.In(names)
		args = append(args, withinArgs...)
		if err := scanRows(ctx, v.tx, credit, `WHERE shelf IN `+list+within, args...); err != nil {
			return err
		}
	}
	return nil
}

// clickedLinks returns the links that have all the scope's tags, and have ever been visited.
func (v *view) clickedLinks(ctx context.Context) ([]int64, error) {
	hasOthers, args := links.HasTags("t.link_id", v.scope.OtherTags)
	query := `SELECT t.link_id FROM link_tags t` + v.db.Using("link_tags_by_tag") + ` WHERE ` + hasOthers + `
		AND t.tag = ? AND t.workspace_id = ?
		AND EXISTS (SELECT 1 FROM link_totals c WHERE c.link_id = t.link_id) LIMIT ?`
	args = append(args, v.scope.Tag, v.scope.Workspace, maxSummedLinks+1)
	ids, err := sqlscan.Select(ctx, v.tx, sqlscan.One[int64], query, args...)
	if err != nil {
		return nil, fmt.Errorf("find the links with all the tags: %w", err)
	}
	if len(ids) > maxSummedLinks {
		return nil, problem.Invalid("tag", "too_many_links",
			"a report on several tags covers at most %d links with clicks; give these a tag of their own",
			maxSummedLinks)
	}
	return ids, nil
}
