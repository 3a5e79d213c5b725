package links

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// This file maintains the table link_lookups, which finds links by their URL and by the time of their last write. That
// time is not always a link's UpdatedAt: an import keeps the file's times, and a takedown is no edit.

const lookupsTable = "link_lookups (link_id, workspace_id, url_digest, written_at)"

// lookupsFilled is the last link that the backfill of link_lookups has passed, or backfillDone.
const lookupsFilled jobs.Checkpoint[int64] = "index links by URL and time"

const backfillDone = math.MaxInt64

func lookupRow(l Link, writtenAt time.Time) []any {
	var digest int64
	if !l.Deleted() {
		digest = db.Digest(l.URL)
	}
	return []any{l.ID, l.Workspace, digest, writtenAt.UnixMilli()}
}

// saveLookups stores the rows of the links that a commit has edited or created.
func (s *Store) saveLookups(ctx context.Context, tx *changelog.Tx, edited, created []Link) error {
	var rows [][]any
	for _, l := range slices.Concat(edited, created) {
		rows = append(rows, lookupRow(l, tx.Now))
	}
	return s.db.Upsert(ctx, tx.Tx, lookupsTable, rows, "url_digest = new.url_digest, written_at = new.written_at")
}

// backfillLookups adds the rows of one batch of links. It keeps a row that exists, because a write has stored that row,
// perhaps after the batch was read.
func (s *Store) backfillLookups(ctx context.Context) (more bool, _ error) {
	after, err := lookupsFilled.Read(ctx, s.db)
	if err != nil || after == backfillDone {
		return false, err
	}
	columns := func(l *Link) []any {
		return []any{&l.ID, &l.Workspace, &l.URL, sqlscan.Time(&l.UpdatedAt), &l.deletedSeq}
	}
	query := `SELECT id, workspace_id, url, updated_at, deleted_seq FROM links` + s.db.UsePrimaryKey() +
		` WHERE id > ? AND workspace_id <> 0 ORDER BY id LIMIT ?`
	found, err := sqlscan.Select(ctx, s.db, columns, query, after, MaxBatch)
	if err != nil {
		return false, fmt.Errorf("find the links to index by URL and time: %w", err)
	}
	var rows [][]any
	for _, l := range found {
		rows = append(rows, lookupRow(l, l.UpdatedAt))
		after = l.ID
	}
	if len(found) < MaxBatch {
		after = backfillDone
	}
	err = s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if err := s.db.Upsert(ctx, tx, lookupsTable, rows, "workspace_id = new.workspace_id"); err != nil {
			return err
		}
		return lookupsFilled.SetIn(ctx, s.db, tx, after)
	})
	return after != backfillDone, err
}

// hasAllLookups reports whether every link has its row in link_lookups.
func (s *Store) hasAllLookups(ctx context.Context) (bool, error) {
	after, err := lookupsFilled.Read(ctx, s.db)
	return after == backfillDone, err
}
