package metrics

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAStepBackOfTheClockCounts(t *testing.T) {
	wantByWallTime := map[time.Duration]bool{
		15 * time.Second:         false,
		time.Hour:                false,
		14990 * time.Millisecond: false,
		14 * time.Second:         true,
		-time.Hour:               true,
	}
	for onTheWall, want := range wantByWallTime {
		assert.Equal(t, want, steppedBack(15*time.Second, onTheWall), "%s", onTheWall)
	}
}
