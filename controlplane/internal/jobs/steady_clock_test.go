package jobs

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheSteadyClockBelievesAJumpAheadOnlyAfterAMinute(t *testing.T) {
	const year = 365 * 24 * time.Hour
	c := NewSteadyClock()
	start := c.offset
	for i, reading := range []struct{ wrongBy, want time.Duration }{
		{0, 0}, {year, 0}, {year, 0}, {0, 0}, // The clock is ahead for half a minute.
		{year, 0}, {year, 0}, {year, year}, // It is set forward for good.
		{0, 0}, // A step back counts at once.
	} {
		passed := time.Duration(i+1) * 30 * time.Second
		got := c.read(start.Add(passed+reading.wrongBy), passed)
		assert.Equal(t, reading.want, got.Sub(start.Add(passed)), "reading %d", i)
	}
}
