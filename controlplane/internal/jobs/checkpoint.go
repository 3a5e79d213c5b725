package jobs

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A Checkpoint names the place where a job goes on, on whichever control plane.
type Checkpoint[T any] string

// Read returns the zero value if the bookmark has never been set.
func (b Checkpoint[T]) Read(ctx context.Context, q sqlscan.Querier) (at T, _ error) {
	if err := q.QueryRowContext(ctx, `SELECT (SELECT body FROM bookmarks WHERE name = ?)`, string(b)).
		Scan(sqlscan.JSON(&at)); err != nil {
		return at, fmt.Errorf("read the bookmark of %s: %w", b, err)
	}
	return at, nil
}

// Set moves the bookmark.
func (b Checkpoint[T]) Set(ctx context.Context, d *db.DB, at T) error {
	return d.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error { return b.SetIn(ctx, d, tx, at) })
}

// SetIn moves the bookmark as a part of a transaction.
func (b Checkpoint[T]) SetIn(ctx context.Context, d *db.DB, tx *sql.Tx, at T) error {
	return d.Upsert(
		ctx,
		tx,
		"bookmarks (name, body)",
		[][]any{{string(b), string(plainjson.Encode(at))}},
		"body = new.body",
	)
}

// Swap moves the bookmark only if it is still where it was.
func (b Checkpoint[T]) Swap(ctx context.Context, d *db.DB, was, at T) error {
	_, err := d.ExecContext(ctx, `UPDATE bookmarks SET body = ? WHERE name = ? AND body = ?`,
		string(plainjson.Encode(at)), string(b), string(plainjson.Encode(was)))
	if err != nil {
		return fmt.Errorf("move the bookmark of %s: %w", b, err)
	}
	return nil
}
