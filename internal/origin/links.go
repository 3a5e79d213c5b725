package origin

import (
	"context"
	"fmt"

	"github.com/edgelink/edgelink/internal/link"
)

// RecordColumns selects from "links l" what [RecordFields] takes, also of no row.
const RecordColumns = `COALESCE(l.id, 0), COALESCE(l.url, ''), COALESCE(l.expires_at, 0), COALESCE(l.disabled, 0), COALESCE(l.used_up, 0),
	COALESCE(l.hold, 0), COALESCE(l.workspace_id, 0), COALESCE(l.creator, 0), COALESCE(NULLIF(l.key_id, l.creator), 0), l.behaviour`

// RecordFields returns where all of a record goes but its key and its sequence.
func RecordFields(r *link.Record) []any {
	return []any{&r.ID, &r.URL, &r.ExpiresAt, &r.Disabled, &r.UsedUp, (*int8)(&r.Hold), &r.Workspace, &r.Creator, &r.APIKey, JSON(&r.Behaviour)}
}

// Link returns the record of key, also when no link has it, and the epoch that
// its sequence belongs to. One statement reads both the link and the head of
// the log, so the record was true at that head.
func Link(ctx context.Context, q Querier, key link.Key) (r link.Record, epoch string, err error) {
	err = q.QueryRowContext(ctx, `SELECT h.epoch, h.seq, `+RecordColumns+`
		FROM change_head h LEFT JOIN links l ON l.domain_id = ? AND l.code = ? AND l.deleted_seq = 0
		WHERE h.id = 1`, key.Domain, key.Code,
	).Scan(append([]any{&epoch, &r.Seq}, RecordFields(&r)...)...)
	r.Key = key
	if err != nil {
		return link.Record{}, "", fmt.Errorf("read link: %w", err)
	}
	return r, epoch, nil
}

// MaxTopLinks is the length of the list of top links.
const MaxTopLinks = 10_000

// TopLinks returns the records of the most visited links of late, the most
// visited first. Like that of [Link], each was true at its sequence.
func TopLinks(ctx context.Context, q Querier, epoch string, limit int) ([]link.Record, error) {
	top, err := Select(ctx, q, func(r *link.Record) []any {
		return append([]any{&r.Domain, &r.Code, &r.Seq}, RecordFields(r)...)
	}, `SELECT l.domain_id, l.code, h.seq, `+RecordColumns+`
		FROM top_links t JOIN links l ON l.id = t.link_id AND l.deleted_seq = 0 JOIN change_head h ON h.id = 1 AND h.epoch = ?
		ORDER BY t.heat DESC LIMIT ?`, epoch, limit)
	if err != nil {
		return nil, fmt.Errorf("read the top links: %w", err)
	}
	return top, nil
}

// Domains returns all short domains, oldest first.
func Domains(ctx context.Context, q Querier) (link.Domains, error) {
	ds, err := Select(ctx, q, func(d *link.Domain) []any {
		return []any{&d.ID, &d.Scheme, &d.Host, &d.Port, &d.Default, &d.Site, &d.Workspace, &d.Codes.Strategy, &d.Codes.Length, &d.Codes.Alphabet, JSON(&d.CDN)}
	}, `SELECT id, scheme, host, port, is_default, site_seq, workspace_id, code_strategy, code_length, code_alphabet, cdn FROM domains ORDER BY id`)
	if err != nil {
		return nil, fmt.Errorf("read domains: %w", err)
	}
	return ds, nil
}

// Site returns what a domain serves besides links, which may be nothing.
func Site(ctx context.Context, q Querier, domain int64) (site link.Site, err error) {
	if err := q.QueryRowContext(ctx, `SELECT (SELECT body FROM sites WHERE domain_id = ?)`, domain).Scan(JSON(&site)); err != nil {
		return site, fmt.Errorf("read a domain's site: %w", err)
	}
	return site, nil
}

// Bans returns the takedowns that are still being written to their links.
func Bans(ctx context.Context, q Querier) (link.Bans, error) {
	bans, err := Select(ctx, q, func(b *link.Ban) []any { return []any{JSON(b)} }, `SELECT ban FROM bans ORDER BY case_id`)
	if err != nil {
		return nil, fmt.Errorf("read the bans: %w", err)
	}
	return bans, nil
}
