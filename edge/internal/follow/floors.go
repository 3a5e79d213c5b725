package follow

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/retrylog"
)

// loadFloors tells the resolver, at the start and after each reset, of the
// changes from before its time, which Redis may have forgotten again.
func (f *Follower) loadFloors(ctx context.Context) {
	report := retrylog.New(f.cfg.Log, "reload the floors of recent changes")
	var loadedAt resolve.Mark
	for wait := time.Duration(0); loop.Sleep(ctx, wait); {
		mark := f.cfg.Resolver.Mark()
		wait = eagerly
		if mark.Epoch == "" {
			continue
		}
		wait = pollEvery
		if f.cfg.Resolver.Continues(loadedAt) {
			continue
		}
		err := f.raiseFloors(ctx, mark)
		report.Record(ctx, err)
		if err == nil {
			loadedAt = mark
		}
	}
}

// raiseFloors starts at the log's head and not at the mark: before a restart,
// the edge may have acknowledged more than it had reason to save.
func (f *Follower) raiseFloors(ctx context.Context, mark resolve.Mark) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	var horizon int64
	for before, read := int64(math.MaxInt64), 0; ; {
		page, err := origin.ReadInvalidationsBefore(ctx, f.cfg.DB, before)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			break
		}
		mark.RaiseFloors(page)
		before = page[0].Seq
		read = read + len(page)
		if read >= resolve.FloorsKept {
			horizon = before
			break
		}
	}

	// The head is read last, in case the log was pruned under the loop.
	head, err := origin.ReadHead(ctx, f.cfg.DB)
	if err != nil {
		return err
	}
	if head.Epoch != mark.Epoch {
		return errors.New("the log is of another database")
	}
	mark.TrustCopies(max(horizon, head.Pruned))
	return nil
}
