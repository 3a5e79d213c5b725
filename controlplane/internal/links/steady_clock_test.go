package links

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheSteadyClockBelievesAJumpAheadOnlyTheSecondTime(t *testing.T) {
	const year = 365 * 24 * time.Hour
	c := newSteadyClock()
	start := c.offset
	for i, reading := range []struct{ wrongBy, want time.Duration }{
		{0, 0}, {year, 0}, {0, 0}, // The clock is ahead for a moment.
		{year, 0}, {year, year}, // It is set forward for good.
		{0, 0}, // A step back counts at once.
	} {
		passed := time.Duration(i+1) * time.Minute
		got := c.read(start.Add(passed+reading.wrongBy), passed)
		assert.Equal(t, reading.want, got.Sub(start.Add(passed)), "reading %d", i)
	}
}
