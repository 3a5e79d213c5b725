// Package loop has the ways in which a goroutine waits for its next piece of work. Each ends with its context.
package loop

import (
	"context"
	"runtime"
	"time"
)

// Sleep reports whether ctx is still alive after the wait.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// Every calls fn once in each period, and leaves out the calls that a slow one has overrun.
func Every(ctx context.Context, period time.Duration, fn func(context.Context)) {
	for tick := time.Tick(period); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-tick:
			fn(ctx)
		}
	}
}

// InBatches hands fn all that is in a queue, so what arrives during one call shares the next.
// It must be the queue's only reader.
func InBatches[T any](ctx context.Context, queue <-chan T, fn func(context.Context, []T)) {
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-queue:
			runtime.Gosched() // a receiver runs before the other senders that are ready, and would find none of them
			group := append(make([]T, 0, 1+len(queue)), first)
			for range min(len(queue), cap(queue)-1) {
				group = append(group, <-queue)
			}
			fn(ctx, group)
		}
	}
}
