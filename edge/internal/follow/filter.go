package follow

import (
	"context"
	"errors"
	"time"

	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/retrylog"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	checkFilterEvery = time.Second
	downloadTimeout  = 2 * time.Minute
)

// A loadedFilter is a snapshot on its way to the resolver.
type loadedFilter struct {
	*wire.Snapshot
	since     resolve.Mark
	installed chan error
}

// loadFilters fetches each new snapshot, and the first again after a reset.
func (f *Follower) loadFilters(ctx context.Context) {
	report := retrylog.New(f.cfg.Log, "load the Bloom filter")
	var (
		generation int64
		loadedAt   resolve.Mark
	)
	for wait := time.Duration(0); loop.Sleep(ctx, wait); {
		mark := f.cfg.Resolver.Mark()
		wait = eagerly
		if mark.Epoch == "" {
			continue
		}
		if !f.cfg.Resolver.Continues(loadedAt) {
			generation = 0
			loadedAt = mark
		}
		newest, err := f.loadFilter(ctx, mark, generation)
		report.Record(ctx, err)
		if err == nil {
			generation = newest
		}
		if err != nil || generation != 0 {
			wait = checkFilterEvery
		}
	}
}

func (f *Follower) loadFilter(ctx context.Context, mark resolve.Mark, held int64) (generation int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	if generation, err = origin.ReadNewestFilterGeneration(ctx, f.cfg.DB); err != nil || generation == held {
		return generation, err
	}
	snapshot, err := origin.ReadFilter(ctx, f.cfg.DB, generation)
	if err != nil {
		return 0, err
	}
	l := loadedFilter{Snapshot: &snapshot, since: mark, installed: make(chan error, 1)}
	// Most of the way is made here, so that the follower is held up only for
	// what is committed meanwhile.
	if err := f.advance(ctx, l); err != nil {
		return 0, err
	}
	select {
	case f.filters <- l:
		return generation, <-l.installed
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// install runs between two changes, so that none falls between the filters.
func (f *Follower) install(ctx context.Context, l loadedFilter) error {
	if err := f.advance(ctx, l); err != nil {
		return err
	}
	f.cfg.Resolver.SetFilter(l.Filter)
	return nil
}

// advance adds the links that the resolver has been told of since the snapshot.
func (f *Follower) advance(ctx context.Context, l loadedFilter) error {
	at := f.cfg.Resolver.Mark()
	if l.Epoch != at.Epoch || !f.cfg.Resolver.Continues(l.since) {
		return errors.New("the snapshot is of another database")
	}
	for l.Seq < at.Seq {
		query, cancel := context.WithTimeout(ctx, queryTimeout)
		page, err := origin.ReadChanges(query, f.cfg.DB, l.Seq, at.Seq)
		cancel()
		if err != nil {
			return err
		}
		l.Apply(page)
	}
	return nil
}
