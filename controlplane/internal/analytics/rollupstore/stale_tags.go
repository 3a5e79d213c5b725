package rollupstore

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// scheduleRecounts reads the page of the change log after the watermark, schedules a recount of each tag that the
// page makes stale, and advances the watermark. It reports whether the log has more changes.
func (s *Store) scheduleRecounts(ctx context.Context, tx *sql.Tx, watermark int64) (more bool, err error) {
	head, err := origin.ReadHead(ctx, tx)
	if err != nil {
		return false, err
	}
	page, err := origin.ReadInvalidationsAfter(ctx, tx, watermark)
	unreadable := quarantine.IsPoison(err)
	if unreadable {
		err = quarantine.ChangeLog.KeepIn(ctx, s.db, tx, fmt.Sprint("recounts after ", watermark), err, nil)
	}
	if err != nil {
		return false, err
	}
	stale, err := staleTags(ctx, tx, page)
	if err != nil {
		return false, err
	}
	// The head is read again, because the log may have been pruned while the page was being read.
	headAfter, err := origin.ReadHead(ctx, tx)
	if err != nil {
		return false, err
	}
	if unreadable || watermark < headAfter.Pruned { // The changes that were missed could be about any tag.
		stale, err = allTags(ctx, tx)
		if err != nil {
			return false, err
		}
		page = nil
	}
	rows := make([][]any, len(stale))
	for i, scope := range stale {
		rows[i] = []any{scope.Workspace, scope.Tag, 0, false}
	}
	// A recount that is under way may have passed the changed link, so it is marked to be repeated.
	err = s.db.Upsert(ctx, tx, "recounts (workspace_id, tag, done_to, again)", rows, "again = done_to > 0")
	if err != nil {
		return false, err
	}
	watermark = head.Seq
	if len(page) > 0 {
		watermark = page[len(page)-1].Seq
	}
	_, err = tx.ExecContext(ctx, `UPDATE tally_state SET followed = ? WHERE id = 1`, watermark)
	return watermark < head.Seq, err
}

// IsStale reports whether a tag is being recounted, or is about to be.
func IsStale(ctx context.Context, q sqlscan.Querier, tag clicks.Scope) (stale bool, _ error) {
	var watermark int64
	const query = `SELECT followed, EXISTS (SELECT 1 FROM recounts WHERE workspace_id = ? AND tag = ?) FROM tally_state`
	if err := q.QueryRowContext(ctx, query, tag.Workspace, tag.Tag).Scan(&watermark, &stale); err != nil {
		return false, err
	}
	for !stale {
		page, err := origin.ReadInvalidationsAfter(ctx, q, watermark)
		if err != nil || len(page) == 0 {
			return false, err
		}
		tags, err := staleTags(ctx, q, page)
		if err != nil {
			return false, err
		}
		stale = slices.Contains(tags, tag)
		watermark = page[len(page)-1].Seq
	}
	return true, nil
}

// staleTags returns the tags that links with clicks have gained or lost in a page of the change log.
func staleTags(ctx context.Context, q sqlscan.Querier, page []wire.Change) ([]clicks.Scope, error) {
	retagged := map[int64][]string{}
	for _, change := range page {
		if len(change.Retagged) > 0 {
			retagged[change.Link.ID] = append(retagged[change.Link.ID], change.Retagged...)
		}
	}
	stale := map[clicks.Scope]bool{}
	fields := func(s *clicks.Scope) []any { return []any{&s.Workspace, &s.Link} }
	for chunk := range slices.Chunk(slices.Collect(maps.Keys(retagged)), db.MaxIn) {
		list, args := db.In(chunk)
		query := `SELECT workspace_id, link_id FROM link_totals WHERE link_id IN ` + list
		clicked, err := sqlscan.Select(ctx, q, fields, query, args...)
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

// allTags returns the tags that have rollups, or that have links with clicks. The query takes a tag from the name of
// its [scopeKey], in which the tag follows the first "t".
func allTags(ctx context.Context, q sqlscan.Querier) ([]clicks.Scope, error) {
	tags, err := sqlscan.Select(ctx, q, func(s *clicks.Scope) []any { return []any{&s.Workspace, &s.Tag} },
		`SELECT c.workspace_id, t.tag FROM link_totals c JOIN link_tags t ON t.link_id = c.link_id
		UNION SELECT workspace_id, SUBSTR(shelf, INSTR(shelf, 't') + 1) FROM tallies WHERE shelf LIKE 'w%t%'`)
	if err != nil {
		return nil, fmt.Errorf("list the tags: %w", err)
	}
	return tags, nil
}
