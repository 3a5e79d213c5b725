package cdnlogs

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/clickpack"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

// edgeName stands for all CDNs in the breakdown by edge.
const edgeName = "CDN"

// commitHits counts the buffered hits that have not been counted before. A hit's click and the record of its request
// are committed together.
func (imp *logImport) commitHits(ctx context.Context) error {
	hits := imp.hits
	imp.hits = nil
	imp.hitBytes = 0
	if len(hits) == 0 {
		return nil
	}
	owners, err := readKeyOwners(ctx, imp.DB, hits)
	if err != nil {
		return err
	}
	head, err := origin.ReadHead(ctx, imp.DB)
	if err != nil {
		return err
	}
	visitorKey, err := origin.ReadVisitorKey(ctx, imp.DB)
	if err != nil {
		return err
	}
	settings, err := origin.ReadSettings(ctx, imp.DB)
	if err != nil {
		return err
	}
	bots := visitor.NewBotDetector(settings.Bots)
	packer := clickpack.New(edgeName, func(field []byte) string { return strings.ToValidUTF8(string(field), "") })
	for len(hits) > 0 {
		var done LineCounts
		// The transaction may be retried, so each call starts afresh.
		makeBatch := func(ctx context.Context, tx *sql.Tx) (*wire.ClickBatch, error) {
			counted, err := readCountedRequests(ctx, tx, hits)
			if err != nil {
				return nil, err
			}
			packer.Reset(visitorKey, bots)
			done = packHits(packer, hits, owners, counted)
			return &packer.Batch, counted.save(ctx, imp.DB, tx)
		}
		data, err := imp.Aggregator.Append(ctx, head.Epoch, makeBatch)
		if err != nil {
			return err
		}
		if done.Counted > 0 {
			imp.Stream.PublishCounted(ctx, data)
		}
		hits = hits[done.Lines:]
		imp.Counted += done.Counted
		imp.Repeated += done.Repeated
		imp.Ignored += done.Ignored
	}
	return nil
}

// packHits adds the hits that are new to the packer and to the counted requests, until the packer is full.
func packHits(packer *clickpack.Packer, hits []hit, owners map[link.Key][]keyOwner, counted requestSet) LineCounts {
	var done LineCounts
	for _, h := range hits {
		if packer.Full() {
			break
		}
		done.Lines++
		rec := ownerAt(owners[h.key], h.at)
		if !rec.Exists() {
			done.Ignored++
			continue
		}
		if isNew := counted.add(h); !isNew {
			done.Repeated++
			continue
		}
		if packer.Add(h.visit(rec)) {
			done.Counted++
		}
	}
	return done
}

var unknownGeo visitor.Geo

// visit converts a hit for the packer. If the line names no destination, the link's present one is used.
func (h hit) visit(rec link.Record) *clickpack.Visit {
	target := string(h.Location)
	rec.Disabled = false
	rec.Moderation = link.ModerationNone
	if target == "" || len(target) > link.MaxURLBytes {
		target = cmp.Or(rec.Answer(h.at).Target, rec.URL)
	}
	return &clickpack.Visit{
		Time:      h.at.UnixMilli(),
		Client:    h.client(),
		Link:      []byte(rec.LogName()),
		Target:    []byte(target),
		Method:    h.method(),
		Query:     []byte(h.query),
		Referrer:  []byte(h.Referrer),
		UserAgent: []byte(h.UserAgent),
		Purpose:   []byte(h.Purpose),
		Geo:       &unknownGeo,
		Country:   []byte(h.Country),
	}
}

// A keyOwner is a link that has or had a key, as its own address or as an alias.
type keyOwner struct {
	link.Record
	// createdAt may be before the link got the key. For an owner that has given the key up, updatedAt is when it did.
	createdAt, updatedAt time.Time
}

// readKeyOwners returns the owners of each of the hits' keys, in the order in which they have had them.
func readKeyOwners(ctx context.Context, q sqlscan.Querier, hits []hit) (map[link.Key][]keyOwner, error) {
	codes := map[int64][]string{}
	for _, h := range hits {
		codes[h.key.Domain] = append(codes[h.key.Domain], h.key.Code)
	}
	fields := func(o *keyOwner) []any {
		address := []any{&o.Domain, &o.Code, sqlscan.Time(&o.createdAt), sqlscan.Time(&o.updatedAt)}
		return append(address, origin.RecordFields(&o.Record)...)
	}
	const query = `SELECT a.domain_id, a.code, a.created_at, a.updated_at, ` + origin.RecordColumns + `
		FROM links a` + origin.JoinLinkOfAddress + `WHERE a.code IN %s AND a.domain_id = ?
		ORDER BY a.deleted_seq = 0, a.deleted_seq`
	owners := map[link.Key][]keyOwner{}
	for domain, domainCodes := range codes {
		found, err := db.SelectIn(ctx, q, fields, query, domainCodes, domain)
		if err != nil {
			return nil, fmt.Errorf("look up the links of a log: %w", err)
		}
		for _, o := range found {
			owners[o.Key] = append(owners[o.Key], o)
		}
	}
	return owners, nil
}

// ownerAt returns the last owner that could have had the key at a time: it existed, and the owner before it had given
// the key up. If there is none, it returns the first owner.
func ownerAt(owners []keyOwner, at time.Time) (rec link.Record) {
	for i, o := range owners {
		if i == 0 || !o.createdAt.After(at) && !owners[i-1].updatedAt.After(at) {
			rec = o.Record
		}
	}
	return rec
}
