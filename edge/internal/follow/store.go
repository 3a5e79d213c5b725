package follow

import (
	"context"
	"sync"
	"time"

	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/retrylog"
)

const pagesTimeout = time.Minute

// loadStore fills the link store with the links that were created before the edge began to follow the log. The edge
// serves meanwhile, and the load continues where it was after a failure or a restart.
func (f *Follower) loadStore(ctx context.Context) {
	retries := retrylog.New(f.cfg.Log, "load the link store")
	for wait := time.Duration(0); loop.Sleep(ctx, wait); {
		wait = startupInterval
		if !f.cfg.Resolver.Current() {
			continue
		}
		wait = pollEvery
		before := f.cfg.Writer.NextPage()
		if before == 0 {
			continue
		}
		err := f.loadPages(ctx, before)
		retries.Record(ctx, err)
		if err == nil {
			wait = 0
		}
	}
}

// A pageRead is the outcome of one request for the links below a row id.
type pageRead struct {
	// since is the resolver's mark from before the request.
	since resolve.Mark
	pages []origin.LinkPage
	err   error
}

// loadPages stores the links below a row id, for as long as the store asks for consecutive pages. The next request is
// already on its way while a response is being stored, which hides a distant edge's round trip.
func (f *Follower) loadPages(ctx context.Context, before int64) error {
	var reader sync.WaitGroup
	defer reader.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reads := make(chan pageRead)
	reader.Go(func() { f.readPages(ctx, before, reads) })

	for read := range reads {
		if read.err != nil {
			return read.err
		}
		for _, page := range read.pages {
			if err := f.cfg.Writer.Load(ctx, read.since, before, page); err != nil {
				return err
			}
			before = page.Next()
		}
		if f.cfg.Writer.NextPage() != before || !f.cfg.Resolver.Current() {
			return nil
		}
	}
	return nil
}

// readPages requests the links below a row id until there are no more, a request fails or ctx ends.
func (f *Follower) readPages(ctx context.Context, before int64, reads chan<- pageRead) {
	defer close(reads)
	for before != 0 {
		read := pageRead{since: f.cfg.Resolver.Mark()}
		query, cancel := context.WithTimeout(ctx, pagesTimeout)
		read.pages, read.err = f.cfg.Origin.ReadLinkPages(query, before)
		cancel()
		select {
		case reads <- read:
		case <-ctx.Done():
			return
		}
		if read.err != nil || len(read.pages) == 0 {
			return
		}
		before = read.pages[len(read.pages)-1].Next()
	}
}
