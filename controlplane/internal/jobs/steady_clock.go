package jobs

import (
	"context"
	"sync"
	"time"
)

const (
	// trustJumpAfter is how long the wall clock must stay ahead before it is believed.
	trustJumpAfter = time.Minute
	// maxDrift is how far the wall clock may gain between two readings without counting as a jump.
	maxDrift = time.Second
)

// A SteadyClock is for the work that removes or coarsens old data for good. It believes a jump ahead only when
// that has lasted a minute, so a clock that is wrong for a moment destroys nothing.
type SteadyClock struct {
	opened time.Time

	mu sync.Mutex
	// offset is the last trusted reading of the wall clock, minus the monotonic time that had passed by then.
	offset time.Time
	// aheadSince is the monotonic time at which a forward jump was first seen, or zero if there is no jump.
	aheadSince time.Duration
}

// NewSteadyClock returns a clock that trusts the present time.
func NewSteadyClock() *SteadyClock {
	now := time.Now()
	return &SteadyClock{opened: now, offset: now.Round(0)}
}

// Now returns the wall clock's time, without any jump ahead that is not yet believed.
func (c *SteadyClock) Now() time.Time {
	now := time.Now()
	return c.read(now.Round(0), now.Sub(c.opened))
}

func (c *SteadyClock) read(wall time.Time, monotonic time.Duration) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	expected := c.offset.Add(monotonic)
	if wall.Sub(expected) > maxDrift {
		if c.aheadSince == 0 {
			c.aheadSince = monotonic
		}
		if monotonic-c.aheadSince < trustJumpAfter {
			return expected
		}
	}
	c.offset = wall.Add(-monotonic)
	c.aheadSince = 0
	return wall
}

// A Removal deletes one batch of the data that is older than a time, and reports whether more remains.
type Removal func(_ context.Context, before time.Time) (more bool, _ error)

// OlderThan returns a job's Do that removes data older than an age, batch by batch. The age is measured by a
// [SteadyClock].
func OlderThan(age time.Duration, remove Removal) func(context.Context) error {
	clock := NewSteadyClock()
	return Until(func(ctx context.Context) (bool, error) { return remove(ctx, clock.Now().Add(-age)) })
}
