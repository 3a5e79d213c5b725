package bloom

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/wire"
)

func TestAFilterIsReplacedBeforeItFillsAndShrunkAfterABurst(t *testing.T) {
	for name, c := range map[string]struct {
		capacity, since int64
		age             time.Duration
		want            int64
	}{
		"has room":              {125_000, 10_000, time.Hour, 0},
		"nearly full":           {125_000, 20_000, time.Hour, 150_000},
		"filled in a burst":     {125_000, 20_000, time.Second, 240_000},
		"roomy during a burst":  {200_000, 0, time.Second, 0},
		"roomy after the burst": {200_000, 0, time.Hour, 125_000},
		"old, and still exact":  {125_000, 0, 48 * time.Hour, 0},
		"old, with changes":     {125_000, 4, 48 * time.Hour, 125_005},
	} {
		s := snapshot{seq: 7, links: 100_000, capacity: c.capacity}
		assert.Equal(
			t,
			c.want,
			s.nextCapacity(origin.Head{Position: wire.Position{Seq: 7 + c.since}}, time.UnixMilli(0).Add(c.age)),
			name,
		)
	}
}

func TestALargeOrFreshSnapshotWaitsForItsTopUp(t *testing.T) {
	now := time.Now()
	lags := func(links, behind int64, age time.Duration) bool {
		return snapshot{
			links:      links,
			generation: now.Add(-age).UnixMicro(),
		}.needsTopUp(
			origin.Head{Position: wire.Position{Seq: behind}},
			now,
		)
	}
	assert.True(t, lags(10_000_000, 100_000, time.Hour))
	assert.False(t, lags(1000, 99_999, time.Hour))
	assert.False(t, lags(10_000_000, 100_000, time.Second))
	assert.False(t, lags(100_000_000, 999_999, time.Hour))
}
