package misses

import (
	"hash/maphash"
	"sync/atomic"
)

// repeatSlots is the size of the table of recently missed paths.
const repeatSlots = 1 << 16

// repeats is a direct-mapped table of the hashes of recently missed paths. The seed is random, so nobody can construct
// a path that passes for another.
type repeats struct {
	seed  maphash.Seed
	slots [repeatSlots]atomic.Uint64
}

// IsRepeat records a miss of a path, and reports whether anybody has missed the same path recently. A guesser learns
// nothing from such a miss. It may be called from any goroutine.
func (t *Throttle) IsRepeat(domain int64, path string) bool {
	type miss struct {
		domain int64
		path   string
	}
	hash := maphash.Comparable(t.repeats.seed, miss{domain, path})
	return t.repeats.slots[hash%repeatSlots].Swap(hash) == hash
}
