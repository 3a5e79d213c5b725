// Package stats counts clicks, and answers questions about them.
//
// A click takes two steps. The aggregator, within a second or two, adds it to its
// link's total and parks its batch in the database. A job then sums the parked
// clicks into tallies, which cost more to write and are worth writing less often.
// A report reads the tallies and the parked clicks together.
package stats

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/links"
)

// Retention is how long series are kept by the minute and by the hour. Days,
// totals and breakdowns are kept for good.
type Retention struct{ Minutes, Hours time.Duration }

// horizon returns the time before which tallies of a grain are due for the next.
func (r Retention) horizon(g rollup.Grain, now time.Time) rollup.Minute {
	return rollup.MinuteOf(now.Add(-[...]time.Duration{rollup.Quarters: r.Minutes, rollup.Days: r.Hours}[g]))
}

// maxReports is how many are made at once. The other connections to the database
// stay free for writes.
const maxReports = 4

// Reporter keeps the statistics.
type Reporter struct {
	clock     *jobs.SteadyClock
	db        *db.DB
	links     *links.Store
	catalog   *clicks.OwnerCache
	parking   parking
	retention Retention
	counted   Counted
	// crowded calls for the parked clicks to be tallied now.
	crowded   jobs.Waker
	reporting chan struct{}
}

// Counted is told what the aggregator has added to the totals, in its transaction.
type Counted func(context.Context, *sql.Tx, Totals) error

// Open returns the statistics of a database.
func Open(
	ctx context.Context,
	d *db.DB,
	l *links.Store,
	catalog *clicks.OwnerCache,
	retention Retention,
	counted Counted,
) (*Reporter, error) {
	if _, err := d.InsertIgnore(ctx, `INSERT INTO tally_state (id, followed) VALUES (1, 0)`); err != nil {
		return nil, fmt.Errorf("start the statistics: %w", err)
	}
	return &Reporter{
		db: d, links: l, catalog: catalog, parking: newParking(), retention: retention, counted: counted,
		crowded: jobs.NewWaker(), reporting: make(chan struct{}, maxReports), clock: jobs.NewSteadyClock(),
	}, nil
}

// Jobs returns the work that keeps the tallies.
func (s *Reporter) Jobs() []jobs.Job {
	return []jobs.Job{
		{Name: "tally clicks", Every: time.Second, UpTo: tallyUpTo, Wake: s.crowded, Do: jobs.Until(s.tallyParked)},
		{Name: "recount tags", Every: 500 * time.Millisecond, Do: jobs.Until(s.recount)},
		{Name: "age tallies", Every: time.Minute, Do: jobs.Until(s.age)},
	}
}

// locked runs fn as the only writer of tallies, which are read, changed and
// written back. It gets the point of the change log that they have followed to.
func (s *Reporter) locked(ctx context.Context, fn func(ctx context.Context, tx *sql.Tx, followed int64) error) error {
	return s.db.LongTx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		var followed int64
		if err := tx.QueryRowContext(ctx, `SELECT followed FROM tally_state WHERE id = 1`+s.db.ForUpdate()).
			Scan(&followed); err != nil {
			return fmt.Errorf("lock the tallies: %w", err)
		}
		return fn(ctx, tx, followed)
	})
}
