// Package loop provides the loops of background goroutines: sleeping, ticking and draining a queue in batches.
// Each of them returns when its context is done.
package loop

import (
	"context"
	"runtime"
	"time"
)

// Sleep waits for d or until ctx is done, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// Every calls fn at the end of each period, until ctx is done. It drops the ticks that a slow call has missed.
func Every(ctx context.Context, period time.Duration, fn func(context.Context)) {
	tick := time.Tick(period)
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-tick:
			fn(ctx)
		}
	}
}

// InBatches calls fn with everything that is in the queue, again and again until ctx is done. Items that arrive
// during one call form the next batch, as in a group commit. InBatches must be the queue's only reader.
func InBatches[T any](ctx context.Context, queue <-chan T, fn func(context.Context, []T)) {
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-queue:
			// Go runs a woken receiver before other runnable senders. Yield, so that their items join this batch.
			runtime.Gosched()
			group := append(make([]T, 0, 1+len(queue)), first)
			for range min(len(queue), cap(queue)-1) {
				group = append(group, <-queue)
			}
			fn(ctx, group)
		}
	}
}
