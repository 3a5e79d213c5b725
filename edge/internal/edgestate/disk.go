package edgestate

import (
	"context"
	"time"

	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/store"
	"github.com/edgelink/edgelink/internal/origin"
)

// commit makes the store durable at the resolver's position.
func (w *Writer) commit(ctx context.Context) {
	at := w.cfg.Resolver.Mark()
	if at.Epoch == "" {
		return
	}
	checkpoint := store.Checkpoint{Position: at.Position, Lost: at.Lost(), CurrentAt: w.cfg.Resolver.CurrentAt()}
	w.storeFailures.Record(ctx, w.cfg.Store.Commit(checkpoint))
}

// maintainStore repairs the store's files, renews the answers that have changed with time, and commits.
func (w *Writer) maintainStore(ctx context.Context) {
	renewed, err := w.cfg.Store.Repair()
	if err != nil {
		w.storeFailures.Record(ctx, err)
	}
	if renewed {
		w.cfg.Resolver.Refill()
	}
	w.cfg.Store.ScrubIndex()
	w.cfg.Resolver.RenewAnswers()
	w.cfg.Store.RenewAnswers(time.Now())
	w.commit(ctx)
}

// NextPage calls [store.Store.NextPage].
func (w *Writer) NextPage() (before int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.cfg.Store.NextPage()
}

// Load calls [resolve.Resolver.Load]. It syncs the page without holding the lock, so that a takedown need not wait
// for that.
func (w *Writer) Load(ctx context.Context, since resolve.Mark, before int64, page origin.LinkPage) error {
	defer w.cfg.Store.Flush()
	w.mu.Lock()
	defer w.mu.Unlock()
	err := w.cfg.Resolver.Load(since, before, page)
	w.sync(ctx, nil) // The index may have grown.
	return err
}

// Close commits the store a last time or, if keep is false, deletes its files.
func (w *Writer) Close(ctx context.Context, keep bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !keep {
		return w.cfg.Store.Delete()
	}
	w.commit(ctx)
	return nil
}
