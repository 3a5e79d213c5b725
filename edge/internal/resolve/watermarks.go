package resolve

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/edgelink/edgelink/internal/link"
)

// WatermarkSlots is how many watermarks an edge keeps for validating records from Redis or a replica. Loading
// more changes than that from the log gains little.
const WatermarkSlots = 1 << 18

// watermarks holds, for any key, a sequence number that is at least that of the key's last change. Keys share
// slots by hash, so memory is fixed and no watermark is ever forgotten. The price is that a change sometimes
// sends another key of its slot to the database once.
type watermarks struct {
	seed  maphash.Seed
	slots []atomic.Int64
}

func newWatermarks(slots int) *watermarks {
	return &watermarks{seed: maphash.MakeSeed(), slots: make([]atomic.Int64, slots)}
}

func (f *watermarks) slot(key link.Key) *atomic.Int64 {
	return &f.slots[maphash.Comparable(f.seed, key)%uint64(len(f.slots))]
}

func (f *watermarks) of(key link.Key) int64 { return f.slot(key).Load() }

func (f *watermarks) raise(key link.Key, seq int64) {
	slot := f.slot(key)
	for {
		old := slot.Load()
		if old >= seq || slot.CompareAndSwap(old, seq) {
			return
		}
	}
}
