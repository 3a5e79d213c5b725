// Package origin reads what an edge falls back to when its own tiers have no answer: link records in Redis,
// and then the database. From the database it reads links, domains, bans, settings, the change log, Bloom filter
// snapshots and the progress of click counting. Control planes use the same functions.
//
// The package never writes to the database, so all of it works with a read-only account.
package origin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// RecordColumns is the select list for [RecordFields], from the table "links l". If an outer join
// finds no link, the columns scan as the zero record.
const RecordColumns = `COALESCE(l.id, 0), COALESCE(l.url, ''), COALESCE(l.expires_at, 0),
	COALESCE(l.disabled, 0), COALESCE(l.used_up, 0), COALESCE(l.hold, 0),
	COALESCE(l.workspace_id, 0), COALESCE(l.creator, 0), COALESCE(NULLIF(l.key_id, l.creator), 0), l.behaviour`

// JoinLinkOfAddress joins "links a", a row that holds an address, to the link that has that address, as "links l". The
// row is the link's own, or that of one of its aliases.
const JoinLinkOfAddress = ` JOIN links l ON l.id = COALESCE(NULLIF(a.alias_of, 0), a.id) `

// RecordFields returns the scan destinations for [RecordColumns]: all fields of a record except Key and Seq.
func RecordFields(r *link.Record) []any {
	return []any{
		&r.ID,
		&r.URL,
		&r.ExpiresAt,
		&r.Disabled,
		&r.UsedUp,
		(*int8)(&r.Moderation),
		&r.Workspace,
		&r.Creator,
		&r.APIKey,
		sqlscan.JSON(&r.Behaviour),
	}
}

// LinksComplete is an SQL condition on "change_head h" that is true when the links table has all its rows.
// Loading a dump fills change_head first, and then links in id order. The newest link or alias, whose id is in
// change_head, is therefore the last row to arrive.
const LinksComplete = `(h.newest_link = 0 OR EXISTS (SELECT 1 FROM links newest WHERE newest.id = h.newest_link))`

// ErrIncomplete means that the links table lacks rows, so a link that is not found may still exist.
var ErrIncomplete error = problem.New(http.StatusServiceUnavailable, "database_incomplete",
	"the database lacks links that it should have; a dump may still be loading, or a restore may be unfinished")

// CheckComplete returns [ErrIncomplete] unless [LinksComplete] holds.
func CheckComplete(ctx context.Context, q sqlscan.Querier) error {
	var complete bool
	const query = `SELECT ` + LinksComplete + ` FROM change_head h WHERE h.id = 1`
	if err := q.QueryRowContext(ctx, query).Scan(&complete); err != nil {
		return fmt.Errorf("look for the newest link: %w", err)
	}
	if !complete {
		return ErrIncomplete
	}
	return nil
}

// A LinkSet is the result of looking up some keys at one position of the change log.
type LinkSet struct {
	Head wire.Position `json:"head"`
	// Found maps a code to its link. Use [LinkSet.Record] for a complete record.
	Found map[string]link.Record `json:"found"`
}

// Record returns the record for one of the keys that were looked up. If no link has the key, its ID is zero.
func (r LinkSet) Record(key link.Key) link.Record {
	rec := r.Found[key.Code]
	rec.Key = key
	rec.Seq = r.Head.Seq
	return rec
}

// ReadLinks reads some keys of one domain. One statement reads both the links and
// the head of the log, so each record was correct at that head.
func ReadLinks(ctx context.Context, q sqlscan.Querier, keys []link.Key) (LinkSet, error) {
	read := LinkSet{Found: make(map[string]link.Record, len(keys))}
	args := []any{keys[0].Domain}
	for _, key := range keys {
		args = append(args, key.Code)
	}
	// The outer join returns a row even if no link matches. If change_head itself is still being loaded,
	// there is no row, and complete stays false.
	complete := false
	columns := func(r *link.Record) []any {
		fields := []any{&read.Head.Epoch, &read.Head.Seq, &read.Head.BatchID, &complete, &r.Code}
		return append(fields, RecordFields(r)...)
	}
	collect := func(r link.Record) error {
		read.Found[r.Code] = r
		return nil
	}
	err := sqlscan.Each(ctx, q, columns, collect,
		`SELECT h.epoch, h.seq, h.batch_id, `+LinksComplete+`, COALESCE(a.code, ''), `+RecordColumns+`
		FROM change_head h LEFT JOIN links a
			ON a.domain_id = ? AND a.code IN (?`+strings.Repeat(", ?", len(keys)-1)+`) AND a.deleted_seq = 0
		LEFT`+JoinLinkOfAddress+`WHERE h.id = 1`, args...)
	if err != nil {
		return LinkSet{}, fmt.Errorf("read links: %w", err)
	}
	if !complete {
		return LinkSet{}, ErrIncomplete
	}
	return read, nil
}

// ReadLink is [ReadLinks] for one key.
func ReadLink(ctx context.Context, q sqlscan.Querier, key link.Key) (_ link.Record, epoch string, _ error) {
	read, err := ReadLinks(ctx, q, []link.Key{key})
	return read.Record(key), read.Head.Epoch, err
}

// MaxTopLinks is the length of the list of top links.
const MaxTopLinks = 10_000

// errEnough ends a query early.
var errEnough = errors.New("enough rows")

// ReadTopLinks returns the records of the recently most visited links, most visited first, and the head
// at which they were correct. It stops after maxLinks records, or before their total [link.Record.Size]
// exceeds maxBytes.
func ReadTopLinks(
	ctx context.Context,
	q sqlscan.Querier,
	epoch string,
	maxLinks, maxBytes int,
) ([]link.Record, wire.Position, error) {
	var top []link.Record
	head := wire.Position{Epoch: epoch}
	columns := func(r *link.Record) []any {
		return append([]any{&r.Domain, &r.Code, &head.Seq, &head.BatchID}, RecordFields(r)...)
	}
	collect := func(r link.Record) error {
		maxBytes -= r.Size()
		if maxBytes < 0 {
			return errEnough
		}
		r.Seq = head.Seq
		top = append(top, r)
		return nil
	}
	const query = `
		SELECT l.domain_id, l.code, h.seq, h.batch_id, ` + RecordColumns + `
		FROM top_links t
		JOIN links l ON l.id = t.link_id AND l.deleted_seq = 0
		JOIN change_head h ON h.id = 1 AND h.epoch = ?
		ORDER BY t.heat DESC LIMIT ?`
	err := sqlscan.Each(ctx, q, columns, collect, query, epoch, maxLinks)
	if err != nil && !errors.Is(err, errEnough) {
		return nil, wire.Position{}, fmt.Errorf("read the top links: %w", err)
	}
	return top, head, nil
}

// ReadBans returns the takedowns that are still being written to their links.
func ReadBans(ctx context.Context, q sqlscan.Querier) (link.Bans, error) {
	columns := func(b *link.Ban) []any { return []any{sqlscan.JSON(b)} }
	bans, err := sqlscan.Select(ctx, q, columns, `SELECT ban FROM bans ORDER BY case_id`)
	if err != nil {
		return nil, fmt.Errorf("read the bans: %w", err)
	}
	return bans, nil
}
