package stats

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
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// A recount reads recountLinks links at a time, and commits after recountStep.
	recountLinks = 50
	recountStep  = 500 * time.Millisecond
)

// A recount makes a tag's shelf anew, after a link with clicks has got or lost
// the tag: visitors cannot be subtracted. It adds link after link to a draft,
// which new clicks of the links up to doneTo reach too, and then swaps that in.
type recount struct {
	clicks.Scope
	doneTo int64
	// again is true if the tag's links have changed since it began.
	again bool
}

func readRecounts(ctx context.Context, q sqlscan.Querier) (map[shelf]recount, error) {
	all, err := sqlscan.Select(
		ctx,
		q,
		func(r *recount) []any { return []any{&r.Workspace, &r.Tag, &r.doneTo, &r.again} },
		`SELECT workspace_id, tag, done_to, again FROM recounts`,
	)
	if err != nil {
		return nil, fmt.Errorf("read the recounts: %w", err)
	}
	recounts := map[shelf]recount{}
	for _, r := range all {
		recounts[shelfOf(r.Scope)] = r
	}
	return recounts, nil
}

// recount notes which tags need one, and takes a step in those that do.
func (s *Reporter) recount(ctx context.Context) (more bool, err error) {
	// Most of the time there is nothing to do, and no need for the lock.
	err = s.db.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM recounts) OR t.followed < h.seq FROM tally_state t, change_head h`).
		Scan(&more)
	if err != nil || !more {
		return false, err
	}
	err = s.locked(ctx, func(ctx context.Context, tx *sql.Tx, followed int64) error {
		more, err = s.followLog(ctx, tx, followed)
		return err
	})
	if err != nil || more {
		return more, err
	}
	due, err := s.dueRecounts(ctx)
	if err != nil {
		return false, err
	}
	advance := func(tags []shelf) error { return s.advanceAll(ctx, tags) }
	return len(due) > 0, quarantine.Isolate(due, advance, func(tag shelf, cause error) error {
		_, err := badRecounts.Postpone(ctx, s.db, tag.name, cause)
		return err
	})
}

// dueRecounts returns the tags in a random order, so that a big one holds up no other.
func (s *Reporter) dueRecounts(ctx context.Context) (due []shelf, _ error) {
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

// advanceAll takes a step in as many of the recounts as one commit has time for.
func (s *Reporter) advanceAll(ctx context.Context, tags []shelf) error {
	return s.locked(ctx, func(ctx context.Context, tx *sql.Tx, _ int64) error {
		recounts, err := readRecounts(ctx, tx)
		if err != nil {
			return err
		}
		deadline := time.Now().Add(recountStep)
		for _, tag := range tags {
			r, running := recounts[tag]
			if !running || time.Now().After(deadline) {
				continue
			}
			if err := s.advance(ctx, tx, r, deadline); err != nil {
				return fmt.Errorf("recount the tag %q: %w", r.Tag, err)
			}
		}
		return nil
	})
}

// followLog calls for the recounts that a page of the change log makes necessary.
func (s *Reporter) followLog(ctx context.Context, tx *sql.Tx, followed int64) (more bool, err error) {
	head, err := origin.ReadHead(ctx, tx)
	if err != nil {
		return false, err
	}
	page, err := origin.ReadInvalidationsAfter(ctx, tx, followed)
	unreadable := quarantine.IsPoison(err)
	if unreadable {
		err = quarantine.ChangeLog.KeepIn(ctx, s.db, tx, fmt.Sprint("recounts after ", followed), err, nil)
	}
	if err != nil {
		return false, err
	}
	stale, err := staleTags(ctx, tx, page)
	if err != nil {
		return false, err
	}
	if later, err := origin.ReadHead(ctx, tx); err != nil {
		return false, err
	} else if unreadable || followed < later.Pruned { // what was missed could be about any tag
		if stale, err = allTags(ctx, tx); err != nil {
			return false, err
		}
		page = nil
	}
	rows := make([][]any, len(stale))
	for i, scope := range stale {
		rows[i] = []any{scope.Workspace, scope.Tag, 0, false}
	}
	if err := s.db.Upsert(
		ctx,
		tx,
		"recounts (workspace_id, tag, done_to, again)",
		rows,
		"again = done_to > 0",
	); err != nil {
		return false, err
	}
	followed = head.Seq
	if len(page) > 0 {
		followed = page[len(page)-1].Seq
	}
	_, err = tx.ExecContext(ctx, `UPDATE tally_state SET followed = ? WHERE id = 1`, followed)
	return followed < head.Seq, err
}

// isStale reports whether a tag is being recounted, or is about to be.
func isStale(ctx context.Context, q sqlscan.Querier, tag clicks.Scope) (stale bool, err error) {
	var followed int64
	err = q.QueryRowContext(ctx, `SELECT followed, EXISTS (SELECT 1 FROM recounts WHERE workspace_id = ? AND tag = ?) FROM tally_state`,
		tag.Workspace, tag.Tag).
		Scan(&followed, &stale)
	for err == nil && !stale {
		page, err := origin.ReadInvalidationsAfter(ctx, q, followed)
		if err != nil || len(page) == 0 {
			return false, err
		}
		tags, err := staleTags(ctx, q, page)
		if err != nil {
			return false, err
		}
		stale = slices.Contains(tags, tag)
		followed = page[len(page)-1].Seq
	}
	return stale, err
}

// staleTags returns the tags that links with clicks have got or lost.
func staleTags(ctx context.Context, q sqlscan.Querier, page []wire.Change) ([]clicks.Scope, error) {
	retagged := map[int64][]string{}
	for _, c := range page {
		if len(c.Retagged) > 0 {
			retagged[c.Link.ID] = append(retagged[c.Link.ID], c.Retagged...)
		}
	}
	stale := map[clicks.Scope]bool{}
	for some := range slices.Chunk(slices.Collect(maps.Keys(retagged)), db.MaxIn) {
		list, args := db.In(some)
		clicked, err := sqlscan.Select(ctx, q, func(s *clicks.Scope) []any { return []any{&s.Workspace, &s.Link} },
			`SELECT workspace_id, link_id FROM link_totals WHERE link_id IN `+list, args...)
		if err != nil {
			return nil, fmt.Errorf("read totals: %w", err)
		}
		for _, l := range clicked {
			for _, tag := range retagged[l.Link] {
				stale[clicks.Scope{Workspace: l.Workspace, Tag: tag}] = true
			}
		}
	}
	return slices.Collect(maps.Keys(stale)), nil
}

// allTags returns the tags that have clicks, or links with clicks. A tag's shelf
// is named by the workspace, a "t" and the tag.
func allTags(ctx context.Context, q sqlscan.Querier) ([]clicks.Scope, error) {
	tags, err := sqlscan.Select(ctx, q, func(s *clicks.Scope) []any { return []any{&s.Workspace, &s.Tag} },
		`SELECT c.workspace_id, t.tag FROM link_totals c JOIN link_tags t ON t.link_id = c.link_id
		UNION SELECT workspace_id, SUBSTR(shelf, INSTR(shelf, 't') + 1) FROM tallies WHERE shelf LIKE 'w%t%'`)
	if err != nil {
		return nil, fmt.Errorf("list the tags: %w", err)
	}
	return tags, nil
}

// advance adds links to the draft until the deadline, or swaps it in after the last.
func (s *Reporter) advance(ctx context.Context, tx *sql.Tx, r recount, deadline time.Time) error {
	draft := newPile(rollup.NewInterner())
	done := false
	for first := true; !done && (first || time.Now().Before(deadline)); first = false {
		ids, err := sqlscan.Select(
			ctx,
			tx,
			sqlscan.One[int64],
			`SELECT t.link_id FROM link_tags t`+s.db.Using("link_tags_by_tag")+`
			WHERE t.tag = ? AND t.link_id > ? AND t.workspace_id = ? AND EXISTS (SELECT 1 FROM link_totals WHERE link_id = t.link_id)
			ORDER BY t.link_id LIMIT ?`,
			r.Tag,
			r.doneTo,
			r.Workspace,
			recountLinks,
		)
		if err != nil {
			return err
		}
		done = len(ids) < recountLinks
		if len(ids) > 0 {
			if err := s.addToDraft(ctx, tx, r, ids, draft); err != nil {
				return err
			}
			r.doneTo = ids[len(ids)-1]
		}
	}
	if err := s.shelve(ctx, tx, draft); err != nil {
		return err
	}
	if done {
		return r.finish(ctx, tx)
	}
	_, err := tx.ExecContext(
		ctx,
		`UPDATE recounts SET done_to = ? WHERE workspace_id = ? AND tag = ?`,
		r.doneTo,
		r.Workspace,
		r.Tag,
	)
	return err
}

// addToDraft passes over a damaged tally, whose clicks the tag then lacks as its link does.
func (s *Reporter) addToDraft(ctx context.Context, tx *sql.Tx, r recount, ids []int64, draft pile) error {
	byShelf := linkShelves(r.Workspace, ids)
	list, args := db.In(slices.Collect(maps.Keys(byShelf)))
	var damaged damagedRows
	err := scanRows(ctx, tx, func(stored row) error {
		t := draft.at(place{shelfOf(r.Scope).draft(), stored.Period})
		if absorbed, err := damaged.absorb(t, stored); !absorbed {
			return err
		}
		var clicks int64
		err := rollup.ScanSeries(stored.Series, func(_ rollup.Minute, c rollup.Count) { clicks += c.Clicks })
		t.AttributeToLink(byShelf[stored.name], clicks)
		return err
	}, `WHERE shelf IN `+list, args...)
	if err != nil {
		return err
	}
	return damaged.keep(ctx, s.db, tx)
}

func (r recount) finish(ctx context.Context, tx *sql.Tx) error {
	shown := shelfOf(r.Scope)
	if _, err := tx.ExecContext(ctx, `DELETE FROM tallies WHERE shelf = ?`, shown.name); err != nil {
		return err
	}
	if _, err := tx.ExecContext(
		ctx,
		`UPDATE tallies SET shelf = ? WHERE shelf = ?`,
		shown.name,
		shown.draft().name,
	); err != nil {
		return err
	}
	next := `DELETE FROM recounts`
	if r.again {
		next = `UPDATE recounts SET done_to = 0, again = FALSE`
	}
	_, err := tx.ExecContext(ctx, next+` WHERE workspace_id = ? AND tag = ?`, r.Workspace, r.Tag)
	return err
}
