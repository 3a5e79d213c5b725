package hot

import (
	"context"
	"sync"
	"time"

	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/loop"
)

const (
	// promoteEvery adds to the 200 ms that nginx buffers its log and the 100 ms
	// between reads of it: a viral link is in the set within a second.
	promoteEvery = 250 * time.Millisecond
	// maxMoves and maxMoveBytes keep a step short, as a takedown may be waiting behind it.
	maxMoves, maxMoveBytes = 2000, 1 << 20
	// tendEvery is how often the copies are checked when nothing happens.
	tendEvery = 250 * time.Millisecond
)

// Count notes a visit to the link with the given key.
func (s *Set) Count(key []byte) { s.ranking.count(key) }

// Run keeps the set to the most visited links, and its copies in step, until
// ctx ends.
func (s *Set) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { loop.Every(ctx, tendEvery, s.Tend) })
	loops.Go(func() { loop.Every(ctx, promoteEvery, s.promote) })
	loops.Wait()
}

// Tend repairs any copy that is out of step, and renews nginx's deadline.
func (s *Set) Tend(ctx context.Context) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.updateCopies(ctx, step{}, nil)
}

// promote makes the moves that the ranking calls for. One that is not made,
// for want of time or of an answer, comes up again at the link's next visit.
func (s *Set) promote(ctx context.Context) {
	var arrivals []arrival
	bytes := 0
	start := time.Now()
	mark := s.cfg.Resolver.Mark()
	for _, m := range s.ranking.plan(start) {
		if len(arrivals) == maxMoves || bytes > maxMoveBytes || time.Since(start) > promoteEvery {
			break
		}
		if key, ok := link.ParseKey(m.in); ok {
			if rec, _, err := s.cfg.Resolver.Lookup(key); err == nil && rec.Exists() {
				arrivals = append(arrivals, arrival{rec, m.out})
				bytes += rec.Size()
			}
		}
	}
	s.admit(ctx, arrivals, mark)
}

// An arrival is a link on its way into the set, and the key that makes room.
type arrival struct {
	link.Record
	replaces string
}

// admit takes links that were looked up after the mark.
func (s *Set) admit(ctx context.Context, arrivals []arrival, mark resolve.Mark) {
	s.writing.Lock()
	defer s.writing.Unlock()
	var st step
	at := s.cfg.Resolver.Mark()
	for _, a := range arrivals {
		// A change since the look-up may have passed the set by already. A later
		// one finds the link in it.
		if !s.cfg.Resolver.Unchanged(a.Key, mark) {
			continue
		}
		// The saved position must cover the saved records, or a fork could go unnoticed after a restart.
		if a.Seq > at.Seq {
			continue
		}
		if out, ok := link.ParseKey(a.replaces); ok {
			st.Drop = append(st.Drop, out)
		}
		st.Put = append(st.Put, a.Record)
	}
	if st = s.changeMembers(st); !st.empty() {
		s.updateCopies(ctx, st, nil)
	}
}
