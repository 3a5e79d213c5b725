package edgestate

import (
	"context"
	"sync"
	"time"

	"github.com/edgelink/edgelink/edge/internal/hot"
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
	maxPromotionsIfStored = 256
	maxSwapsIfStored      = 64
	// reconcileEvery is how often the store and nginx are checked when nothing changes.
	reconcileEvery = 250 * time.Millisecond
)

// Run promotes the most visited links into the hot set, and keeps the store and nginx in sync, until ctx ends.
func (w *Writer) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { loop.Every(ctx, reconcileEvery, w.Reconcile) })
	loops.Go(func() { loop.Every(ctx, promoteEvery, w.promote) })
	loops.Wait()
}

// Reconcile repairs and commits the store, brings nginx back in sync if it is not, and renews nginx's deadline.
func (w *Writer) Reconcile(ctx context.Context) {
	w.cfg.Store.Flush()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.maintainStore(ctx)
	w.sync(ctx, nil)
}

// promote carries out the promotions that the ranking plans. One that is skipped, because time ran out or the lookup
// failed, is planned again after the link's next visit.
func (w *Writer) promote(ctx context.Context) {
	limits := hot.Limits{Promotions: maxPromotions, Swaps: maxPromotions}
	if w.cfg.Store.Stats().Fill == store.Complete {
		limits = hot.Limits{Promotions: maxPromotionsIfStored, Swaps: maxSwapsIfStored}
	}
	var candidates []candidate
	bytes := 0
	start := time.Now()
	mark := w.cfg.Resolver.Mark()
	for _, p := range w.cfg.Ranking.Plan(start, limits) {
		if bytes > maxPromotionBytes || time.Since(start) > promoteEvery {
			break
		}
		key, ok := link.ParseKey(p.In)
		if !ok {
			continue
		}
		rec, _, err := w.cfg.Resolver.Lookup(key)
		if err != nil || !rec.Exists() {
			continue
		}
		candidates = append(candidates, candidate{Record: rec, replaces: p.Out})
		bytes += rec.Size()
	}
	w.admit(ctx, candidates, mark)
}

// A candidate is a link that is about to enter the set.
type candidate struct {
	link.Record
	// replaces is the key of the member that the link evicts, or empty.
	replaces string
}

// admit adds links to the set. Their records must have been looked up after the mark was taken.
func (w *Writer) admit(ctx context.Context, candidates []candidate, mark resolve.Mark) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var change delta
	at := w.cfg.Resolver.Mark()
	for _, c := range candidates {
		// A change since the lookup was applied while the link was not a member, so this record may be stale. Any
		// later change finds the link in the set, and updates it there.
		if !w.cfg.Resolver.Unchanged(c.Key, mark) {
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
		w.changeMembers(change)
		w.sync(ctx, nil) // The index may have grown.
	}
}
