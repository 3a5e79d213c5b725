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
	// entryBytes is the memory that a cached link takes besides its text.
	entryBytes = 200
	// partBytes is the memory that a link's behaviour takes, and again each of its rules.
	partBytes = 400
	// The negative cache catches the filter's false positives, which would
	// otherwise reach the database on every visit.
	absentKeys = 10_000
	absentFor  = 5 * time.Second
)

// A view is everything that an edge knows from one unbroken run of the change log. A reset replaces the whole
// view, so a look-up that is still in flight can only write to the discarded one.
type view struct {
	epoch string
	// startSeq is the sequence number after which the run began.
	startSeq int64
	history  history
	domains  atomic.Pointer[link.Domains]
	bans     atomic.Pointer[link.Bans]
	settings atomic.Pointer[Settings]
	// sites maps a domain's id to its cachedSite.
	sites sync.Map
	// prefixRulesSeq is the sequence number after which the prefix rules have not changed.
	prefixRulesSeq   atomic.Int64
	prefixRules      atomic.Pointer[cachedPrefixRules]
	needsPrefixRules atomic.Bool
	// savedPrefixRules is the rules that the link store has, or nil.
	savedPrefixRules atomic.Pointer[cachedPrefixRules]
	// wasCurrent is false while the view may lack changes that the edge acknowledged before a restart.
	wasCurrent atomic.Bool

	// Changes update these five in place, so an entry is correct for as long as it is present.
	pinned pinned
	links  cache.Of[link.Key, link.Record]
	absent cache.Of[link.Key, struct{}]
	filter filter
	// folded maps a folded key to a code of the only link that has it in any case, or to "".
	folded cache.Of[link.Key, string]

	// addedOrChanged has the watermarks of all changes to links. It guards answers of "no such link".
	addedOrChanged *watermarks
	// changed leaves out new links, so that no number of them makes the records in Redis look outdated.
	changed *watermarks
	// foldChanged has the watermarks of all changes to links, by their folded keys.
	foldChanged *watermarks
	// horizon is the newest change that the watermarks may have missed. It is math.MaxInt64 until they are loaded.
	horizon atomic.Int64

	// answerChangesAt has the pinned links whose stored answers will change with time, and when each will. Only the
	// goroutine that applies changes uses it.
	answerChangesAt map[link.Key]time.Time

	flights singleflight.Group
}

func newView(state State, memoryBytes int64) *view {
	v := &view{
		epoch:    state.Epoch,
		startSeq: state.Seq,
		pinned:   pinned{records: make(map[link.Key]link.Record, len(state.Pinned))},
		links: otter.Must(&otter.Options[link.Key, link.Record]{
			MaximumWeight: uint64(memoryBytes),
			Weigher:       weigh,
		}),
		absent: otter.Must(&otter.Options[link.Key, struct{}]{
			MaximumSize:      absentKeys,
			ExpiryCalculator: otter.ExpiryWriting[link.Key, struct{}](absentFor),
		}),
		folded:         otter.Must(&otter.Options[link.Key, string]{MaximumSize: foldedKeys}),
		foldChanged:    newWatermarks(1 << 16),
		addedOrChanged: newWatermarks(1 << 16),
		changed:        newWatermarks(WatermarkSlots),

		answerChangesAt: map[link.Key]time.Time{},
	}
	for _, rec := range state.Pinned {
		v.pinned.records[rec.Key] = rec
	}
	v.history.applied.Store(new(state.Position))
	v.history.lost.Store(new(state.Lost))
	v.domains.Store(new(state.Domains))
	v.bans.Store(new(state.Bans))
	v.prefixRulesSeq.Store(state.PrefixRulesSeq)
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
	v.folded.StopAllGoroutines()
}

// readsSecondaries reports whether the view can validate a record from Redis or a replica.
func (v *view) readsSecondaries() bool {
	return v.horizon.Load() != math.MaxInt64 && *v.history.lost.Load() == wire.Position{}
}

// trusts reports whether a record from Redis or a replica is recent enough to serve.
func (v *view) trusts(r link.Record, current bool) bool {
	return r.Seq >= max(v.horizon.Load(), v.changed.of(r.Key)) && (r.Exists() || current)
}

// cacheRecord caches a record unless a change has outdated it. The check runs under the cache's lock for the key,
// and applyLink raises the watermark before it takes that lock. So an outdated record is either refused here or
// replaced there.
func (v *view) cacheRecord(r link.Record) {
	if !r.Exists() {
		v.absent.ComputeIfAbsent(
			r.Key,
			func() (struct{}, bool) { return struct{}{}, r.Seq < v.addedOrChanged.of(r.Key) },
		)
		return
	}
	v.links.ComputeIfAbsent(r.Key, func() (link.Record, bool) { return r, r.Seq < v.changed.of(r.Key) })
}

// applyLink brings the Bloom filter, the watermarks and the caches up to date with a link's new record.
func (v *view) applyLink(r link.Record, added bool) {
	if r.Exists() {
		v.filter.add(r.Key, *v.domains.Load())
	}
	v.invalidateFolded(r)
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
	v.addedOrChanged.raise(r.Key, r.Seq)
	v.absent.Compute(r.Key, func(struct{}, bool) (struct{}, otter.ComputeOp) { return struct{}{}, otter.InvalidateOp })
}
