package clicks

import (
	"context"
	"fmt"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// A Filter finds the clicks of a selection in batches. It caches each link's tags, so it does not notice when a link
// gains or loses a tag.
type Filter struct {
	scope  Selection
	owners *OwnerCache
	db     sqlscan.Querier
	tagged map[int64]bool
}

// NewFilter returns a filter for a selection.
func (c *OwnerCache) NewFilter(q sqlscan.Querier, scope Selection) *Filter {
	return &Filter{scope: scope, owners: c, db: q, tagged: map[int64]bool{}}
}

// Match returns the indexes of a batch's clicks that are in the selection.
func (f *Filter) Match(ctx context.Context, b *wire.ClickBatch) (matches []int, _ error) {
	if err := f.readTags(ctx, b.Links); err != nil {
		return nil, err
	}
	var (
		candidates  []wire.ClickedLink
		linkIndexes []int
	)
	for i, l := range b.Links {
		if f.mayMatch(l) {
			candidates = append(candidates, l)
			linkIndexes = append(linkIndexes, i)
		}
	}
	workspaces, err := f.owners.Workspaces(ctx, f.db, candidates)
	if err != nil {
		return nil, err
	}
	selected := make([]bool, len(b.Links))
	for i, workspace := range workspaces {
		selected[linkIndexes[i]] = workspace == f.scope.Workspace
	}
	for i := range b.Clicks {
		if selected[b.Clicks[i].Link] {
			matches = append(matches, i)
		}
	}
	return matches, nil
}

// mayMatch reports whether a link meets every condition of the selection except for the workspace.
func (f *Filter) mayMatch(l wire.ClickedLink) bool {
	return (f.scope.Link == 0 || f.scope.Link == l.ID) &&
		(f.scope.Domain == 0 || f.scope.Domain == l.Key.Domain) &&
		(f.scope.Tag == "" || f.tagged[l.ID])
}

func (f *Filter) readTags(ctx context.Context, clicked []wire.ClickedLink) error {
	if f.scope.Tag == "" {
		return nil
	}
	var missing []int64
	for _, l := range clicked {
		if _, known := f.tagged[l.ID]; !known {
			f.tagged[l.ID] = false
			missing = append(missing, l.ID)
		}
	}
	query := `SELECT link_id FROM link_tags t WHERE link_id IN %s AND tag = ?`
	args := []any{f.scope.Tag}
	if len(f.scope.OtherTags) > 0 {
		condition, more := links.HasTags("t.link_id", f.scope.OtherTags)
		query += " AND " + condition
		args = append(args, more...)
	}
	ids, err := db.SelectIn(ctx, f.db, sqlscan.One[int64], query, missing, args...)
	if err != nil {
		return fmt.Errorf("read tags: %w", err)
	}
	for _, id := range ids {
		f.tagged[id] = true
	}
	return nil
}
