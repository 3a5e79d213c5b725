package ingest

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/analyticstest"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/linktotals"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/staging"
	"github.com/edgelink/edgelink/internal/wire"
)

const linkID = 1

var clickTime = time.Date(2025, 3, 10, 12, 0, 0, 0, time.UTC)

type fixture struct {
	analyticstest.DB
	*Aggregator
	t *testing.T
	// hookErr is what the totals hook returns, and hooked is the clicks that it has accepted.
	hookErr error
	hooked  int64
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{DB: analyticstest.NewDB(t), t: t}
	f.AddLink(linkID)
	f.restart()
	return f
}

// restart replaces the aggregator with one that has nothing in memory.
func (f *fixture) restart() {
	hook := func(_ context.Context, _ *sql.Tx, added linktotals.Totals) error {
		if f.hookErr == nil {
			f.hooked += added[linkID].Clicks
		}
		return f.hookErr
	}
	f.Aggregator = New(f.DB.DB, clicks.NewOwnerCache(), staging.New(f.DB.DB), hook)
}

// assertCounted checks that the totals, the hook and the staged batches in the database each have so many clicks.
func (f *fixture) assertCounted(want int64) {
	f.t.Helper()
	totals, err := linktotals.Read(f.t.Context(), f.db, []int64{linkID})
	require.NoError(f.t, err)
	assert.Equal(f.t, want, totals[linkID].Clicks, "totals")
	assert.Equal(f.t, want, f.hooked, "hook")
	var staged int64
	for batch, err := range staging.New(f.db).All(f.t.Context(), f.db) {
		require.NoError(f.t, err)
		staged += int64(len(batch.Clicks))
	}
	assert.Equal(f.t, want, staged, "staged")
}

// batchOf returns a batch with a click at each offset in [from, to).
func batchOf(logID string, from, to int) clicks.Delivery {
	click := analyticstest.Click{Link: linkID, Time: clickTime}
	return analyticstest.Batch(logID, int64(from), slices.Repeat([]analyticstest.Click{click}, to-from)...)
}

func TestARedeliveredClickCountsOnce(t *testing.T) {
	for _, c := range []struct {
		name    string
		batches []clicks.Delivery
		want    int64
	}{
		{name: "the same batch", batches: []clicks.Delivery{batchOf("a", 0, 5), batchOf("a", 0, 5)}, want: 5},
		{name: "an overlap", batches: []clicks.Delivery{batchOf("a", 0, 5), batchOf("a", 3, 8)}, want: 8},
		{name: "a part", batches: []clicks.Delivery{batchOf("a", 0, 9), batchOf("a", 3, 5)}, want: 9},
		{name: "around a part", batches: []clicks.Delivery{batchOf("a", 3, 5), batchOf("a", 0, 9)}, want: 9},
		{name: "out of order", batches: []clicks.Delivery{batchOf("a", 5, 9), batchOf("a", 0, 5)}, want: 9},
		{name: "two logs", batches: []clicks.Delivery{batchOf("a", 0, 5), batchOf("b", 0, 5)}, want: 10},
	} {
		t.Run(c.name+", in one commit", func(t *testing.T) {
			f := newFixture(t)
			require.NoError(t, f.Count(t.Context(), c.batches))
			f.assertCounted(c.want)
		})
		t.Run(c.name+", across restarts", func(t *testing.T) {
			f := newFixture(t)
			for _, batch := range c.batches {
				require.NoError(t, f.Count(t.Context(), []clicks.Delivery{batch}))
				f.restart()
			}
			f.assertCounted(c.want)
		})
	}
}

func TestABatchWhoseCommitFailedCountsWhenItIsRedelivered(t *testing.T) {
	f := newFixture(t)
	batches := []clicks.Delivery{batchOf("a", 0, 5)}
	f.hookErr = errors.New("the hook failed")
	require.ErrorIs(t, f.Count(t.Context(), batches), f.hookErr)
	f.assertCounted(0)

	f.hookErr = nil
	require.NoError(t, f.Count(t.Context(), batches))
	f.assertCounted(5)
}

func TestAppendedClicksAreNeverCountedFromTheStream(t *testing.T) {
	f := newFixture(t)
	makeBatch := func(context.Context, *sql.Tx) (*wire.ClickBatch, error) { return batchOf("", 0, 3).ClickBatch, nil }
	_, err := f.Append(t.Context(), "E", makeBatch)
	require.NoError(t, err)
	data, err := f.Append(t.Context(), "E", makeBatch)
	require.NoError(t, err)
	f.assertCounted(6)

	batch, err := wire.DecodeClicks(data)
	require.NoError(t, err)
	restored := newFixture(t)
	require.NoError(t, restored.Count(t.Context(), []clicks.Delivery{{ClickBatch: batch, Data: data}}))
	restored.assertCounted(0)
}
