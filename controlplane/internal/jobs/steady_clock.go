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
	// offset is the last trusted reading of the wall clock, less the monotonic time that had passed by then.
	offset time.Time
	// aheadSince is the monotonic time at which the jump was first seen, or zero without one.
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

// A Removal is one step of removing what is from before a time.
type Removal func(_ context.Context, before time.Time) (more bool, _ error)

// OlderThan makes a job's Do, which removes what is older than an age by a [SteadyClock], step by step.
func OlderThan(age time.Duration, remove Removal) func(context.Context) error {
	clock := NewSteadyClock()
	return Until(func(ctx context.Context) (bool, error) { return remove(ctx, clock.Now().Add(-age)) })
}
