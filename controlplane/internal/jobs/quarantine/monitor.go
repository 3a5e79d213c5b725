package quarantine

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// abandonedAfter is how long a postponed item may be overdue. One that nobody has tried by then has left its queue.
const abandonedAfter = 10 * time.Minute

// A Count is the number of items that one queue has set aside.
type Count struct {
	Queue           string
	Postponed, Kept int64
	// Newest is the latest of the items' first failure times.
	Newest time.Time
}

// Counts returns a Count for each queue that has set an item aside.
func Counts(ctx context.Context, from sqlscan.Querier) ([]Count, error) {
	columns := func(c *Count) []any { return []any{&c.Queue, &c.Postponed, &c.Kept, sqlscan.Time(&c.Newest)} }
	counts, err := sqlscan.Select(ctx, from, columns, `
		SELECT queue, SUM(retry_at > 0), SUM(retry_at = 0), MAX(failed_at)
		FROM quarantine GROUP BY queue ORDER BY queue`)
	if err != nil {
		return nil, fmt.Errorf("count the items in the quarantine: %w", err)
	}
	return counts, nil
}

// LogNew logs the items that have not been logged yet. It reads them from the table, so an item is logged once,
// however many control planes fail on it, and only if the transaction that set it aside was committed.
func LogNew(ctx context.Context, d *db.DB, log *slog.Logger) error {
	type entry struct {
		queue, item, reason string
		retried             bool
	}
	columns := func(e *entry) []any { return []any{&e.queue, &e.item, &e.reason, &e.retried} }
	entries, err := sqlscan.Select(ctx, d, columns,
		`SELECT queue, item, reason, retry_at > 0 FROM quarantine WHERE logged = FALSE LIMIT 100`)
	if err != nil || len(entries) == 0 {
		return err
	}
	err = d.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		const markLogged = `UPDATE quarantine SET logged = TRUE WHERE queue = ? AND item = ?`
		for _, e := range entries {
			if _, err := tx.ExecContext(ctx, markLogged, e.queue, e.item); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, e := range entries {
		log.Warn("an item is set aside", "queue", e.queue, "item", e.item, "retried", e.retried, "error", e.reason)
	}
	return nil
}

// Prune forgets the postponed items that are no longer in their queues, such as the scans of a deleted link.
func Prune(ctx context.Context, d *db.DB) error {
	overdue := time.Now().Add(-abandonedAfter).UnixMilli()
	_, err := d.ExecContext(ctx, `DELETE FROM quarantine WHERE retry_at BETWEEN 1 AND ?`, overdue)
	return err
}
