package rollupstore

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// ScheduleRecounts has a workspace's tags recounted if any of the links that gained or lost them has clicks. It is for
// deleted links, whose changes are not in the change log.
func ScheduleRecounts(ctx context.Context, d *db.DB, tx *sql.Tx, workspace int64, tags []string, links []int64) error {
	const selectClicked = `SELECT link_id FROM link_totals WHERE link_id IN %s LIMIT 1`
	clicked, err := db.SelectIn(ctx, tx, sqlscan.One[int64], selectClicked, links)
	if err != nil {
		return fmt.Errorf("read totals: %w", err)
	}
	if len(clicked) == 0 {
		return nil
	}
	// Without the lock, a recount that is just finishing would remove the request.
	var watermark int64
	err = tx.QueryRowContext(ctx, `SELECT followed FROM tally_state WHERE id = 1`+d.ForUpdate()).Scan(&watermark)
	if err != nil {
		return fmt.Errorf("lock the rollups: %w", err)
	}
	rows := make([][]any, len(tags))
	for i, tag := range tags {
		rows[i] = []any{workspace, tag, 0, false}
	}
	return d.Upsert(ctx, tx, "recounts (workspace_id, tag, done_to, again)", rows, "again = done_to > 0")
}
