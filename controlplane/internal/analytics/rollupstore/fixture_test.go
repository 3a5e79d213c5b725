package rollupstore

import (
	"context"
	"database/sql"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/analyticstest"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/ingest"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/linktotals"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/staging"
)

const day = 24 * time.Hour

var (
	start     = time.Date(2025, 3, 10, 12, 0, 0, 0, time.UTC)
	retention = Retention{Minutes: 2 * day, Hours: 30 * day}

	workspaceScope = clicks.Scope{Workspace: analyticstest.Workspace}
	domainScope    = clicks.Scope{Workspace: analyticstest.Workspace, Domain: analyticstest.Domain}
)

func linkScope(id int64) clicks.Scope {
	return clicks.Scope{Workspace: analyticstest.Workspace, Link: id}
}

func tagScope(tag string) clicks.Scope {
	return clicks.Scope{Workspace: analyticstest.Workspace, Tag: tag}
}

type click = analyticstest.Click

// A fixture is a store on SQLite, with a clock that only the test moves.
type fixture struct {
	analyticstest.DB
	t          *testing.T
	store      *Store
	aggregator *ingest.Aggregator
	now        time.Time
	nextOffset int64
	lastSeq    int64
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	d := analyticstest.NewDB(t)
	owners := clicks.NewOwnerCache()
	staged := staging.New(d.DB)
	store, err := Open(t.Context(), d.DB, owners, staged, retention)
	require.NoError(t, err)
	noHook := func(context.Context, *sql.Tx, linktotals.Totals) error { return nil }
	f := &fixture{DB: d, t: t, store: store, aggregator: ingest.New(d.DB, owners, staged, noHook), now: start}
	store.now = func() time.Time { return f.now }
	return f
}

// run repeats a job's step until it has no more work.
func (f *fixture) run(step func(context.Context) (bool, error)) {
	f.t.Helper()
	for range 100 {
		more, err := step(f.t.Context())
		require.NoError(f.t, err)
		if !more {
			return
		}
	}
	require.FailNow(f.t, "the job never runs out of work")
}

// record counts clicks, and rolls them up.
func (f *fixture) record(described ...click) {
	f.t.Helper()
	batch := analyticstest.Batch("log", f.nextOffset, described...)
	f.nextOffset = batch.To
	require.NoError(f.t, f.aggregator.Count(f.t.Context(), []clicks.Delivery{batch}))
	f.run(f.store.rollUpOldest)
}

// read returns the sum of a scope's stored rollups, and how many rows it has of each grain.
func (f *fixture) read(scope clicks.Scope) (*rollup.Rollup, map[rollup.Grain]int) {
	f.t.Helper()
	sum := rollup.NewInterner().New()
	rows := map[rollup.Grain]int{}
	err := ScanScope(f.t.Context(), f.DB, scope, rollup.Always, func(r Row) error {
		rows[r.Grain]++
		return sum.MergeStored(r.Stored)
	})
	require.NoError(f.t, err)
	return sum, rows
}

func (f *fixture) clicksOf(scope clicks.Scope) int64 {
	f.t.Helper()
	sum, _ := f.read(scope)
	return sum.Series.Total().Clicks
}
