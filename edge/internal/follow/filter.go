package follow

import (
	"context"
	"errors"
	"time"

	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/retrylog"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	checkFilterEvery = time.Second
	downloadTimeout  = 2 * time.Minute
)

// A loadedFilter is a downloaded snapshot of the Bloom filter that waits to be installed.
type loadedFilter struct {
	*wire.Snapshot
	// storedSeq is the snapshot's sequence number as it was stored, before it caught up.
	storedSeq int64
	// since is the resolver's mark from before the download.
	since     resolve.Mark
	installed chan error
}

// loadFilters downloads each new snapshot of the Bloom filter. After a reset it downloads the newest one again.
func (f *Follower) loadFilters(ctx context.Context) {
	retries := retrylog.New(f.cfg.Log, "load the Bloom filter")
	var (
		generation int64
		loadedAt   resolve.Mark
	)
	for wait := time.Duration(0); loop.Sleep(ctx, wait); {
		mark := f.cfg.Resolver.Mark()
		wait = startupInterval
		if mark.Epoch == "" {
			continue
		}
		if !f.cfg.Resolver.SameView(loadedAt) {
			generation = 0
			loadedAt = mark
		}
		newest, err := f.loadFilter(ctx, mark, generation)
		retries.Record(ctx, err)
		if err == nil {
			generation = newest
		}
		if err != nil || generation != 0 {
			wait = checkFilterEvery
		}
	}
}

// loadFilter installs the newest snapshot, unless its generation is the one held. It returns that generation.
func (f *Follower) loadFilter(ctx context.Context, mark resolve.Mark, held int64) (generation int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	generation, err = f.cfg.Origin.ReadNewestFilterGeneration(ctx)
	if err != nil || generation == held {
		return generation, err
	}
	snapshot, err := f.cfg.Origin.ReadFilter(ctx, generation)
	if err != nil {
		return 0, err
	}
	l := loadedFilter{Snapshot: &snapshot, storedSeq: snapshot.Seq, since: mark, installed: make(chan error, 1)}
	// The snapshot catches up here first, so that the follower's goroutine only has to add the changes that are
	// committed in the meantime.
	if err := f.advanceFilter(ctx, l); err != nil {
		return 0, err
	}
	select {
	case f.filters <- l:
		return generation, <-l.installed
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// installFilter runs on the follower's goroutine, between two batches, so that the new filter misses no link.
func (f *Follower) installFilter(ctx context.Context, l loadedFilter) error {
	if err := f.advanceFilter(ctx, l); err != nil {
		return err
	}
	f.cfg.Resolver.SetFilter(l.Filter, l.storedSeq)
	return nil
}

// advanceFilter adds to a snapshot the links in the changes that the resolver has applied since it was taken.
func (f *Follower) advanceFilter(ctx context.Context, l loadedFilter) error {
	at := f.cfg.Resolver.Mark()
	if l.Epoch != at.Epoch || !f.cfg.Resolver.SameView(l.since) {
		return errors.New("the snapshot is of another database")
	}
	for l.Seq < at.Seq {
		query, cancel := f.cfg.RoundTrip.WithTimeout(ctx, queryTimeout)
		page, err := f.cfg.Origin.ReadChanges(query, l.Seq, at.Seq)
		cancel()
		if err != nil {
			return err
		}
		l.Apply(page, f.cfg.Resolver.Domains())
	}
	return nil
}
