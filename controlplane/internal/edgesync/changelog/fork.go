package changelog

import (
	"context"
	"database/sql"
	"fmt"
	"sync"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// This file detects a fork of the log. A database that loses commits, as in a failover, gives their sequence numbers
// to other changes, while edges and Redis still hold the lost changes. Each control plane, each edge and Redis
// remember a position that they have observed. If the log lacks one of these positions, a new epoch begins.

// maxVerified bounds the set of verified positions. A position that has been dropped from the set costs one query.
const maxVerified = 4096

// A Recovery begins a new epoch in a database whose log ends at seq, and that
// has lost at least the given number of changes after it.
type Recovery func(ctx context.Context, d *db.DB, tx *sql.Tx, seq, lost int64) error

// verifiedPositions is the set of positions that this control plane has found in the log. They are all in the log for
// as long as the newest of them is.
type verifiedPositions struct {
	mu   sync.Mutex
	last wire.Position
	set  map[wire.Position]struct{}
}

func (h *verifiedPositions) add(p wire.Position) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.set == nil || len(h.set) == maxVerified {
		h.set = map[wire.Position]struct{}{}
	}
	h.set[p] = struct{}{}
	if p.Seq > h.last.Seq || p.Seq == h.last.Seq && p.Epoch != h.last.Epoch {
		h.last = p
	}
}

func (h *verifiedPositions) has(p wire.Position) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, found := h.set[p]
	return found
}

func (h *verifiedPositions) newest() wire.Position {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.last
}

// findLost returns the highest sequence number among the positions that the log has lost, or zero. The position own is
// this control plane's newest. All positions must have been observed before the head was read.
func findLost(
	ctx context.Context,
	q sqlscan.Querier,
	head origin.Head,
	own wire.Position,
	others []wire.Position,
) (int64, error) {
	// Sequence numbers keep growing from one epoch to the next, so an own position past the head is lost, whatever its
	// epoch. Another position with a different epoch proves nothing, because it may come from another installation.
	var furthest int64
	if own.Seq > head.Seq {
		furthest = own.Seq
	}
	for _, p := range append([]wire.Position{own}, others...) {
		lost, err := origin.IsPositionLost(ctx, q, head, p)
		if err != nil {
			return 0, err
		}
		if lost {
			furthest = max(furthest, p.Seq)
		}
	}
	return furthest, nil
}

// recoverFromFork begins a new epoch if the log has lost this control plane's newest position, or one of the observed
// positions. It returns the highest lost sequence number, or zero.
func (l *Log) recoverFromFork(ctx context.Context, tx *Tx, observed []wire.Position) (lost int64, err error) {
	lost, err = findLost(ctx, tx, tx.head, l.verified.newest(), observed)
	if err != nil || lost == 0 {
		return 0, err
	}
	if err := l.recovery(ctx, l.db, tx.Tx, tx.head.Seq, max(0, lost-tx.head.Seq)); err != nil {
		return 0, fmt.Errorf("begin a new epoch: %w", err)
	}
	return lost, tx.lockHead(ctx)
}

// Verify returns the head of the log. It first begins a new epoch if the log has lost any of the observed positions. So
// each observed position either is in the head's history, or belongs to another epoch.
func (l *Log) Verify(ctx context.Context, observed ...wire.Position) (origin.Head, error) {
	own := l.verified.newest()
	head, err := origin.ReadHead(ctx, l.db)
	if err != nil {
		return origin.Head{}, err
	}
	lost, err := findLost(ctx, l.db, head, own, observed)
	if err != nil {
		return origin.Head{}, err
	}
	if lost == 0 {
		l.verified.add(head.Position)
		return head, nil
	}
	err = l.locked(ctx, observed, func(_ context.Context, tx *Tx) error {
		head = tx.head
		return nil
	})
	return head, err
}

// IsVerified reports whether a position is already known to be in the log. It does no I/O.
func (l *Log) IsVerified(p wire.Position) bool { return l.verified.has(p) }

// MarkVerified remembers a position of the head's epoch that has passed [Log.Verify].
func (l *Log) MarkVerified(p wire.Position) { l.verified.add(p) }
