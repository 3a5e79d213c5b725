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

// An OwnerCache maps clicked links to their workspaces. A link never changes its workspace, and an address that it has
// had stays in the table of links, so the cache needs no invalidation.
type OwnerCache struct {
	workspaces cache.Of[clickedAddress, int64]
}

// A clickedAddress is a link's id with one of its addresses.
type clickedAddress struct {
	id  int64
	key link.Key
}

// ownerQueries read the links' own addresses, and then their aliases. A rename between the two is harmless, because the
// old address becomes an alias.
var ownerQueries = []string{
	`SELECT id, domain_id, code, workspace_id FROM links WHERE id IN %s`,
	`SELECT l.id, a.domain_id, a.code, l.workspace_id FROM links a JOIN links l ON l.id = a.alias_of
		WHERE a.alias_of IN %s`,
}

// NewOwnerCache returns a cache that keeps the links that are clicked most.
func NewOwnerCache() *OwnerCache {
	return &OwnerCache{workspaces: otter.Must(&otter.Options[clickedAddress, int64]{MaximumSize: 100_000})}
}

// Workspaces returns the workspace of each link. A workspace is zero if this database has no link with that id and
// key, as happens with clicks from before the database was replaced.
func (c *OwnerCache) Workspaces(ctx context.Context, q sqlscan.Querier, links []wire.ClickedLink) ([]int64, error) {
	workspaces := make([]int64, len(links))
	for i, l := range links {
		workspaces[i], _ = c.workspaces.GetIfPresent(clickedAddress{id: l.ID, key: l.Key})
	}
	for _, query := range ownerQueries {
		if err := c.readMissing(ctx, q, query, links, workspaces); err != nil {
			return nil, fmt.Errorf("look up clicked links: %w", err)
		}
	}
	return workspaces, nil
}

// readMissing fills in those of the workspaces that are still zero and that the query finds.
func (c *OwnerCache) readMissing(
	ctx context.Context,
	q sqlscan.Querier,
	query string,
	links []wire.ClickedLink,
	workspaces []int64,
) error {
	type row struct {
		clickedAddress
		workspace int64
	}
	var missing []int64
	for i, l := range links {
		if workspaces[i] == 0 && l.ID != 0 {
			missing = append(missing, l.ID)
		}
	}
	columns := func(r *row) []any { return []any{&r.id, &r.key.Domain, &r.key.Code, &r.workspace} }
	rows, err := db.SelectIn(ctx, q, columns, query, missing)
	if err != nil {
		return err
	}
	found := make(map[clickedAddress]int64, len(rows))
	for _, r := range rows {
		found[r.clickedAddress] = r.workspace
	}
	for i, l := range links {
		address := clickedAddress{id: l.ID, key: l.Key}
		if workspace := found[address]; workspace != 0 {
			workspaces[i] = workspace
			c.workspaces.Set(address, workspace)
		}
	}
	return nil
}
