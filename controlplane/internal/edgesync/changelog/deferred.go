package changelog

import (
	"context"
	"fmt"

	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// Defer appends a placeholder change for work that later commits will do, and returns its sequence number. The
// change's receipt is pending until [Tx.CompleteDeferred], and is then the receipt of the last of those commits.
func (tx *Tx) Defer(ctx context.Context) (seq int64, _ error) {
	tx.append(wire.Change{Kind: wire.Deferred})
	_, err := tx.ExecContext(ctx, `INSERT INTO deferred_changes (seq, done_by) VALUES (?, 0)`, tx.head.Seq)
	if err != nil {
		return 0, fmt.Errorf("defer a change: %w", err)
	}
	return tx.head.Seq, nil
}

// CompleteDeferred records that the changes appended so far have done the work of the deferred change seq.
func (tx *Tx) CompleteDeferred(ctx context.Context, seq int64) error {
	_, err := tx.ExecContext(ctx, `UPDATE deferred_changes SET done_by = ? WHERE seq = ?`, tx.head.Seq, seq)
	if err != nil {
		return fmt.Errorf("complete a deferred change: %w", err)
	}
	return nil
}

// readDeferred reports whether seq is a deferred change. It also returns the change that has completed it, or zero.
func (l *Log) readDeferred(ctx context.Context, seq int64) (completedBy int64, deferred bool, _ error) {
	found, err := sqlscan.Select(ctx, l.db, sqlscan.One[int64],
		`SELECT done_by FROM deferred_changes WHERE seq = ?`, seq)
	if err != nil {
		return 0, false, fmt.Errorf("read a deferred change: %w", err)
	}
	if len(found) == 0 {
		return 0, false, nil
	}
	return found[0], true, nil
}
