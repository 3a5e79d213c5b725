package resolve

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/singleflight"

	"github.com/edgelink/edgelink/internal/cache"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// What a cached link costs besides its text, and each part of its behaviour.
	entryBytes, partBytes = 200, 400
	// The negative cache catches the filter's false positives, which would
	// otherwise reach the database on every visit.
	absentKeys = 10_000
	absentFor  = 5 * time.Second
)

// A view is all that an edge knows from one unbroken run of the change log.
// Starting afresh replaces it whole, so that a look-up still under way can only
// write to the view that was left behind.
type view struct {
	epoch string
	// first is the change that the run began after.
	first    int64
	history  history
	domains  atomic.Pointer[link.Domains]
	bans     atomic.Pointer[link.Bans]
	settings atomic.Pointer[Settings]
	// sites has a heldSite by the id of its domain.
	sites sync.Map

	// Changes update these in place, so an entry is right while it is there.
	pinned pinned
	links  cache.Of[link.Key, link.Record]
	absent cache.Of[link.Key, struct{}]
	filter filter

	// touched has the floors of all changes, and changed those of all but new
	// links, which outdate nothing in Redis however many there are.
	touched, changed *floors
	// horizon is the newest change that the floors may have missed.
	horizon atomic.Int64

	flights singleflight.Group
}

func newView(state State, memoryBytes int64) *view {
	v := &view{
		epoch:  state.Epoch,
		first:  state.Seq,
		pinned: pinned{records: make(map[link.Key]link.Record, len(state.Pinned))},
		links: otter.Must(&otter.Options[link.Key, link.Record]{
			MaximumWeight: uint64(memoryBytes),
			Weigher:       weigh,
		}),
		absent: otter.Must(&otter.Options[link.Key, struct{}]{
			MaximumSize:      absentKeys,
			ExpiryCalculator: otter.ExpiryWriting[link.Key, struct{}](absentFor),
		}),
		touched: newFloors(1 << 16),
		changed: newFloors(FloorsKept),
	}
	for _, rec := range state.Pinned {
		v.pinned.records[rec.Key] = rec
	}
	v.history.applied.Store(new(state.Position))
	v.history.lost.Store(new(state.Lost))
	v.domains.Store(new(state.Domains))
	v.bans.Store(new(state.Bans))
	v.horizon.Store(math.MaxInt64)
	return v
}

func weigh(_ link.Key, r link.Record) uint32 {
	n := entryBytes + r.Size()
	if r.Behaviour != nil {
		n += partBytes * (1 + cap(r.Behaviour.Rules))
	}
	return uint32(n)
}

func (v *view) close() {
	v.links.StopAllGoroutines()
	v.absent.StopAllGoroutines()
}

// readsCopies reports whether the view can judge a value from Redis or a replica.
func (v *view) readsCopies() bool {
	return v.horizon.Load() != math.MaxInt64 && *v.history.lost.Load() == wire.Position{}
}

// trusts judges a value from Redis or a replica.
func (v *view) trusts(r link.Record, current bool) bool {
	return r.Seq >= max(v.horizon.Load(), v.changed.of(r.Key)) && (r.Exists() || current)
}

// remember caches a record unless a change has overtaken it. The check runs
// under the key's lock in the cache, and learn raises the floor before it takes
// that lock: either the record is refused here, or it is replaced there.
func (v *view) remember(r link.Record) {
	if !r.Exists() {
		v.absent.ComputeIfAbsent(r.Key, func() (struct{}, bool) { return struct{}{}, r.Seq < v.touched.of(r.Key) })
		return
	}
	v.links.ComputeIfAbsent(r.Key, func() (link.Record, bool) { return r, r.Seq < v.changed.of(r.Key) })
}

// learn takes the new record of a link.
func (v *view) learn(r link.Record, added bool) {
	if r.Exists() {
		v.filter.add(r.Key.String())
	}
	if !added {
		v.changed.raise(r.Key, r.Seq)
		// Unlike ComputeIfPresent, Compute locks a key that is not there yet.
		v.links.Compute(r.Key, func(held link.Record, found bool) (link.Record, otter.ComputeOp) {
			switch {
			case !found || held.Seq >= r.Seq:
				return held, otter.CancelOp
			case r.Exists():
				return r, otter.WriteOp
			default:
				return r, otter.InvalidateOp
			}
		})
	}
	v.touched.raise(r.Key, r.Seq)
	v.absent.Compute(r.Key, func(struct{}, bool) (struct{}, otter.ComputeOp) { return struct{}{}, otter.InvalidateOp })
}
