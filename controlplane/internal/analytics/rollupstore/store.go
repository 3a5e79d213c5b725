// Package rollupstore owns the stored rollups, in the table tallies. Each link, tag, domain and workspace is a scope
// with rollups of its own, which together hold each of the scope's clicks once.
//
// Three jobs write the rollups. One rolls up the staged clicks, one ages old rollups into coarser ones, and one
// recounts a tag whose links have changed. Reports read the rollups through the functions in read.go.
package rollupstore

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/staging"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
)

// Retention is how long series are kept by the minute and by the hour. Days, totals and breakdowns are kept forever.
type Retention struct{ Minutes, Hours time.Duration }

// Cutoff returns the time before which the rollups of a grain are due to be aged. Months are never aged, so the
// grain must be quarters or days.
func (r Retention) Cutoff(g rollup.Grain, now time.Time) rollup.Minute {
	keptFor := [...]time.Duration{rollup.Quarters: r.Minutes, rollup.Days: r.Hours}
	return rollup.MinuteOf(now.Add(-keptFor[g]))
}

// A Store writes the rollups.
type Store struct {
	db        *db.DB
	owners    *clicks.OwnerCache
	staged    *staging.Store
	retention Retention
	// now decides the age of clicks. Ageing cannot be undone, so the clock ignores brief jumps ahead.
	now func() time.Time
}

// Open returns the rollup store of a database.
func Open(
	ctx context.Context,
	d *db.DB,
	owners *clicks.OwnerCache,
	staged *staging.Store,
	retention Retention,
) (*Store, error) {
	if _, err := d.InsertIgnore(ctx, `INSERT INTO tally_state (id, followed) VALUES (1, 0)`); err != nil {
		return nil, fmt.Errorf("start the statistics: %w", err)
	}
	return &Store{db: d, owners: owners, staged: staged, retention: retention, now: jobs.NewSteadyClock().Now}, nil
}

// Jobs returns the jobs that write the rollups.
func (s *Store) Jobs() []jobs.Job {
	return []jobs.Job{
		{
			Name:  "tally clicks",
			Every: time.Second,
			UpTo:  staging.MaxDelay,
			Wake:  s.staged.Urgent(),
			Do:    jobs.Until(s.rollUpIfDue),
		},
		{Name: "recount tags", Every: 500 * time.Millisecond, Do: jobs.Until(s.recount)},
		{Name: "age tallies", Every: time.Minute, Do: jobs.Until(s.age)},
	}
}

// withLock runs fn in a transaction as the only writer of rollups, because every write is a read-modify-write.
// fn gets the watermark, which is the last change in the change log that has been checked for recounts.
func (s *Store) withLock(ctx context.Context, fn func(ctx context.Context, tx *sql.Tx, watermark int64) error) error {
	return s.db.LongTx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		var watermark int64
		row := tx.QueryRowContext(ctx, `SELECT followed FROM tally_state WHERE id = 1`+s.db.ForUpdate())
		if err := row.Scan(&watermark); err != nil {
			return fmt.Errorf("lock the rollups: %w", err)
		}
		return fn(ctx, tx, watermark)
	})
}
