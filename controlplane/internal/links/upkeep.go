package links

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/changes"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/origin"
)

// Jobs returns the work that time brings. Links that have been expired for longer
// than the retention are deleted, unless that is zero.
func (s *Store) Jobs(retention time.Duration) []jobs.Job {
	all := []jobs.Job{
		{Name: "file links by state", Every: time.Second, Do: jobs.Until(s.refile)},
		{Name: "forget idempotency keys", Every: time.Minute, Do: jobs.Until(s.forgetOutcomes)},
	}
	if retention > 0 {
		remove := func(ctx context.Context) (bool, error) { return s.removeExpired(ctx, time.Now().Add(-retention)) }
		all = append(all, jobs.Job{Name: "remove expired links", Every: min(retention, time.Minute), Do: jobs.Until(remove)})
	}
	return all
}

// due returns some of the links in the states whose due_at has passed.
func (s *Store) due(ctx context.Context, states string, by time.Time) ([]int64, error) {
	ids, err := origin.Select(ctx, s.db, origin.One[int64],
		`SELECT id FROM links`+s.db.Using("links_by_due")+` WHERE state IN `+states+` AND due_at BETWEEN 1 AND ? LIMIT ?`, by.UnixMilli(), db.MaxIn)
	if err != nil {
		return nil, fmt.Errorf("find the links that are due: %w", err)
	}
	return ids, nil
}

// refile moves links that have started or expired to their new state in the index
// that lists go by. Edges go by the clock, so this is no change.
func (s *Store) refile(ctx context.Context) (more bool, _ error) {
	const waiting = `('scheduled', 'active', 'used_up')`
	now := time.Now()
	ids, err := s.due(ctx, waiting, now)
	if len(ids) == 0 {
		return false, err
	}
	list, args := db.In(ids)
	return len(ids) == db.MaxIn, s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `UPDATE links`+s.db.ByKey()+` SET due_at = expires_at,
			state = CASE WHEN expires_at BETWEEN 1 AND ? THEN 'expired' WHEN used_up THEN 'used_up' ELSE 'active' END
			WHERE due_at BETWEEN 1 AND ? AND state IN `+waiting+` AND id IN `+list, append([]any{now.UnixMilli(), now.UnixMilli()}, args...)...)
		return err
	})
}

func (s *Store) removeExpired(ctx context.Context, before time.Time) (more bool, _ error) {
	ids, err := s.due(ctx, `('expired')`, before)
	if len(ids) == 0 {
		return false, err
	}
	ops := make([]Op, len(ids))
	for i, id := range ids {
		ops[i] = Op{ID: id, Delete: true, expiredBefore: before}
	}
	actor := accounts.Job("retention")
	return len(ids) == db.MaxIn, s.WriteStep(ctx, actor, ops, func(ctx context.Context, tx *changes.Tx, results []Result) error {
		removed := map[int64]int{}
		for _, r := range results {
			if r.Changed {
				removed[r.Link.Workspace]++
			}
		}
		var entries []audit.Change
		for workspace, n := range removed {
			entries = append(entries, audit.Change{Who: actor.Who, Workspace: workspace, Action: "links.delete", Subject: "links", After: map[string]int{"links": n}})
		}
		return audit.Record(ctx, tx, entries...)
	})
}

func (s *Store) forgetOutcomes(ctx context.Context) (more bool, _ error) {
	names, err := origin.Select(ctx, s.db, origin.One[string],
		`SELECT name FROM idempotent_writes WHERE made_at < ? LIMIT ?`, time.Now().Add(-outcomesKept).UnixMilli(), db.MaxIn)
	if len(names) > 0 {
		list, args := db.In(names)
		_, err = s.db.ExecContext(ctx, `DELETE FROM idempotent_writes WHERE name IN `+list, args...)
	}
	return len(names) == db.MaxIn, err
}
