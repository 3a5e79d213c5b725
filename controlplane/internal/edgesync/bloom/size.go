package bloom

import (
	"time"

	"github.com/edgelink/edgelink/internal/origin"
)

const (
	minCapacity = 10_000
	// A filter is replaced when it may be this full.
	fullAt = 0.95
	// A new filter has room for a quarter more links than there are. One that
	// follows another within a rush has room for twice as many, as each build
	// reads every link, and is trimmed once the rush is over.
	headroom, rushHeadroom = 1.25, 2.0
	rush                   = time.Minute
	// maxAge bounds how long deleted links stay in the filter.
	maxAge = 24 * time.Hour
	// An edge reads minLag changes in about a second.
	minLag = 100_000
)

// A snapshot is a row of the table filters. Its generation is the microsecond in
// which it was stored, and builtAt the millisecond in which the links were last read.
type snapshot struct {
	epoch                                     string
	generation, seq, links, capacity, builtAt int64
}

// leadsTo reports whether an edge can get from the snapshot to the head.
func (s snapshot) leadsTo(head origin.Head) bool {
	return s.epoch == head.Epoch && head.Pruned <= s.seq && s.seq <= head.Seq
}

// successor returns the capacity of the snapshot that should replace s, or zero
// while s serves. It counts each change since as a new link, which errs on the
// safe side.
func (s snapshot) successor(head origin.Head, now time.Time) int64 {
	links := s.links + head.Seq - s.seq
	age := now.Sub(time.UnixMilli(s.builtAt))
	full := float64(links) >= fullAt*float64(s.capacity)
	switch fitting := capacityFor(links, headroom); {
	case full && age < rush:
		return capacityFor(links, rushHeadroom)
	case full, age >= rush && s.capacity > fitting+fitting/10, age >= maxAge && head.Seq > s.seq:
		return fitting
	default:
		return 0
	}
}

// lags reports whether s is worth topping up. Every edge then downloads all of it,
// so a large filter waits for more changes, and none is stored twice in a rush.
func (s snapshot) lags(head origin.Head, now time.Time) bool {
	return head.Seq-s.seq >= max(minLag, s.links/100) && now.Sub(time.UnixMicro(s.generation)) >= rush
}

func capacityFor(links int64, room float64) int64 {
	return max(minCapacity, int64(room*float64(links)))
}
