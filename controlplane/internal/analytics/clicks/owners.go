package clicks

import (
	"context"
	"fmt"

	"github.com/maypok86/otter/v2"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/cache"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// An OwnerCache maps clicked links to their workspaces.
type OwnerCache struct{ byID cache.Of[int64, linkOwner] }

// A linkOwner is a link's workspace and key. Neither ever changes, even when the link is deleted, so the cache needs
// no invalidation.
type linkOwner struct {
	id, workspace int64
	key           link.Key
}

// NewOwnerCache returns a cache that keeps the links that are clicked most.
func NewOwnerCache() *OwnerCache {
	return &OwnerCache{byID: otter.Must(&otter.Options[int64, linkOwner]{MaximumSize: 100_000})}
}

// Workspaces returns the workspace of each link. A workspace is zero if this database has no link with that id and
// key, as happens with clicks from before the database was replaced.
func (c *OwnerCache) Workspaces(ctx context.Context, q sqlscan.Querier, links []wire.ClickedLink) ([]int64, error) {
	entries := make([]linkOwner, len(links))
	var missing []int64
	for i, l := range links {
		cached, ok := c.byID.GetIfPresent(l.ID)
		if !ok {
			missing = append(missing, l.ID)
		}
		entries[i] = cached
	}
	found, err := db.SelectIn(ctx, q,
		func(e *linkOwner) []any { return []any{&e.id, &e.workspace, &e.key.Domain, &e.key.Code} },
		`SELECT id, workspace_id, domain_id, code FROM links WHERE id IN %s`, missing)
	if err != nil {
		return nil, fmt.Errorf("look up clicked links: %w", err)
	}
	read := make(map[int64]linkOwner, len(found))
	for _, e := range found {
		read[e.id] = e
		c.byID.Set(e.id, e)
	}
	workspaces := make([]int64, len(links))
	for i, e := range entries {
		if e.id == 0 {
			e = read[links[i].ID]
		}
		if e.key == links[i].Key {
			workspaces[i] = e.workspace
		}
	}
	return workspaces, nil
}
