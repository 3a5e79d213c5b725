// Package stats answers users' queries about clicks: reports, top links, rising links and trends.
//
// A click reaches a report in two steps. Within a second or two, package ingest adds it to its link's total and
// stages its batch. Later, package rollupstore moves it from staging into rollups. A query reads the rollups and the
// staged clicks in one snapshot, so it sees each click once, whichever step the click has reached.
package stats

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollupstore"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/staging"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/packed"
)

// maxConcurrentQueries leaves the other connections to the database free for writes.
const maxConcurrentQueries = 4

// A Reporter answers queries.
type Reporter struct {
	db        *db.DB
	links     *links.Store
	owners    *clicks.OwnerCache
	staged    *staging.Store
	retention rollupstore.Retention
	// running is a semaphore with an element for each query that is being answered.
	running chan struct{}
}

// New returns a reporter.
func New(
	d *db.DB,
	linkStore *links.Store,
	owners *clicks.OwnerCache,
	staged *staging.Store,
	retention rollupstore.Retention,
) *Reporter {
	return &Reporter{
		db:        d,
		links:     linkStore,
		owners:    owners,
		staged:    staged,
		retention: retention,
		running:   make(chan struct{}, maxConcurrentQueries),
	}
}

// withSnapshot authorises and resolves a query, and calls fn with a snapshot of the query's clicks.
func (s *Reporter) withSnapshot(
	ctx context.Context,
	actor accounts.Actor,
	q Query,
	fn func(context.Context, *snapshot) error,
) error {
	select {
	case s.running <- struct{}{}:
		defer func() { <-s.running }()
	case <-ctx.Done():
		return fmt.Errorf("wait for other reports: %w", ctx.Err())
	}
	// The subject is resolved on the primary, because it may be too new for a replica.
	scope, err := q.Resolve(ctx, s.db, actor)
	if err != nil {
		return err
	}
	var zone *time.Location
	if q.TimeZone != "" {
		zone, err = link.ParseZone(q.TimeZone)
	} else {
		zone, err = accounts.Zone(ctx, s.db, scope.Workspace)
	}
	if err != nil {
		return err
	}
	window, err := q.window(time.Now(), zone, s.retention)
	if err != nil {
		return err
	}
	var snap *snapshot
	err = s.db.Recent(ctx, func(ctx context.Context, tx *sql.Tx) error {
		snap = &snapshot{
			Reporter:     s,
			tx:           tx,
			interner:     rollup.NewInterner(),
			scope:        scope,
			window:       window,
			stagedSeries: map[int64]rollup.Series{},
		}
		return fn(ctx, snap)
	})
	if errors.Is(err, packed.ErrNewer) {
		return clicks.ErrUpgradeNeeded
	}
	if err == nil && len(snap.damaged) > 0 {
		// The damaged rollups are quarantined here, because no job may ever read them. If this fails, the next
		// report tries again.
		_ = s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error { return snap.damaged.Quarantine(ctx, s.db, tx) })
	}
	return err
}
