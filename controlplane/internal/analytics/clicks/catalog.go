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

// A OwnerCache knows whose each clicked link is.
type OwnerCache struct{ known cache.Of[int64, entry] }

// An entry never changes, even when its link is deleted.
type entry struct {
	id, workspace int64
	key           link.Key
}

// NewOwnerCache returns a catalog that remembers the links that are clicked most.
func NewOwnerCache() *OwnerCache {
	return &OwnerCache{otter.Must(&otter.Options[int64, entry]{MaximumSize: 100_000})}
}

// Workspaces returns the workspace of each link. It is zero if this database has no
// such link, as with clicks from before the database was replaced.
func (c *OwnerCache) Workspaces(ctx context.Context, q sqlscan.Querier, links []wire.ClickedLink) ([]int64, error) {
	entries := make([]entry, len(links))
	var missing []int64
	for i, l := range links {
		var ok bool
		if entries[i], ok = c.known.GetIfPresent(l.ID); !ok {
			missing = append(missing, l.ID)
		}
	}
	found, err := db.SelectIn(
		ctx,
		q,
		func(e *entry) []any { return []any{&e.id, &e.workspace, &e.key.Domain, &e.key.Code} },
		`SELECT id, workspace_id, domain_id, code FROM links WHERE id IN %s`,
		missing,
	)
	if err != nil {
		return nil, fmt.Errorf("look up clicked links: %w", err)
	}
	read := make(map[int64]entry, len(found))
	for _, e := range found {
		read[e.id] = e
		c.known.Set(e.id, e)
	}
	owners := make([]int64, len(links))
	for i, e := range entries {
		if e.id == 0 {
			e = read[links[i].ID]
		}
		if e.key == links[i].Key {
			owners[i] = e.workspace
		}
	}
	return owners, nil
}
