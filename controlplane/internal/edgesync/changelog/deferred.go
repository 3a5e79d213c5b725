package changelog

import (
	"context"
	"fmt"

	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// Defer logs a change that stands for work which later commits will do, and returns its sequence.
// Its receipt is pending until [Tx.Fulfil], and is then that of the last of those commits.
func (tx *Tx) Defer(ctx context.Context) (seq int64, _ error) {
	tx.append(wire.Change{Kind: wire.Deferred})
	if _, err := tx.ExecContext(
		ctx,
		`INSERT INTO deferred_changes (seq, done_by) VALUES (?, 0)`,
		tx.head.Seq,
	); err != nil {
		return 0, fmt.Errorf("defer a change: %w", err)
	}
	return tx.head.Seq, nil
}

// CompleteDeferred notes that the changes so far have done the work of a deferred one.
func (tx *Tx) CompleteDeferred(ctx context.Context, seq int64) error {
	if _, err := tx.ExecContext(
		ctx,
		`UPDATE deferred_changes SET done_by = ? WHERE seq = ?`,
		tx.head.Seq,
		seq,
	); err != nil {
		return fmt.Errorf("fulfil a deferred change: %w", err)
	}
	return nil
}

// completedBy returns the change that has fulfilled a deferred one, or zero.
func (l *Log) completedBy(ctx context.Context, seq int64) (_ int64, deferred bool, _ error) {
	found, err := sqlscan.Select(
		ctx,
		l.db,
		sqlscan.One[int64],
		`SELECT done_by FROM deferred_changes WHERE seq = ?`,
		seq,
	)
	if err != nil {
		return 0, false, fmt.Errorf("read a deferred change: %w", err)
	}
	return append(found, 0)[0], len(found) > 0, nil
}
