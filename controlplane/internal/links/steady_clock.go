package links

import "time"

// A steadyClock is for the jobs that remove things for good once they are old. It believes a jump ahead only when a
// second reading confirms it, so a clock that is wrong for less than a job's interval removes nothing.
type steadyClock struct {
	opened time.Time
	// offset is the last reading of the wall clock, less the monotonic time that had passed by then.
	offset time.Time
}

func newSteadyClock() *steadyClock {
	now := time.Now()
	return &steadyClock{opened: now, offset: now.Round(0)}
}

func (c *steadyClock) now() time.Time {
	now := time.Now()
	return c.read(now.Round(0), now.Sub(c.opened))
}

// read returns the earlier of the wall clock and what its last reading makes the time now.
func (c *steadyClock) read(wall time.Time, monotonic time.Duration) time.Time {
	expected := c.offset.Add(monotonic)
	c.offset = wall.Add(-monotonic)
	if expected.Before(wall) {
		return expected
	}
	return wall
}
