package follow

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/retrylog"
)

// loadWatermarks loads the watermarks of recent changes, at the start and after each reset. The resolver has not
// applied those changes itself, and Redis may still hold, or bring back, the records that they outdated.
func (f *Follower) loadWatermarks(ctx context.Context) {
	retries := retrylog.New(f.cfg.Log, "load the watermarks of recent changes")
	var loadedAt resolve.Mark
	for wait := time.Duration(0); loop.Sleep(ctx, wait); {
		mark := f.cfg.Resolver.Mark()
		wait = startupInterval
		if mark.Epoch == "" {
			continue
		}
		wait = pollEvery
		if f.cfg.Resolver.SameView(loadedAt) {
			continue
		}
		err := f.raiseWatermarks(ctx, mark)
		retries.Record(ctx, err)
		if err == nil {
			loadedAt = mark
		}
	}
}

// raiseWatermarks reads the log backwards from its head. It does not start at the mark, because before a restart
// the edge may have acknowledged changes beyond the position that it saved.
func (f *Follower) raiseWatermarks(ctx context.Context, mark resolve.Mark) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	var horizon int64
	before := int64(math.MaxInt64)
	read := 0
	for {
		page, err := f.cfg.Invalidations.ReadInvalidationsBefore(ctx, before)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			break
		}
		mark.RaiseWatermarks(page)
		before = page[0].Seq
		read += len(page)
		if read >= resolve.WatermarkSlots {
			horizon = before
			break
		}
	}

	// The head is read last, in case the log was pruned during the loop.
	head, _, err := f.cfg.Origin.ReadHead(ctx, f.cfg.ID)
	if err != nil {
		return err
	}
	if head.Epoch != mark.Epoch {
		return errors.New("the log is of another database")
	}
	mark.SetHorizon(max(horizon, head.Pruned))
	return nil
}
