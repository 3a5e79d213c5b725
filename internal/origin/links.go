package origin

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/edgelink/edgelink/internal/link"
)

// RecordColumns selects from "links l" what [RecordFields] takes, also of no row.
const RecordColumns = `COALESCE(l.id, 0), COALESCE(l.url, ''), COALESCE(l.expires_at, 0), COALESCE(l.disabled, 0), COALESCE(l.used_up, 0),
	COALESCE(l.hold, 0), COALESCE(l.workspace_id, 0), COALESCE(l.creator, 0), COALESCE(NULLIF(l.key_id, l.creator), 0), l.behaviour`

// RecordFields returns where all of a record goes but its key and its sequence.
func RecordFields(r *link.Record) []any {
	return []any{&r.ID, &r.URL, &r.ExpiresAt, &r.Disabled, &r.UsedUp, (*int8)(&r.Hold), &r.Workspace, &r.Creator, &r.APIKey, JSON(&r.Behaviour)}
}

// A Reading is the links that some keys had at one point of the change log.
type Reading struct {
	Epoch string
	seq   int64
	links map[string]link.Record
}

// Of returns the record of one of the keys, also when no link has it.
func (r Reading) Of(key link.Key) link.Record {
	rec := r.links[key.Code]
	rec.Key, rec.Seq = key, r.seq
	return rec
}

// Links reads some keys of one domain. One statement reads both the links and
// the head of the log, so each record was true at that head.
func Links(ctx context.Context, q Querier, keys []link.Key) (Reading, error) {
	read, args := Reading{links: make(map[string]link.Record, len(keys))}, []any{keys[0].Domain}
	for _, key := range keys {
		args = append(args, key.Code)
	}
	err := Each(ctx, q,
		func(r *link.Record) []any { return append([]any{&read.Epoch, &read.seq, &r.Code}, RecordFields(r)...) },
		func(r link.Record) error { read.links[r.Code] = r; return nil },
		`SELECT h.epoch, h.seq, COALESCE(l.code, ''), `+RecordColumns+`
		FROM change_head h LEFT JOIN links l ON l.domain_id = ? AND l.code IN (?`+strings.Repeat(", ?", len(keys)-1)+`) AND l.deleted_seq = 0
		WHERE h.id = 1`, args...)
	if err == nil && len(read.links) == 0 { // the head is there without a link too
		err = sql.ErrNoRows
	}
	if err != nil {
		return Reading{}, fmt.Errorf("read links: %w", err)
	}
	return read, nil
}

// Link is [Links] for one key.
func Link(ctx context.Context, q Querier, key link.Key) (_ link.Record, epoch string, _ error) {
	read, err := Links(ctx, q, []link.Key{key})
	return read.Of(key), read.Epoch, err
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
