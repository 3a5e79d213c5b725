package follow

import (
	"context"
	"time"

	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/retrylog"
)

const (
	// linksPerPage is small, because a takedown may have to wait while one page is stored.
	linksPerPage = 1000
	pageTimeout  = 30 * time.Second
)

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
		before := f.cfg.Hot.NextPage()
		if before == 0 {
			continue
		}
		err := f.loadPage(ctx, before)
		retries.Record(ctx, err)
		if err == nil {
			wait = 0
		}
	}
}

func (f *Follower) loadPage(ctx context.Context, before int64) error {
	mark := f.cfg.Resolver.Mark()
	query, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	page, err := f.cfg.Origin.ReadLinkPage(query, before, linksPerPage)
	if err != nil {
		return err
	}
	return f.cfg.Hot.Load(ctx, mark, before, page)
}
