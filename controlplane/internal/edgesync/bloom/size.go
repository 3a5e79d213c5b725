package bloom

import (
	"time"

	"github.com/edgelink/edgelink/internal/origin"
)

const (
	minCapacity = 10_000
	// A filter is replaced when it may be this full.
	fullAt = 0.95
	// A new filter has room for a quarter more links than there are.
	headroom = 1.25
	// A filter that fills up within burstWindow is replaced by one with room for twice as many links,
	// because each build reads every link. It is shrunk again once the burst is over.
	burstHeadroom = 2.0
	burstWindow   = time.Minute
	// maxAge bounds how long deleted links stay in the filter.
	maxAge = 24 * time.Hour
	// minLag is the fewest changes that justify a top-up. An edge reads that many in about a second.
	minLag = 100_000
)

// A snapshot is a row of the table filters. Its generation is the microsecond in
// which it was stored, and builtAt the millisecond in which the links were last read. A link with a folded entry counts
// twice in links.
type snapshot struct {
	epoch                                     string
	generation, seq, links, capacity, builtAt int64
}

// canCatchUpTo reports whether an edge can catch up from the snapshot to the head by reading the change log.
func (s snapshot) canCatchUpTo(head origin.Head) bool {
	return s.epoch == head.Epoch && head.Pruned <= s.seq && s.seq <= head.Seq
}

// nextCapacity returns the capacity of the snapshot that should replace s, or zero if s is still
// good. It counts each change since s as a new link, which errs on the safe side.
func (s snapshot) nextCapacity(head origin.Head, now time.Time) int64 {
	links := s.links + head.Seq - s.seq
	age := now.Sub(time.UnixMilli(s.builtAt))
	full := float64(links) >= fullAt*float64(s.capacity)
	fitting := capacityFor(links, headroom)
	oversized := age >= burstWindow && s.capacity > fitting+fitting/10
	stale := age >= maxAge && head.Seq > s.seq
	switch {
	case full && age < burstWindow:
		return capacityFor(links, burstHeadroom)
	case full, oversized, stale:
		return fitting
	default:
		return 0
	}
}

// needsTopUp reports whether s is far enough behind to be topped up. Every edge then downloads the whole filter,
// so a large filter waits for more changes, and at most one top-up is stored per burstWindow.
func (s snapshot) needsTopUp(head origin.Head, now time.Time) bool {
	return head.Seq-s.seq >= max(minLag, s.links/100) && now.Sub(time.UnixMicro(s.generation)) >= burstWindow
}

func capacityFor(links int64, room float64) int64 {
	return max(minCapacity, int64(room*float64(links)))
}
