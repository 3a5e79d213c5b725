package resolve

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/edgelink/edgelink/internal/wire"
)

// maxAhead bounds the heads that wait to be checked. Past it, records are served but not cached.
const maxAhead = 1024

// A ForkError means that the log does not lead through a position that the edge has seen.
type ForkError struct{ Lost wire.Position }

func (e *ForkError) Error() string {
	return fmt.Sprintf("the change log has forked at or before change %d, which this edge has seen", e.Lost.Seq)
}

// A history detects forks of the log. It holds the positions that a view's records depend on. If the database
// loses one of them, as in a failover, the view may hold records from commits that no longer exist.
type history struct {
	// applied is the end of the last batch applied. It is written under mu.
	applied atomic.Pointer[wire.Position]
	// lost is a position that an earlier view depended on and the database has lost.
	lost atomic.Pointer[wire.Position]

	mu sync.Mutex
	// ahead has the heads at which links were read before the edge had reached them.
	ahead []wire.Position
}

func (h *history) position() wire.Position { return *h.applied.Load() }

// advance calls apply and moves past the batch, unless the batch contradicts the history.
func (h *history) advance(batch wire.Batch, apply func()) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	at := h.position()
	start := batch.Start()
	end := batch.End()
	if start.Epoch != at.Epoch || start.Seq != at.Seq || start.Contradicts(at) {
		return &ForkError{Lost: at}
	}
	for _, head := range h.ahead {
		// A head is always the end of a batch, so one that falls inside this batch is of another fork.
		if head.Seq < end.Seq || head.Contradicts(end) {
			return &ForkError{Lost: head}
		}
	}
	apply()
	h.ahead = slices.DeleteFunc(h.ahead, func(head wire.Position) bool { return head.Seq == end.Seq })
	h.applied.Store(&end)
	return nil
}

// observe records the head at which some links were read, and reports whether they may be cached.
func (h *history) observe(head wire.Position) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	at := h.position()
	switch {
	case head.Seq <= at.Seq:
		return !head.Contradicts(at)
	case slices.Contains(h.ahead, head):
		return true
	case len(h.ahead) == maxAhead:
		return false
	}
	h.ahead = append(h.ahead, head)
	return true
}

// Observe records the head at which records for the mark's view were read, so that a fork there is detected.
func (m Mark) Observe(head wire.Position) { m.view.history.observe(head) }

// Seen returns the positions that the database must still have for the mark's view to be correct.
func (m Mark) Seen() []wire.Position {
	h := &m.view.history
	h.mu.Lock()
	defer h.mu.Unlock()
	return append([]wire.Position{h.position()}, h.ahead...)
}

// Lost returns a position of this epoch that the database has lost, or the zero position.
// While there is one, Redis and replicas may hold lost commits, and neither is read.
func (m Mark) Lost() wire.Position { return *m.view.history.lost.Load() }

// ClearLost withdraws the lost position, because the database turns out to have it.
func (m Mark) ClearLost() { m.view.history.lost.Store(new(wire.Position)) }
