package rollupstore

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// halfLife is how quickly the score of a busy quarter of an hour decays.
const halfLife rollup.Minute = 6 * 60

// heat scores a link's quarter of an hour by forward decay. The score is the logarithm of the exponentially decayed
// count, without the term for the present time. That term is the same for all links, so scores never need updating.
func heat(p rollup.Period, c rollup.Count) float64 {
	return math.Log2(float64(c.Clicks+c.Bots)) + float64(p.From)/float64(halfLife)
}

// updateTopLinks merges new scores into the list of the hottest links of all workspaces. That list warms the caches
// of new edges, and an emptied Redis.
func (s *Store) updateTopLinks(ctx context.Context, tx *sql.Tx, heats map[int64]float64) error {
	// The result is empty while the list is not full.
	coldest, err := sqlscan.Select(ctx, tx, sqlscan.One[float64],
		`SELECT heat FROM top_links ORDER BY heat DESC LIMIT 1 OFFSET ?`, origin.MaxTopLinks-1)
	if err != nil {
		return fmt.Errorf("read the top links: %w", err)
	}
	var rows [][]any
	for id, heat := range heats {
		if len(coldest) == 0 || heat > coldest[0] {
			rows = append(rows, []any{id, heat})
		}
	}
	const keepHigher = "heat = CASE WHEN heat > new.heat THEN heat ELSE new.heat END"
	err = s.db.Upsert(ctx, tx, "top_links (link_id, heat)", rows, keepHigher)
	if err != nil || len(rows) == 0 {
		return err
	}
	surplus, err := sqlscan.Select(ctx, tx, sqlscan.One[int64],
		`SELECT link_id FROM top_links ORDER BY heat DESC LIMIT ? OFFSET ?`, len(rows), origin.MaxTopLinks)
	if err != nil {
		return fmt.Errorf("read the top links: %w", err)
	}
	for chunk := range slices.Chunk(surplus, db.MaxIn) {
		list, args := db.In(chunk)
		if _, err := tx.ExecContext(ctx, `DELETE FROM top_links WHERE link_id IN `+list, args...); err != nil {
			return fmt.Errorf("trim the top links: %w", err)
		}
	}
	return nil
}
