package hot

import (
	"context"
	"sync"
	"time"

	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/store"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/loop"
)

const (
	// promoteEvery adds to the 200 ms for which nginx buffers its log and the 100 ms between reads of the log, so a
	// viral link enters the set within a second.
	promoteEvery = 250 * time.Millisecond
	// maxPromotions and maxPromotionBytes keep a round of promotions short, because a takedown may be waiting for
	// its lock.
	maxPromotions     = 2000
	maxPromotionBytes = 1 << 20
	// If the store has every link, a promotion makes no visit faster. So fewer are made, and churn costs less.
	maxPromotionsIfStored = 200
	// reconcileEvery is how often the store and nginx are checked when nothing changes.
	reconcileEvery = 250 * time.Millisecond
)

// Count records a visit to the link with the given key.
func (s *Set) Count(key []byte) { s.ranking.count(key) }

// Run promotes the most visited links into the set, and keeps the store and nginx in sync, until ctx ends.
func (s *Set) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { loop.Every(ctx, reconcileEvery, s.Reconcile) })
	loops.Go(func() { loop.Every(ctx, promoteEvery, s.promote) })
	loops.Wait()
}

// Reconcile repairs and commits the store, brings nginx back in sync if it is not, and renews nginx's deadline.
func (s *Set) Reconcile(ctx context.Context) {
	s.cfg.Store.Flush()
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	s.maintainStore(ctx)
	s.sync(ctx, nil)
}

// promote carries out the promotions that the ranking plans. One that is skipped, because time ran out or the lookup
// failed, is planned again after the link's next visit.
func (s *Set) promote(ctx context.Context) {
	limit := maxPromotions
	if s.cfg.Store.Stats().Fill == store.Complete {
		limit = maxPromotionsIfStored
	}
	var candidates []candidate
	bytes := 0
	start := time.Now()
	mark := s.cfg.Resolver.Mark()
	for _, p := range s.ranking.plan(start) {
		if len(candidates) == limit || bytes > maxPromotionBytes || time.Since(start) > promoteEvery {
			break
		}
		key, ok := link.ParseKey(p.in)
		if !ok {
			continue
		}
		rec, _, err := s.cfg.Resolver.Lookup(key)
		if err != nil || !rec.Exists() {
			continue
		}
		candidates = append(candidates, candidate{Record: rec, replaces: p.out})
		bytes += rec.Size()
	}
	s.admit(ctx, candidates, mark)
}

// A candidate is a link that is about to enter the set.
type candidate struct {
	link.Record
	// replaces is the key of the member that the link evicts, or empty.
	replaces string
}

// admit adds links to the set. Their records must have been looked up after the mark was taken.
func (s *Set) admit(ctx context.Context, candidates []candidate, mark resolve.Mark) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	var change delta
	at := s.cfg.Resolver.Mark()
	for _, c := range candidates {
		// A change since the lookup was applied while the link was not a member, so this record may be stale. Any
		// later change finds the link in the set, and updates it there.
		if !s.cfg.Resolver.Unchanged(c.Key, mark) {
			continue
		}
		// The saved position must cover the saved records, or a fork could go unnoticed after a restart.
		if c.Seq > at.Seq {
			continue
		}
		if out, ok := link.ParseKey(c.replaces); ok {
			change.Drop = append(change.Drop, out)
		}
		change.Put = append(change.Put, c.Record)
	}
	if len(change.Put) > 0 {
		s.changeMembers(change)
		s.sync(ctx, nil) // The index may have grown.
	}
}
