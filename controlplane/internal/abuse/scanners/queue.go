package scanners

import (
	"context"
	"database/sql"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
)

// A Queue has the links that each scanner checks before it continues its pass over all links.
type Queue struct {
	db       *db.DB
	scanners []Scanner
}

// NewQueue returns the queue of the given scanners.
func NewQueue(d *db.DB, scanners []Scanner) *Queue {
	return &Queue{db: d, scanners: scanners}
}

// Enabled reports whether any scanner is configured.
func (q *Queue) Enabled() bool { return len(q.scanners) > 0 }

// Add queues links for every scanner.
func (q *Queue) Add(ctx context.Context, tx *sql.Tx, ids []int64, due time.Time) error {
	for _, s := range q.scanners {
		if err := q.addFor(ctx, tx, s, ids, due); err != nil {
			return err
		}
	}
	return nil
}

func (q *Queue) addFor(ctx context.Context, tx *sql.Tx, s Scanner, ids []int64, due time.Time) error {
	var rows [][]any
	for _, id := range ids {
		rows = append(rows, []any{s.Name, id, due.UnixMilli()})
	}
	return q.db.Upsert(ctx, tx, "scan_queue (scanner, link_id, due_at)", rows, "due_at = new.due_at")
}
