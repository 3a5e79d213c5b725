package links

import (
	"context"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// Jobs returns the package's background jobs. Links that have been expired for longer than the retention are deleted,
// unless the retention is zero.
func (s *Store) Jobs(retention time.Duration) []jobs.Job {
	all := []jobs.Job{
		{Name: "file links by state", Every: time.Second, Do: jobs.Until(s.updateStates)},
		{Name: "index all destinations", Every: time.Hour, Do: jobs.Until(s.reindex)},
		{Name: "index links by URL and time", Every: time.Hour, Do: jobs.Until(s.backfillLookups)},
		{
			Name:  "forget idempotency keys",
			Every: time.Minute,
			Do:    jobs.OlderThan(idempotencyRetention, s.deleteOldResponses),
		},
	}
	if retention > 0 {
		remove := jobs.OlderThan(retention, s.removeExpired)
		all = append(all, jobs.Job{Name: "remove expired links", Every: min(retention, time.Minute), Do: remove})
	}
	return all
}

func (s *Store) removeExpired(ctx context.Context, before time.Time) (more bool, _ error) {
	ids, err := sqlscan.Select(ctx, s.db, sqlscan.One[int64], `SELECT id FROM links`+s.db.UseIndex("links_by_due")+
		` WHERE state = 'expired' AND due_at BETWEEN 1 AND ? LIMIT ?`, before.UnixMilli(), db.MaxIn)
	if len(ids) == 0 {
		return false, err
	}
	remove := func(some []int64) error { return s.deleteExpired(ctx, some, before) }
	keep := func(id int64, cause error) error { return s.quarantineLink(ctx, id, cause) }
	return len(ids) == db.MaxIn, quarantine.Isolate(ids, remove, keep)
}

func (s *Store) deleteExpired(ctx context.Context, ids []int64, before time.Time) error {
	ops := make([]Op, len(ids))
	for i, id := range ids {
		ops[i] = Op{ID: id, Delete: true, expiredBefore: before}
	}
	actor := accounts.SystemActor("retention")
	return s.WriteStep(ctx, actor, ops, func(ctx context.Context, tx *changelog.Tx, results []Result) error {
		removed := map[int64]int{}
		for _, r := range results {
			if r.Changed {
				removed[r.Link.Workspace]++
			}
		}
		var entries []audit.Change
		for workspace, n := range removed {
			entries = append(
				entries,
				audit.Change{
					Who:       actor.Who,
					Workspace: workspace,
					Action:    "links.delete",
					Subject:   "links",
					After:     map[string]int{"links": n},
				},
			)
		}
		return audit.Record(ctx, tx, entries...)
	})
}

func (s *Store) deleteOldResponses(ctx context.Context, before time.Time) (more bool, _ error) {
	names, err := sqlscan.Select(ctx, s.db, sqlscan.One[string],
		`SELECT name FROM idempotent_writes WHERE made_at < ? LIMIT ?`, before.UnixMilli(), db.MaxIn)
	if len(names) > 0 {
		list, args := db.In(names)
		_, err = s.db.ExecContext(ctx, `DELETE FROM idempotent_writes WHERE name IN `+list, args...)
	}
	return len(names) == db.MaxIn, err
}
