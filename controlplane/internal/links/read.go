package links

import (
	"context"
	"fmt"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/erasure/redact"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// creatorName names a link's creator. A creator who is neither a user nor a key has been erased.
const creatorName = `COALESCE(u.email, k.name,
	CASE WHEN l.creator = 0 THEN '` + accounts.AnonymousName + `' ELSE '` + redact.Placeholder + `' END)`

// selectLinks reads the columns that [linkColumns] scans.
const selectLinks = `SELECT l.id, l.workspace_id, l.domain_id, l.code, l.custom, l.created_at, l.creator, l.key_id,
		l.url, l.title, l.notes, l.expires_at, l.behaviour, l.disabled, l.disabled_reason,
		l.updated_at, l.deleted_seq, l.used_up, ` + creatorName + `,
		COALESCE(c.clicks, 0), COALESCE(c.bots, 0), COALESCE(a.spent, 0),
		COALESCE(c.earlier, 0), COALESCE(c.first_click, 0), l.locked, l.hold, COALESCE(b.reason, ''),
		COALESCE(x.external_id, ''), x.metadata
	FROM links l
		LEFT JOIN users u ON u.id = l.creator
		LEFT JOIN api_keys k ON k.id = l.creator
		LEFT JOIN link_totals c ON c.link_id = l.id
		LEFT JOIN allowances a ON a.link_id = l.id
		LEFT JOIN broken_links b ON b.link_id = l.id
		LEFT JOIN link_external_data x ON x.link_id = l.id`

func linkColumns(l *Link) []any {
	return []any{
		&l.ID, &l.Workspace, &l.Domain.ID, &l.Code, &l.Custom, sqlscan.Time(&l.CreatedAt), &l.Creator, &l.Key,
		&l.URL, &l.Title, &l.Notes, sqlscan.Time(&l.ExpiresAt), sqlscan.JSON(&l.Behaviour),
		&l.Disabled, &l.DisabledReason,
		sqlscan.Time(&l.UpdatedAt), &l.deletedSeq, &l.usedUp, &l.CreatorName,
		&l.Clicks, &l.Bots, &l.Spent,
		&l.EarlierClicks, sqlscan.Time(&l.FirstClick), &l.Locked, (*int8)(&l.Hold), &l.Broken,
		&l.ExternalID, sqlscan.JSON(&l.Metadata),
	}
}

// readByID returns links, deleted or not, with their domains, aliases and tags.
func (s *Store) readByID(
	ctx context.Context,
	q sqlscan.Querier,
	domains link.Domains,
	ids []int64,
) (map[int64]Link, error) {
	if len(ids) == 0 {
		return map[int64]Link{}, nil
	}
	// A ban ends only after its links have their holds. So if a ban is missed here, the links show the hold.
	bans, err := origin.ReadBans(ctx, q)
	if err != nil {
		return nil, err
	}
	found, err := db.SelectIn(ctx, q, linkColumns, selectLinks+` WHERE l.id IN %s AND NOT l.alias_of`, ids)
	if err != nil {
		return nil, fmt.Errorf("read links: %w", err)
	}
	tags, err := ReadTags(ctx, q, ids)
	if err != nil {
		return nil, err
	}
	aliases, err := s.readAliases(ctx, q, domains, found)
	if err != nil {
		return nil, err
	}
	byID := make(map[int64]Link, len(found))
	for _, l := range found {
		l.Domain = domainByID(domains, l.Domain.ID)
		l.Aliases = aliases[l.ID]
		l.Tags = tags[l.ID]
		l.banned = len(bans) > 0 && bans.Match(l.Record())
		byID[l.ID] = l
	}
	return byID, nil
}

// ReadTags returns the sorted tags of links, deleted or not, by their ids.
func ReadTags(ctx context.Context, q sqlscan.Querier, ids []int64) (map[int64][]string, error) {
	type row struct {
		link int64
		tag  string
	}
	rows, err := db.SelectIn(ctx, q, func(r *row) []any { return []any{&r.link, &r.tag} },
		`SELECT link_id, tag FROM link_tags WHERE link_id IN %s ORDER BY link_id, tag`, ids)
	if err != nil {
		return nil, fmt.Errorf("read tags: %w", err)
	}
	tags := map[int64][]string{}
	for _, r := range rows {
		tags[r.link] = append(tags[r.link], r.tag)
	}
	return tags, nil
}

// readDuplicates returns the id of the oldest link with each digest. Digests that no link has are left out.
func (s *Store) readDuplicates(ctx context.Context, q sqlscan.Querier, digests []int64) (map[int64]int64, error) {
	type row struct{ digest, id int64 }
	query := `SELECT digest, MIN(id) FROM links` + s.db.UseIndex("links_by_digest") +
		` WHERE digest IN %s GROUP BY digest`
	found, err := db.SelectIn(ctx, q, func(r *row) []any { return []any{&r.digest, &r.id} }, query, digests)
	if err != nil {
		return nil, fmt.Errorf("look for links to reuse: %w", err)
	}
	duplicates := map[int64]int64{}
	for _, r := range found {
		duplicates[r.digest] = r.id
	}
	return duplicates, nil
}
