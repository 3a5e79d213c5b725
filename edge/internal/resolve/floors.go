package resolve

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/edgelink/edgelink/internal/link"
)

// FloorsKept is how many floors an edge has for judging Redis. Reloading more
// changes than that from the log gains little.
const FloorsKept = 1 << 18

// floors holds, for any key, a sequence that is no lower than its last change.
// Keys share slots, so memory is fixed and no floor is ever forgotten; the price
// is that a change now and then sends a neighbour to the database once.
type floors struct {
	seed  maphash.Seed
	slots []atomic.Int64
}

func newFloors(slots int) *floors {
	return &floors{seed: maphash.MakeSeed(), slots: make([]atomic.Int64, slots)}
}

func (f *floors) slot(key link.Key) *atomic.Int64 {
	return &f.slots[maphash.Comparable(f.seed, key)%uint64(len(f.slots))]
}

func (f *floors) of(key link.Key) int64 { return f.slot(key).Load() }

func (f *floors) raise(key link.Key, seq int64) {
	slot := f.slot(key)
	for {
		if old := slot.Load(); old >= seq || slot.CompareAndSwap(old, seq) {
			return
		}
	}
}
