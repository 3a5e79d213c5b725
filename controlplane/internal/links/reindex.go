package links

import (
	"context"
	"database/sql"
	"fmt"
	"math"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// reindexed is the last link whose search words have been brought up to date. The first release left out the
// destinations of rules and splits, and the readable form of international hosts.
const reindexed jobs.Checkpoint[int64] = "index all destinations"

func (s *Store) reindex(ctx context.Context) (more bool, _ error) {
	after, err := reindexed.Read(ctx, s.db)
	if err != nil || after == math.MaxInt64 {
		return false, err
	}
	type row struct {
		id       int64
		outdated bool
	}
	rows, err := sqlscan.Select(ctx, s.db, func(r *row) []any { return []any{&r.id, &r.outdated} },
		`SELECT id, deleted_seq = 0 AND (behaviour <> '' OR INSTR(url, 'xn--') > 0) FROM links
		WHERE id > ? ORDER BY id LIMIT ?`, after, db.MaxIn)
	if err != nil {
		return false, fmt.Errorf("find the links to index again: %w", err)
	}
	if len(rows) == 0 {
		return false, reindexed.Set(ctx, s.db, math.MaxInt64)
	}
	var ids []int64
	for _, r := range rows {
		if r.outdated {
			ids = append(ids, r.id)
		}
	}
	update := func(some []int64) error {
		return s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error { return s.updateWords(ctx, tx, some) })
	}
	keepOldWords := func(int64, error) error { return nil }
	if err := quarantine.Isolate(ids, update, keepOldWords); err != nil {
		return false, fmt.Errorf("index links again: %w", err)
	}
	return true, reindexed.Set(ctx, s.db, rows[len(rows)-1].id)
}

func (s *Store) updateWords(ctx context.Context, tx *sql.Tx, ids []int64) error {
	// The row locks keep an edit from coming between the read and the write.
	_, err := db.SelectIn(ctx, tx, sqlscan.One[int64], `SELECT id FROM links WHERE id IN %s`+s.db.ForUpdate(), ids)
	if err != nil {
		return err
	}
	domains, err := origin.ReadDomains(ctx, tx)
	if err != nil {
		return err
	}
	found, err := s.readByID(ctx, tx, domains, ids)
	if err != nil {
		return err
	}
	var rows [][]any
	for _, l := range found {
		for _, words := range l.words() {
			rows = append(rows, []any{l.Workspace, l.ID, words})
		}
	}
	return s.db.Upsert(ctx, tx, "link_texts (workspace_id, link_id, words)", rows, "words = new.words")
}
