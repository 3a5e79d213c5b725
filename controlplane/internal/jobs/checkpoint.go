package jobs

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A Checkpoint names a job's stored progress, so that any control plane can resume the job. The value is
// stored as JSON in the table bookmarks.
type Checkpoint[T any] string

// Read returns the checkpoint's value, or the zero value if it has never been set.
func (c Checkpoint[T]) Read(ctx context.Context, q sqlscan.Querier) (value T, _ error) {
	const query = `SELECT (SELECT body FROM bookmarks WHERE name = ?)`
	if err := q.QueryRowContext(ctx, query, string(c)).Scan(sqlscan.JSON(&value)); err != nil {
		return value, fmt.Errorf("read the checkpoint of %s: %w", c, err)
	}
	return value, nil
}

// Set stores the checkpoint's value.
func (c Checkpoint[T]) Set(ctx context.Context, d *db.DB, value T) error {
	return d.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error { return c.SetIn(ctx, d, tx, value) })
}

// SetIn stores the checkpoint's value as part of a transaction.
func (c Checkpoint[T]) SetIn(ctx context.Context, d *db.DB, tx *sql.Tx, value T) error {
	row := []any{string(c), string(plainjson.Encode(value))}
	return d.Upsert(ctx, tx, "bookmarks (name, body)", [][]any{row}, "body = new.body")
}

// Swap is a compare-and-swap: it stores the value only if the checkpoint still holds old.
func (c Checkpoint[T]) Swap(ctx context.Context, d *db.DB, old, value T) error {
	_, err := d.ExecContext(ctx, `UPDATE bookmarks SET body = ? WHERE name = ? AND body = ?`,
		string(plainjson.Encode(value)), string(c), string(plainjson.Encode(old)))
	if err != nil {
		return fmt.Errorf("update the checkpoint of %s: %w", c, err)
	}
	return nil
}
