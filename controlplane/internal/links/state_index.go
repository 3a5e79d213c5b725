package links

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// This file maintains the column links.state, by which lists find links. Time starts and expires links, and a clock can
// be set back, so the column is corrected in both directions. Edges read the clock themselves, so these updates do not
// enter the change log.

// clockStates are the states between which the clock moves a link.
var clockStates = []link.State{link.Scheduled, link.Active, link.UsedUp, link.Expired}

// dueAt returns the column due_at: the start of a scheduled link, and the expiry of any other.
func dueAt(state link.State, l Link) int64 {
	if state == link.Scheduled {
		return sqlscan.Millis(l.StartsAt)
	}
	return sqlscan.Millis(l.ExpiresAt)
}

// whereState selects the links in a state. It also checks their times, because the stored state of any number of links
// may be stale.
func (q *query) whereState(state link.State, now time.Time) {
	q.where("links_by_state", "l.state = ?", string(state))
	switch state {
	case link.Expired:
		q.where("", "l.expires_at <= ?", now.UnixMilli())
	case link.Scheduled:
		q.where("", "l.due_at > ?", now.UnixMilli())
	case link.Active, link.UsedUp:
		q.where("", "l.expires_at NOT BETWEEN 1 AND ?", now.UnixMilli())
		const hasStarted = "NOT EXISTS (SELECT 1 FROM started_links s WHERE s.link_id = l.id AND s.starts_at > ?)"
		q.where("", hasStarted, now.UnixMilli())
	}
}

// staleStateIDs returns some links that have started or expired since their state was stored, and some that were stored
// as started or expired while the clock was ahead.
func (s *Store) staleStateIDs(ctx context.Context, now time.Time) ([]int64, error) {
	byDue := `SELECT id FROM links` + s.db.UseIndex("links_by_due")
	query := `SELECT * FROM (` + byDue + ` WHERE state IN ('scheduled', 'active', 'used_up')
			AND due_at BETWEEN 1 AND ? LIMIT ?) a
		UNION SELECT * FROM (` + byDue + ` WHERE state = 'expired' AND due_at > ? LIMIT ?) b
		UNION SELECT * FROM (SELECT link_id FROM started_links` + s.db.UseIndex("started_links_by_start") + `
			WHERE starts_at > ? LIMIT ?) c`
	args := slices.Repeat([]any{now.UnixMilli(), db.MaxIn}, 3)
	ids, err := sqlscan.Select(ctx, s.db, sqlscan.One[int64], query, args...)
	if err != nil {
		return nil, fmt.Errorf("find the links whose state has changed: %w", err)
	}
	return ids, nil
}

// updateStates corrects the stored state of one batch of links.
func (s *Store) updateStates(ctx context.Context) (more bool, _ error) {
	ids, err := s.staleStateIDs(ctx, time.Now())
	if len(ids) == 0 {
		return false, err
	}
	more = len(ids) >= db.MaxIn
	ids = ids[:min(len(ids), db.MaxIn)]
	update := func(some []int64) error {
		return s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error { return s.updateStatesOf(ctx, tx, some) })
	}
	keep := func(id int64, cause error) error { return s.quarantineLink(ctx, id, cause) }
	if err := quarantine.Isolate(ids, update, keep); err != nil {
		return false, fmt.Errorf("update the states of links: %w", err)
	}
	return more, nil
}

func (s *Store) updateStatesOf(ctx context.Context, tx *sql.Tx, ids []int64) error {
	type row struct {
		Link
		storedState link.State
	}
	list, args := db.In(ids)
	rows, err := sqlscan.Select(ctx, tx, func(r *row) []any {
		return []any{
			&r.ID,
			(*string)(&r.storedState),
			sqlscan.Time(&r.ExpiresAt),
			sqlscan.JSON(&r.Behaviour),
			&r.usedUp,
		}
	}, `SELECT id, state, expires_at, behaviour, used_up FROM links`+s.db.UsePrimaryKey()+
		` WHERE id IN `+list+s.db.ForUpdate(), args...)
	if err != nil {
		return err
	}
	// Links that get the same values share a statement.
	type newState struct {
		state link.State
		// startsAt is set for a scheduled link. Any other is due when it expires.
		startsAt int64
	}
	moved := map[newState][]int64{}
	started := [][]any{}
	now := time.Now()
	for _, r := range rows {
		if !slices.Contains(clockStates, r.storedState) { // A write has disabled, held or deleted it.
			continue
		}
		record := r.Record()
		record.UsedUp = r.usedUp
		to := newState{state: record.State(now)}
		if to.state == link.Scheduled {
			to.startsAt = dueAt(to.state, r.Link)
		}
		moved[to] = append(moved[to], r.ID)
		started = appendStart(started, to.state, r.Link)
	}
	for to, ids := range moved {
		list, args := db.In(ids)
		_, err := tx.ExecContext(ctx, `UPDATE links`+s.db.UsePrimaryKey()+`
			SET state = ?, due_at = COALESCE(NULLIF(?, 0), expires_at) WHERE id IN `+list,
			append([]any{string(to.state), to.startsAt}, args...)...)
		if err != nil {
			return err
		}
	}
	if _, err := tx.ExecContext(ctx, `DELETE FROM started_links WHERE link_id IN `+list, args...); err != nil {
		return err
	}
	return s.saveStarts(ctx, tx, started)
}

// appendStart adds a link's row of started_links, if the link has a start time that has passed. A row that an edit has
// made obsolete does no harm: at worst it causes one state update, which removes it.
func appendStart(rows [][]any, state link.State, l Link) [][]any {
	if l.StartsAt.IsZero() || state != link.Active && state != link.UsedUp {
		return rows
	}
	return append(rows, []any{l.ID, l.StartsAt.UnixMilli()})
}

func (s *Store) saveStarts(ctx context.Context, tx *sql.Tx, rows [][]any) error {
	return s.db.Upsert(ctx, tx, "started_links (link_id, starts_at)", rows, "starts_at = new.starts_at")
}
