package links

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
)

// read returns the links, with their domains and tags, that the rest of a query
// selects from "links l" and their totals "c". Deleted links are for it to leave out.
func read(ctx context.Context, q origin.Querier, domains link.Domains, rest string, args ...any) ([]Link, error) {
	found, err := origin.Select(ctx, q, func(l *Link) []any {
		return []any{
			&l.ID, &l.Workspace, &l.Domain.ID, &l.Code, &l.Custom, &l.CreatedAt,
			&l.URL, &l.Title, &l.ExpiresAt, &l.Disabled, &l.DisabledReason, &l.UpdatedAt, &l.Clicks, &l.Bots,
		}
	}, `SELECT l.id, l.workspace_id, l.domain_id, l.code, l.custom, l.created_at,
			l.url, l.title, l.expires_at, l.disabled, l.disabled_reason, l.updated_at, COALESCE(c.clicks, 0), COALESCE(c.bots, 0)
		FROM links l LEFT JOIN link_totals c ON c.link_id = l.id `+rest, args...)
	if err != nil {
		return nil, fmt.Errorf("read links: %w", err)
	}
	ids := make([]int64, len(found))
	for i, l := range found {
		ids[i] = l.ID
	}
	tags, err := ReadTags(ctx, q, ids)
	if err != nil {
		return nil, err
	}
	for i, l := range found {
		found[i].Domain, _ = domains.ByID(l.Domain.ID)
		found[i].Tags = tags[l.ID]
	}
	return found, nil
}

// ReadTags returns the sorted tags of links, deleted or not, by their ids.
func ReadTags(ctx context.Context, q origin.Querier, ids []int64) (map[int64][]string, error) {
	type row struct {
		link int64
		tag  string
	}
	tags := map[int64][]string{}
	for some := range slices.Chunk(ids, db.MaxIn) {
		list, args := db.In(some)
		rows, err := origin.Select(ctx, q, func(r *row) []any { return []any{&r.link, &r.tag} },
			`SELECT link_id, tag FROM link_tags WHERE link_id IN `+list+` ORDER BY link_id, tag`, args...)
		if err != nil {
			return nil, fmt.Errorf("read tags: %w", err)
		}
		for _, r := range rows {
			tags[r.link] = append(tags[r.link], r.tag)
		}
	}
	return tags, nil
}

func readByID(ctx context.Context, q origin.Querier, domains link.Domains, ids []int64) (map[int64]Link, error) {
	byID := map[int64]Link{}
	for some := range slices.Chunk(ids, db.MaxIn) {
		list, args := db.In(some)
		found, err := read(ctx, q, domains, `WHERE l.deleted_seq = 0 AND l.id IN `+list, args...)
		if err != nil {
			return nil, err
		}
		for _, l := range found {
			byID[l.ID] = l
		}
	}
	return byID, nil
}

// readKeyUses returns the use of those codes, given by domain, that have any.
func (s *Store) readKeyUses(ctx context.Context, q origin.Querier, codes map[int64][]string) (map[link.Key]keyUse, error) {
	uses := map[link.Key]keyUse{}
	for domain, wanted := range codes {
		for some := range slices.Chunk(wanted, db.MaxIn) {
			list, args := db.In(some)
			found, err := origin.Select(ctx, q, func(l *Link) []any { return []any{&l.Domain.ID, &l.Code, &l.Custom, &l.deletedSeq} },
				`SELECT domain_id, code, custom, deleted_seq FROM links`+s.db.Using("links_by_code")+`
				WHERE code IN `+list+` AND domain_id = ?`, append(args, domain)...)
			if err != nil {
				return nil, fmt.Errorf("check codes: %w", err)
			}
			for _, l := range found {
				uses[l.key()] = max(uses[l.key()], useOf(l))
			}
		}
	}
	return uses, nil
}

func insert(ctx context.Context, tx *sql.Tx, links []Link) error {
	rows := make([][]any, len(links))
	for i, l := range links {
		rows[i] = []any{
			l.ID, l.Workspace, l.Domain.ID, l.Code, l.Custom, l.CreatedAt,
			l.URL, l.Title, l.ExpiresAt, l.Disabled, l.DisabledReason, l.UpdatedAt, l.deletedSeq,
		}
	}
	err := db.Insert(ctx, tx, `links (id, workspace_id, domain_id, code, custom, created_at,
		url, title, expires_at, disabled, disabled_reason, updated_at, deleted_seq)`, rows)
	if err != nil {
		return err
	}
	return insertTags(ctx, tx, links...)
}

func update(ctx context.Context, tx *sql.Tx, before, l Link) error {
	_, err := tx.ExecContext(ctx, `UPDATE links
		SET url = ?, title = ?, expires_at = ?, disabled = ?, disabled_reason = ?, updated_at = ?, deleted_seq = ? WHERE id = ?`,
		l.URL, l.Title, l.ExpiresAt, l.Disabled, l.DisabledReason, l.UpdatedAt, l.deletedSeq, l.ID)
	if err != nil {
		return fmt.Errorf("update link: %w", err)
	}
	if slices.Equal(before.Tags, l.Tags) {
		return nil
	}
	if _, err := tx.ExecContext(ctx, `DELETE FROM link_tags WHERE link_id = ?`, l.ID); err != nil {
		return fmt.Errorf("update tags: %w", err)
	}
	return insertTags(ctx, tx, l)
}

func insertTags(ctx context.Context, tx *sql.Tx, links ...Link) error {
	var rows [][]any
	for _, l := range links {
		for _, tag := range l.Tags {
			rows = append(rows, []any{l.ID, tag})
		}
	}
	return db.Insert(ctx, tx, "link_tags (link_id, tag)", rows)
}
