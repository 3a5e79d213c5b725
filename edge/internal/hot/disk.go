package hot

import (
	"context"
	"time"

	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/store"
	"github.com/edgelink/edgelink/internal/origin"
)

// commit makes the store durable at the resolver's position.
func (s *Set) commit(ctx context.Context) {
	at := s.cfg.Resolver.Mark()
	if at.Epoch == "" {
		return
	}
	checkpoint := store.Checkpoint{Position: at.Position, Lost: at.Lost(), CurrentAt: s.cfg.Resolver.CurrentAt()}
	s.storeFailures.Record(ctx, s.cfg.Store.Commit(checkpoint))
}

// maintainStore repairs the store's files, renews the answers that have changed with time, and commits.
func (s *Set) maintainStore(ctx context.Context) {
	renewed, err := s.cfg.Store.Repair()
	if err != nil {
		s.storeFailures.Record(ctx, err)
	}
	if renewed {
		s.cfg.Resolver.Refill()
	}
	s.cfg.Store.ScrubIndex()
	s.cfg.Resolver.RenewAnswers()
	s.cfg.Store.RenewAnswers(time.Now())
	s.commit(ctx)
}

// NextPage calls [store.Store.NextPage].
func (s *Set) NextPage() (before int64) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	return s.cfg.Store.NextPage()
}

// Load calls [resolve.Resolver.Load]. It syncs the page without holding the lock, so that a takedown need not wait
// for that.
func (s *Set) Load(ctx context.Context, since resolve.Mark, before int64, page origin.LinkPage) error {
	defer s.cfg.Store.Flush()
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	err := s.cfg.Resolver.Load(since, before, page)
	s.sync(ctx, nil) // The index may have grown.
	return err
}

// Close commits the store a last time or, if keep is false, deletes its files.
func (s *Set) Close(ctx context.Context, keep bool) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if !keep {
		return s.cfg.Store.Delete()
	}
	s.commit(ctx)
	return nil
}
