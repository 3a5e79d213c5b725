package rollup

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/wire"
)

func add(t *Rollup, at Minute, visitor uint64, label wire.Dimension, value string) {
	c := wire.Click{Visitor: visitor}
	c.Dimensions[label] = 1
	t.Add(
		t.interner.Prepare(&wire.ClickBatch{Links: make([]wire.ClickedLink, 1), Strings: []string{"", value}}),
		&c,
		at,
	)
}

func absorb(t *testing.T, into, from *Rollup) {
	stored, err := from.Encode()
	require.NoError(t, err)
	require.NoError(t, into.MergeStored(stored))
}

func sum(shares []Share) (n int64) {
	for _, s := range shares {
		n += s.Count
	}
	return n
}

func TestVisitorsAreWithinTwoPercentHoweverTheyAreMerged(t *testing.T) {
	for _, people := range []int{1, 40, 3000, 15_000, 40_000, 90_000, 400_000} {
		all := NewInterner().New()
		for part := range 3 { // Each person is in two of the parts.
			day := NewInterner().New()
			hashes := rand.NewPCG(uint64(people), 1)
			for i := range people {
				if visitor := hashes.Uint64(); i%3 != part {
					day.visitors.InsertHash(visitor)
				}
			}
			day.Series.Add(0, Count{Clicks: int64(people)})
			absorb(t, all, day)
		}
		assert.InEpsilon(t, people, all.Visitors(), 0.02)
	}
}

func TestAFloodOfValuesFoldsIntoOther(t *testing.T) {
	stored := NewInterner().New()
	for round := range 20 {
		next := stored.interner.New()
		for i := range 1000 {
			add(next, 0, 1, wire.Referrer, fmt.Sprint("spam-", round, "-", i))
			add(next, 0, 1, wire.Referrer, "example.org")
		}
		next.Merge(stored)
		stored = NewInterner().New()
		absorb(t, stored, next)
	}
	shares := stored.Shares(Referrer, 10_000)
	assert.Len(t, shares, MaxValues+1)
	assert.Equal(t, Share{Value: "example.org", Count: 20_000}, shares[0])
	assert.Equal(t, Other, shares[MaxValues].Value)
	assert.Equal(t, int64(40_000), sum(shares))
	assert.Equal(t, []Share{shares[0], {Value: Other, Count: 20_000}}, stored.Shares(Referrer, 1))
}

func TestASteadyNewcomerGetsIntoAFullBreakdown(t *testing.T) {
	stored := NewInterner().New()
	for i := range 3 * MaxValues {
		add(stored, 0, 1, wire.Channel, fmt.Sprint("early-", i%MaxValues))
	}
	for range 40 {
		add(stored, 0, 1, wire.Channel, "late")
		next := NewInterner().New()
		absorb(t, next, stored)
		stored = next
	}
	leader := stored.Shares(Channel, 1)[0]
	assert.Equal(t, "late", leader.Value)
	assert.InDelta(t, 38, leader.Count, 2)
	assert.Equal(t, int64(3*MaxValues+40), sum(stored.Shares(Channel, 1000)))

	add(stored, 0, 1, wire.App, "none")
	assert.Len(t, stored.Shares(App, 10), 1, "a value that reads like no value is one row with it")
}

func TestBreakdownsAddUpWhereverARollupIsCut(t *testing.T) {
	for cut := range Minute(62) {
		random := rand.New(rand.NewPCG(1, 1))
		rollup := NewInterner().New()
		for range 300 {
			add(
				rollup,
				1+Minute(random.IntN(60)),
				random.Uint64(),
				[]wire.Dimension{wire.Country, wire.Bot}[random.IntN(2)],
				fmt.Sprint(random.IntN(30)),
			)
		}
		want := rollup.Series.Within(Span{0, cut})
		assert.Equal(t, cut > 1 && cut < 61, rollup.Clip(Span{0, cut}))
		require.Equal(t, want, rollup.Series.Total())
		require.Equal(t, want, Count{sum(rollup.Shares(Country, 5)), sum(rollup.Shares(BotKind, 5))})
		require.LessOrEqual(t, rollup.Visitors(), want.Clicks)
	}
}

func TestIntervalsFollowTheClocksOfTheirZone(t *testing.T) {
	for _, c := range []struct {
		zone     string
		interval Interval
		at, from string
		length   time.Duration
	}{
		{"Asia/Kolkata", ByHour, "2025-03-10T18:20:00Z", "2025-03-10T23:00:00+05:30", time.Hour},
		{"Asia/Kathmandu", ByDay, "2025-03-10T18:20:00Z", "2025-03-11T00:00:00+05:45", 24 * time.Hour},
		{"Europe/Berlin", ByDay, "2025-10-26T22:30:00Z", "2025-10-26T00:00:00+02:00", 25 * time.Hour},
		{"Europe/Berlin", ByHour, "2025-10-26T00:30:00Z", "2025-10-26T02:00:00+02:00", time.Hour},
		{"Europe/Berlin", ByHour, "2025-10-26T01:30:00Z", "2025-10-26T02:00:00+01:00", time.Hour},
		{"Europe/Berlin", ByMonth, "2025-03-30T12:00:00Z", "2025-03-01T00:00:00+01:00", (31*24 - 1) * time.Hour},
		{"America/Santiago", ByDay, "2025-09-07T12:00:00Z", "2025-09-07T01:00:00-03:00", 23 * time.Hour},
		{"America/Havana", ByDay, "2025-11-02T12:00:00Z", "2025-11-02T00:00:00-04:00", 25 * time.Hour},
		{"Australia/Lord_Howe", ByHour, "2025-10-04T15:40:00Z", "2025-10-05T01:00:00+10:30", 90 * time.Minute},
	} {
		zone, err := time.LoadLocation(c.zone)
		require.NoError(t, err)
		at, err := time.Parse(time.RFC3339, c.at)
		require.NoError(t, err)
		span := c.interval.Around(MinuteOf(at), zone)
		assert.Equal(t, c.from, span.From.In(zone).Format(time.RFC3339), c)
		assert.Equal(t, c.length, time.Duration(span.To-span.From)*time.Minute, c)

		// A year of them has no gap and no overlap.
		for end := span.To + 366*24*60; span.To < end; {
			next := c.interval.Around(span.To, zone)
			if next.From != span.To || c.interval.Around(next.To-1, zone) != next {
				t.Fatalf("%v: %v is followed by %v", c, span, next)
			}
			span = next
		}
	}
}
