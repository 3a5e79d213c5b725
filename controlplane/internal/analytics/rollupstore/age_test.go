package rollupstore

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/analyticstest"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
)

func march(dayOfMonth, hour, minute int) time.Time {
	return time.Date(2025, 3, dayOfMonth, hour, minute, 0, 0, time.UTC)
}

func TestAgeingCoarsensTheSeriesAndNeitherLosesNorDoublesAClick(t *testing.T) {
	f := newFixture(t)
	f.AddLink(1, "sms")
	f.record(
		click{Link: 1, Time: march(9, 23, 59), Visitor: 1, Country: "CN"},
		click{Link: 1, Time: march(10, 0, 0), Visitor: 1, Country: "CN"},
		click{Link: 1, Time: march(10, 0, 14), Visitor: 2, Country: "DE"},
		click{Link: 1, Time: march(10, 0, 15), Visitor: 3, Country: "CN"},
		click{Link: 1, Time: march(10, 0, 16), Bot: "crawler"},
	)
	at := func(dayOfMonth, hour, minute int) rollup.Minute {
		return rollup.MinuteOf(march(dayOfMonth, hour, minute))
	}
	byMinute := rollup.Series{
		at(9, 23, 59): {Clicks: 1},
		at(10, 0, 0):  {Clicks: 1},
		at(10, 0, 14): {Clicks: 1},
		at(10, 0, 15): {Clicks: 1},
		at(10, 0, 16): {Bots: 1},
	}
	for _, stage := range []struct {
		name   string
		now    time.Time
		rows   map[rollup.Grain]int
		series rollup.Series
	}{
		{
			name:   "a minute before the first quarter is due",
			now:    march(11, 23, 59),
			rows:   map[rollup.Grain]int{rollup.Quarters: 3},
			series: byMinute,
		},
		{
			name: "two quarters are due",
			now:  march(12, 0, 15),
			rows: map[rollup.Grain]int{rollup.Quarters: 1, rollup.Days: 2},
			series: rollup.Series{
				at(9, 23, 45): {Clicks: 1},
				at(10, 0, 0):  {Clicks: 2},
				at(10, 0, 15): {Clicks: 1},
				at(10, 0, 16): {Bots: 1},
			},
		},
		{
			name: "the last quarter joins its stored day",
			now:  march(13, 0, 0),
			rows: map[rollup.Grain]int{rollup.Days: 2},
			series: rollup.Series{
				at(9, 23, 45): {Clicks: 1},
				at(10, 0, 0):  {Clicks: 2},
				at(10, 0, 15): {Clicks: 1, Bots: 1},
			},
		},
		{
			name: "the first day is due",
			now:  march(10, 0, 0).Add(retention.Hours),
			rows: map[rollup.Grain]int{rollup.Days: 1, rollup.Months: 1},
			series: rollup.Series{
				at(9, 12, 0):  {Clicks: 1},
				at(10, 0, 0):  {Clicks: 2},
				at(10, 0, 15): {Clicks: 1, Bots: 1},
			},
		},
		{
			name:   "years later",
			now:    start.AddDate(5, 0, 0),
			rows:   map[rollup.Grain]int{rollup.Months: 1},
			series: rollup.Series{at(9, 12, 0): {Clicks: 1}, at(10, 12, 0): {Clicks: 3, Bots: 1}},
		},
	} {
		f.now = stage.now
		f.run(f.store.age)
		for _, scope := range []clicks.Scope{linkScope(1), tagScope("sms"), domainScope, workspaceScope} {
			where := fmt.Sprintf("%s, in %+v", stage.name, scope)
			sum, rows := f.read(scope)
			assert.Equal(t, stage.rows, rows, where)
			assert.Equal(t, stage.series, sum.Series, where)
			assert.Equal(t, int64(3), sum.Visitors(), where)
			countries := []rollup.Share{{Value: "CN", Count: 3}, {Value: "DE", Count: 1}}
			assert.Equal(t, countries, sum.Shares(rollup.Country, 10), where)
			assert.Equal(t, []rollup.Share{{Value: "crawler", Count: 1}}, sum.Shares(rollup.BotKind, 10), where)
		}
	}
}

func TestALateClickJoinsTheRollupThatItsTimeHasAgedInto(t *testing.T) {
	for grain, age := range map[rollup.Grain]time.Duration{rollup.Days: 5 * day, rollup.Months: 90 * day} {
		f := newFixture(t)
		f.AddLink(1)
		f.record(click{Link: 1, Time: start})
		f.now = start.Add(age)
		f.run(f.store.age)

		f.record(click{Link: 1, Time: start.Add(time.Minute)})
		sum, rows := f.read(linkScope(1))
		assert.Equal(t, map[rollup.Grain]int{grain: 1}, rows)
		assert.Equal(t, rollup.Series{rollup.MinuteOf(start): {Clicks: 2}}, sum.Series)
	}
}

func TestClicksAgeIntoTheDaysOfTheirWorkspacesTimeZone(t *testing.T) {
	f := newFixture(t)
	f.MustExec(`UPDATE workspaces SET time_zone = 'Asia/Shanghai'`)
	f.AddLink(1)
	// Midnight in Shanghai is 16:00 UTC, and noon is 04:00 UTC.
	f.record(click{Link: 1, Time: march(9, 15, 59)}, click{Link: 1, Time: march(9, 16, 0)})
	f.now = start.AddDate(1, 0, 0)
	f.run(f.store.age)

	sum, _ := f.read(linkScope(1))
	want := rollup.Series{rollup.MinuteOf(march(9, 4, 0)): {Clicks: 1}, rollup.MinuteOf(march(10, 4, 0)): {Clicks: 1}}
	assert.Equal(t, want, sum.Series)
}

func TestAgeingInManyStepsKeepsTheCountAfterEachStep(t *testing.T) {
	f := newFixture(t)
	f.AddLink(1)
	// Each click is in a quarter of its own, which has a row for the link, the domain and the workspace.
	described := make([]click, db.MaxIn/2)
	for i := range described {
		described[i] = click{Link: 1, Time: start.Add(time.Duration(i) * 15 * time.Minute)}
	}
	f.record(described...)

	f.now = start.AddDate(1, 0, 0)
	steps := 0
	f.run(func(ctx context.Context) (bool, error) {
		steps++
		more, err := f.store.age(ctx)
		for _, scope := range []clicks.Scope{linkScope(1), domainScope, workspaceScope} {
			assert.Equal(t, int64(len(described)), f.clicksOf(scope))
		}
		return more, err
	})
	assert.Equal(t, 4, steps, "two chunks of quarters, one of days, and a step that finds nothing")
	_, rows := f.read(workspaceScope)
	assert.Equal(t, map[rollup.Grain]int{rollup.Months: 1}, rows)
}

func TestABatchThatAnotherControlPlaneHasRolledUpIsNotAddedAgain(t *testing.T) {
	f := newFixture(t)
	f.AddLink(1)
	batch := analyticstest.Batch("log", 0, click{Link: 1, Time: start})
	require.NoError(t, f.aggregator.Count(t.Context(), []clicks.Delivery{batch}))
	staged, _, err := f.store.staged.Oldest(t.Context(), maxClicksPerPass, maxLinksPerPass)
	require.NoError(t, err)

	require.NoError(t, f.store.rollUp(t.Context(), staged))
	require.Error(t, f.store.rollUp(t.Context(), staged))
	assert.Equal(t, int64(1), f.clicksOf(linkScope(1)))
}
