package rollupstore

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const (
	// recountChunk is how many links a recount reads at a time.
	recountChunk = 50
	// recountCommitAfter is how long recounts work before they commit, and so release the lock.
	recountCommitAfter = 500 * time.Millisecond
)

var badRecounts = quarantine.Queue{Name: "recounts", MaxWait: 5 * time.Minute}

// A recount rebuilds a tag's rollups after a link with clicks has gained or lost the tag. They cannot be corrected in
// place, because visitors cannot be subtracted from a sketch. The recount adds the rollups of the tag's links to a
// draft, in the order of the links' ids, and then replaces the tag's rollups with the draft.
type recount struct {
	clicks.Scope
	// lastLinkID is the last link that the draft has. New clicks of the links up to it are added to the draft too.
	lastLinkID int64
	// repeat is true if the tag's links have changed since the recount began.
	repeat bool
}

func readRecounts(ctx context.Context, q sqlscan.Querier) (map[scopeKey]recount, error) {
	fields := func(r *recount) []any { return []any{&r.Workspace, &r.Tag, &r.lastLinkID, &r.repeat} }
	all, err := sqlscan.Select(ctx, q, fields, `SELECT workspace_id, tag, done_to, again FROM recounts`)
	if err != nil {
		return nil, fmt.Errorf("read the recounts: %w", err)
	}
	recounts := map[scopeKey]recount{}
	for _, r := range all {
		recounts[keyOf(r.Scope)] = r
	}
	return recounts, nil
}

// recount schedules the recounts that the change log calls for. Once it has caught up with the log, it advances them.
func (s *Store) recount(ctx context.Context) (more bool, err error) {
	// Most of the time there is nothing to do, and no need for the lock.
	const hasWork = `SELECT EXISTS (SELECT 1 FROM recounts) OR t.followed < h.seq FROM tally_state t, change_head h`
	err = s.db.QueryRowContext(ctx, hasWork).Scan(&more)
	if err != nil || !more {
		return false, err
	}
	err = s.withLock(ctx, func(ctx context.Context, tx *sql.Tx, watermark int64) error {
		more, err = s.scheduleRecounts(ctx, tx, watermark)
		return err
	})
	if err != nil || more {
		return more, err
	}
	due, err := s.dueRecounts(ctx)
	if err != nil {
		return false, err
	}
	advance := func(tags []scopeKey) error { return s.advanceRecounts(ctx, tags) }
	return len(due) > 0, quarantine.Isolate(due, advance, func(tag scopeKey, cause error) error {
		_, err := badRecounts.Postpone(ctx, s.db, tag.name, cause)
		return err
	})
}

// dueRecounts returns the tags whose recounts are not postponed. Their order is random, so that a big tag does not
// starve the others.
func (s *Store) dueRecounts(ctx context.Context) (due []scopeKey, _ error) {
	recounts, err := readRecounts(ctx, s.db)
	if err != nil || len(recounts) == 0 {
		return nil, err
	}
	postponed, err := badRecounts.Postponed(ctx, s.db)
	if err != nil {
		return nil, err
	}
	for tag := range recounts {
		if !badRecounts.Waits(postponed[tag.name]) {
			due = append(due, tag)
		}
	}
	return due, nil
}

// advanceRecounts advances as many of the tags' recounts as one transaction has time for.
func (s *Store) advanceRecounts(ctx context.Context, tags []scopeKey) error {
	return s.withLock(ctx, func(ctx context.Context, tx *sql.Tx, _ int64) error {
		recounts, err := readRecounts(ctx, tx)
		if err != nil {
			return err
		}
		deadline := time.Now().Add(recountCommitAfter)
		for _, tag := range tags {
			r, running := recounts[tag]
			if !running || time.Now().After(deadline) {
				continue
			}
			if err := s.advanceRecount(ctx, tx, r, deadline); err != nil {
				return fmt.Errorf("recount the tag %q: %w", r.Tag, err)
			}
		}
		return nil
	})
}

// advanceRecount adds at least one chunk of links to the draft, and goes on until the deadline. After the last link,
// it finishes the recount.
func (s *Store) advanceRecount(ctx context.Context, tx *sql.Tx, r recount, deadline time.Time) error {
	draft := newBuffer(rollup.NewInterner())
	var done bool
	for {
		ids, err := s.nextLinks(ctx, tx, r)
		if err != nil {
			return err
		}
		if len(ids) > 0 {
			if err := s.addToDraft(ctx, tx, r, ids, draft); err != nil {
				return err
			}
			r.lastLinkID = ids[len(ids)-1]
		}
		done = len(ids) < recountChunk
		if done || !time.Now().Before(deadline) {
			break
		}
	}
	if err := s.flush(ctx, tx, draft); err != nil {
		return err
	}
	if done {
		return r.finish(ctx, tx)
	}
	const saveProgress = `UPDATE recounts SET done_to = ? WHERE workspace_id = ? AND tag = ?`
	_, err := tx.ExecContext(ctx, saveProgress, r.lastLinkID, r.Workspace, r.Tag)
	return err
}

// nextLinks returns the next chunk of the tag's links that have clicks.
func (s *Store) nextLinks(ctx context.Context, tx *sql.Tx, r recount) ([]int64, error) {
	query := `SELECT t.link_id FROM link_tags t` + s.db.UseIndex("link_tags_by_tag") + `
		WHERE t.tag = ? AND t.link_id > ? AND t.workspace_id = ?
			AND EXISTS (SELECT 1 FROM link_totals WHERE link_id = t.link_id)
		ORDER BY t.link_id LIMIT ?`
	return sqlscan.Select(ctx, tx, sqlscan.One[int64], query, r.Tag, r.lastLinkID, r.Workspace, recountChunk)
}

// addToDraft adds the links' rollups to the draft. It skips a damaged rollup, whose clicks the tag then lacks just as
// its link does.
func (s *Store) addToDraft(ctx context.Context, tx *sql.Tx, r recount, ids []int64, draft rollupBuffer) error {
	draftKey := keyOf(r.Scope).draft()
	linkIDs := linksByKeyName(r.Workspace, ids)
	var damaged DamagedRows
	add := func(row Row) error {
		sum := draft.at(rowKey{scope: draftKey, period: row.Period})
		merged, err := damaged.MergeOrCollect(sum, row)
		if !merged {
			return err
		}
		var clickCount int64
		err = rollup.ScanSeries(row.Series, func(_ rollup.Minute, c rollup.Count) { clickCount += c.Clicks })
		sum.AttributeToLink(linkIDs[row.scope.name], clickCount)
		return err
	}
	list, args := db.In(slices.Collect(maps.Keys(linkIDs)))
	if err := scanRows(ctx, tx, add, `WHERE shelf IN `+list, args...); err != nil {
		return err
	}
	return damaged.Quarantine(ctx, s.db, tx)
}

// finish replaces the tag's rollups with the draft. It then ends the recount, or restarts it if it is to be repeated.
func (r recount) finish(ctx context.Context, tx *sql.Tx) error {
	key := keyOf(r.Scope)
	_, err := tx.ExecContext(ctx, `DELETE FROM tallies WHERE shelf = ?`, key.name)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `UPDATE tallies SET shelf = ? WHERE shelf = ?`, key.name, key.draft().name)
	if err != nil {
		return err
	}
	statement := `DELETE FROM recounts`
	if r.repeat {
		statement = `UPDATE recounts SET done_to = 0, again = FALSE`
	}
	_, err = tx.ExecContext(ctx, statement+` WHERE workspace_id = ? AND tag = ?`, r.Workspace, r.Tag)
	return err
}
