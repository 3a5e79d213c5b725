package changelog

import (
	"context"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/internal/problem"
)

// A SyncPoint is a position in the log, with the edges that must acknowledge it. A receipt is issued for a sync point.
type SyncPoint struct {
	Epoch string
	Seq   int64
	Edges []Edge
	// RequestedSeq is the sequence number that was given to [Log.SyncPointAt]. For a deferred change it differs from
	// Seq, which is then the change that completed it.
	RequestedSeq int64
	// Incomplete is true for a deferred change whose work is not done yet.
	Incomplete bool
	// CommittedAt and OnlyAddsLinks are set only in the sync point that [Log.Commit] returns.
	CommittedAt   time.Time
	OnlyAddsLinks bool
}

// HeadSyncPoint returns the sync point of the newest change. The edges are read after the head, so an edge that is
// missing from the sync point joins after that change.
func (l *Log) HeadSyncPoint(ctx context.Context) (SyncPoint, error) {
	head, err := l.Verify(ctx)
	if err != nil {
		return SyncPoint{}, err
	}
	edges, err := ReadEdges(ctx, l.db)
	return SyncPoint{Epoch: head.Epoch, Seq: head.Seq, Edges: edges}, err
}

// SyncPointAt returns the sync point of an earlier write.
func (l *Log) SyncPointAt(ctx context.Context, seq int64) (SyncPoint, error) {
	head, err := l.HeadSyncPoint(ctx)
	if err != nil {
		return SyncPoint{}, err
	}
	if seq < 1 || seq > head.Seq {
		return SyncPoint{}, problem.New(http.StatusNotFound, "receipt_not_found", "no change has the sequence %d", seq)
	}
	if err := l.refuseLost(ctx, seq); err != nil {
		return SyncPoint{}, err
	}
	completedBy, deferred, err := l.readDeferred(ctx, seq)
	if err != nil {
		return SyncPoint{}, err
	}
	point := SyncPoint{Epoch: head.Epoch, Seq: seq, Edges: head.Edges, RequestedSeq: seq}
	if !deferred {
		return point, nil
	}
	// The list of edges is valid only up to the head that was read, so a later completion does not count yet.
	point.Incomplete = completedBy == 0 || completedBy > head.Seq
	if !point.Incomplete {
		point.Seq = completedBy
	}
	return point, nil
}
