package links

import (
	"context"
	"fmt"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/erasure/redact"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// DeleteAll deletes the live links of a workspace, a part in each commit.
func (s *Store) DeleteAll(ctx context.Context, actor accounts.Actor, workspace int64) error {
	query := `SELECT id FROM links` + s.db.UseIndex(
		"links_by_age",
	) + ` WHERE workspace_id = ? AND deleted_seq = 0 LIMIT ?`
	return redact.Repeat(ctx, func(ctx context.Context) (more bool, _ error) {
		ids, err := sqlscan.Select(ctx, s.db, sqlscan.One[int64], query, workspace, MaxBatch)
		if err != nil || len(ids) == 0 {
			return false, err
		}
		ops := make([]Op, len(ids))
		for i, id := range ids {
			ops[i] = Op{ID: id, Delete: true}
		}
		return true, s.WriteStep(ctx, actor, ops, func(_ context.Context, _ *changelog.Tx, results []Result) error {
			for _, r := range results {
				if r.Err != nil {
					return r.Err
				}
			}
			return nil
		})
	})
}

// EachDeleted calls fn with the ids of a workspace's deleted links, at most [db.MaxIn] at a time.
func (s *Store) EachDeleted(ctx context.Context, workspace int64, fn func(context.Context, []int64) error) error {
	query := `SELECT id FROM links` + s.db.UseIndex("links_by_state") +
		` WHERE workspace_id = ? AND state = 'deleted' AND id > ? ORDER BY id LIMIT ?`
	var after int64
	return redact.Repeat(ctx, func(ctx context.Context) (more bool, _ error) {
		ids, err := sqlscan.Select(ctx, s.db, sqlscan.One[int64], query, workspace, after, db.MaxIn)
		if err != nil || len(ids) == 0 {
			return false, err
		}
		after = ids[len(ids)-1]
		return len(ids) == db.MaxIn, fn(ctx, ids)
	})
}

// Purge erases deleted links of an erased workspace. Unlike [Store.Erase], it also removes their tags and counts.
func (s *Store) Purge(ctx context.Context, ids []int64) error {
	list, args := db.In(ids)
	return s.changes.WithLock(ctx, func(ctx context.Context, tx *changelog.Tx) error {
		for _, table := range []string{"link_tags", "allowances", "started_links"} {
			if _, err := tx.ExecContext(ctx, `DELETE FROM `+table+` WHERE link_id IN `+list, args...); err != nil {
				return fmt.Errorf("delete from %s: %w", table, err)
			}
		}
		return wipe(ctx, tx, ids)
	})
}

// EraseWorkspaceResponses deletes the stored responses that have both an error message and a link of a workspace.
func EraseWorkspaceResponses(ctx context.Context, ed *redact.Editor, workspace int64) error {
	names, err := responsesWithProblems(ctx, ed.DB, workspace)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(names, db.MaxIn) {
		list, args := db.In(some)
		if err := ed.Delete(ctx, "idempotent_writes", `name IN `+list, args...); err != nil {
			return err
		}
	}
	return nil
}
