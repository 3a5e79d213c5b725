package changelog

import (
	"context"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/internal/problem"
)

// A SyncPoint is a position in the log, with the edges that must reach it. A receipt is issued for a ticket.
type SyncPoint struct {
	Epoch string
	Seq   int64
	Edges []Edge
	// RequestedSeq is the sequence number that was given to [Log.TicketAt]. For a deferred change it differs from
	// Seq, which is then the change that fulfilled it.
	RequestedSeq int64
	// Incomplete is true for a deferred change whose work is not done yet.
	Incomplete bool
	// CommittedAt and OnlyAddsLinks are set only in the ticket that [Log.Commit] returns.
	CommittedAt   time.Time
	OnlyAddsLinks bool
}

// HeadSyncPoint returns the ticket of the newest change. The edges are read after the head, so an edge that is missing
// from the ticket joins after that change.
func (l *Log) HeadSyncPoint(ctx context.Context) (SyncPoint, error) {
	head, err := l.Verify(ctx)
	if err != nil {
		return SyncPoint{}, err
	}
	edges, err := ReadEdges(ctx, l.db)
	return SyncPoint{Epoch: head.Epoch, Seq: head.Seq, Edges: edges}, err
}

// SyncPointAt returns the ticket of an earlier write.
func (l *Log) SyncPointAt(ctx context.Context, seq int64) (SyncPoint, error) {
	t, err := l.HeadSyncPoint(ctx)
	if err != nil {
		return SyncPoint{}, err
	}
	if seq < 1 || seq > t.Seq {
		return SyncPoint{}, problem.New(http.StatusNotFound, "receipt_not_found", "no change has the sequence %d", seq)
	}
	if err := l.refuseLost(ctx, seq); err != nil {
		return SyncPoint{}, err
	}
	doneBy, deferred, err := l.completedBy(ctx, seq)
	// The register that was read says nothing of a later head.
	t.Incomplete = deferred && (doneBy == 0 || doneBy > t.Seq)
	t.RequestedSeq = seq
	t.Seq = seq
	if deferred && !t.Incomplete {
		t.Seq = doneBy
	}
	return t, err
}
