package clicklimit

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// shippingGrace is how long edges get to ship the clicks in their spools before a replay can end.
const shippingGrace = 2 * time.Second

var errReplaying = errors.New("the database has gone back in time, and the clicks since then are still being counted")

// A replay recounts the clicks that a database has lost by going back in time, as after a restore. The database has
// also lost that they were spent, so they are spent again as they are counted.
type replay struct {
	// Began is in Unix milliseconds, and zero if the database has never gone back.
	Began int64 `json:"began"`
	// Running is true until the aggregator has caught up with the stream. No click is granted meanwhile.
	Running bool `json:"running"`
}

const lastReplay jobs.Checkpoint[replay] = "replay limited clicks"

// BeginReplay starts a replay. Call it in the transaction that begins a new epoch on a database that has lost commits.
func BeginReplay(ctx context.Context, d *db.DB, tx *sql.Tx) error {
	return lastReplay.SetIn(ctx, d, tx, replay{Began: time.Now().UnixMilli(), Running: true})
}

// SpendReplayed spends those of the clicks that were granted before the database went back in time.
// The transaction must have just added the batches to their links' totals.
func SpendReplayed(ctx context.Context, d *db.DB, tx *sql.Tx, batches []*wire.ClickBatch) error {
	r, err := lastReplay.Read(ctx, tx)
	if err != nil || r.Began == 0 {
		return err
	}
	replayed := map[int64]int64{}
	for _, b := range batches {
		for i := range b.Clicks {
			if c := &b.Clicks[i]; r.Running || c.Time <= r.Began {
				replayed[b.Links[c.Link].ID]++
			}
		}
	}
	type limited struct{ id, total int64 }
	found, err := db.SelectIn(ctx, tx, func(l *limited) []any { return []any{&l.id, &l.total} },
		`SELECT l.id, t.clicks + t.bots FROM links l JOIN link_totals t ON t.link_id = l.id
		WHERE l.id IN %s AND l.max_clicks > 0`, slices.Collect(maps.Keys(replayed)))
	if err != nil {
		return fmt.Errorf("find the limited links: %w", err)
	}
	totals := map[int64]int64{}
	for _, l := range found {
		totals[l.id] = l.total
	}
	balances, err := lockBalances(ctx, d, tx, slices.Collect(maps.Keys(totals)))
	if err != nil {
		return err
	}
	for i := range balances {
		b := &balances[i]
		// Redirects past the limit went to the fallback, and spent nothing.
		spent := min(b.spent+replayed[b.link], b.limit)
		if r.Running {
			// A click that was spent before the backup and counted after it must not be spent twice. The total
			// is a bound only while nothing is granted, because it lacks the clicks that are not counted yet.
			spent = min(spent, totals[b.link])
		}
		b.spent = max(b.spent, spent)
	}
	return storeBalances(ctx, d, tx, balances)
}

// ReplayJob returns the job that ends a replay once the aggregator has counted all that the stream holds.
func (s *Server) ReplayJob(stream *clicks.Stream) jobs.Job {
	return jobs.Job{Name: "replay limited clicks", Every: 500 * time.Millisecond, Do: func(ctx context.Context) error {
		r, err := lastReplay.Read(ctx, s.db)
		if err != nil || !r.Running || !loop.Sleep(ctx, shippingGrace) {
			return err
		}
		if err := stream.AwaitCounted(ctx); err != nil {
			return err
		}
		// A replay that has begun meanwhile goes on.
		if err := lastReplay.Swap(ctx, s.db, r, replay{Began: r.Began}); err != nil {
			return err
		}
		return s.markAllUsedUp(ctx)
	}}
}

// markAllUsedUp marks the links that a replay has used up. If it fails, each link is marked at its next visit.
func (s *Server) markAllUsedUp(ctx context.Context) error {
	ids, err := sqlscan.Select(
		ctx,
		s.db,
		sqlscan.One[int64],
		`SELECT l.id FROM allowances a`+s.db.OrderedJoin()+`links l
		ON l.id = a.link_id WHERE l.max_clicks BETWEEN 1 AND a.spent AND NOT l.used_up AND l.deleted_seq = 0`,
	)
	if err != nil {
		return fmt.Errorf("find the links that are used up: %w", err)
	}
	for some := range slices.Chunk(ids, links.MaxBatch) {
		if err := s.markUsedUp(ctx, some); err != nil {
			return err
		}
	}
	return nil
}
