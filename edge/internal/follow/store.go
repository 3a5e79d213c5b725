package follow

import (
	"context"
	"time"

	"github.com/edgelink/edgelink/internal/loop"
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

func (f *Follower) loadPages(ctx context.Context, before int64) error {
	mark := f.cfg.Resolver.Mark()
	query, cancel := context.WithTimeout(ctx, pagesTimeout)
	defer cancel()
	pages, err := f.cfg.Origin.ReadLinkPages(query, before)
	if err != nil {
		return err
	}
	for _, page := range pages {
		if err := f.cfg.Writer.Load(ctx, mark, before, page); err != nil || len(page.Rows) == 0 {
			return err
		}
		before = page.Rows[len(page.Rows)-1].RowID
	}
	return nil
}
