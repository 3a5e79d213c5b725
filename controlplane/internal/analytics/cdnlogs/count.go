package cdnlogs

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/clickpack"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

// edgeName stands for all CDNs in the breakdown by edge.
const edgeName = "CDN"

// count commits the hits that are held, each with its id, unless that is there already.
func (d *delivery) count(ctx context.Context) error {
	hits := d.hits
	d.hits = nil
	d.bytes = 0
	if len(hits) == 0 {
		return nil
	}
	holders, err := readHolders(ctx, d.DB, hits)
	head, headErr := origin.ReadHead(ctx, d.DB)
	key, keyErr := origin.ReadVisitorKey(ctx, d.DB)
	settings, settingsErr := origin.ReadSettings(ctx, d.DB)
	if err = cmp.Or(err, headErr, keyErr, settingsErr); err != nil {
		return err
	}
	bots := visitor.NewBotDetector(settings.Bots)
	packer := clickpack.New(edgeName, func(field []byte) string { return strings.ToValidUTF8(string(field), "") })
	for len(hits) > 0 {
		var done LineCounts
		data, err := d.Aggregator.Append(
			ctx,
			head.Epoch,
			func(ctx context.Context, tx *sql.Tx) (*wire.ClickBatch, error) {
				seen, err := readSeen(ctx, tx, hits)
				if err != nil {
					return nil, err
				}
				packer.Reset(key, bots)
				for done = (LineCounts{}); done.Lines < len(hits) && !packer.Full(); done.Lines++ {
					h := hits[done.Lines]
					switch rec := holderAt(holders[h.key], h.at); {
					case !rec.Exists():
						done.Ignored++
					case !seen.add(h):
						done.Repeated++
					case packer.Add(h.visit(rec)):
						done.Counted++
					}
				}
				return &packer.Batch, seen.store(ctx, d.DB, tx)
			},
		)
		if err != nil {
			return err
		}
		if done.Counted > 0 {
			d.Stream.PublishCounted(ctx, data)
		}
		hits = hits[done.Lines:]
		d.Counted, d.Repeated, d.Ignored = d.Counted+done.Counted, d.Repeated+done.Repeated, d.Ignored+done.Ignored
	}
	return nil
}

var nowhere visitor.Geo

// visit takes the link's present destination if the line names none.
func (h hit) visit(rec link.Record) *clickpack.Visit {
	target := string(h.Location)
	rec.Disabled = false
	rec.Moderation = link.ModerationNone
	if target == "" || len(target) > link.MaxURLBytes {
		target = cmp.Or(rec.Answer(h.at).Target, rec.URL)
	}
	return &clickpack.Visit{
		Time:   h.at.UnixMilli(),
		Client: h.client(),
		Link:   []byte(rec.LogName()),
		Target: []byte(target),
		Method: h.method(),
		Query:  []byte(h.query),
		Referrer: []byte(
			h.Referrer,
		),
		UserAgent: []byte(h.UserAgent),
		Purpose:   []byte(h.Purpose),
		Geo:       &nowhere,
		Country:   []byte(h.Country),
	}
}

// A holder is a link that has or had a key.
type holder struct {
	link.Record
	made time.Time
}

// readHolders returns them by key, the oldest first.
func readHolders(ctx context.Context, q sqlscan.Querier, hits []hit) (map[link.Key][]holder, error) {
	codes := map[int64][]string{}
	for _, h := range hits {
		codes[h.key.Domain] = append(codes[h.key.Domain], h.key.Code)
	}
	holders := map[link.Key][]holder{}
	for domain, some := range codes {
		found, err := db.SelectIn(ctx, q, func(h *holder) []any {
			return append([]any{&h.Domain, &h.Code, sqlscan.Time(&h.made)}, origin.RecordFields(&h.Record)...)
		}, `SELECT l.domain_id, l.code, l.created_at, `+origin.RecordColumns+` FROM links l WHERE l.code IN %s AND l.domain_id = ?`, some, domain)
		if err != nil {
			return nil, fmt.Errorf("look up the links of a log: %w", err)
		}
		slices.SortFunc(found, func(a, b holder) int { return cmp.Compare(a.ID, b.ID) })
		for _, h := range found {
			holders[h.Key] = append(holders[h.Key], h)
		}
	}
	return holders, nil
}

// holderAt returns the last that was made by a time, or else the first.
func holderAt(holders []holder, at time.Time) (rec link.Record) {
	for i, h := range holders {
		if i == 0 || !h.made.After(at) {
			rec = h.Record
		}
	}
	return rec
}

// seen has the digests of the requests that are counted, by the second in which they were made.
type seen struct {
	digests map[[2]int64]bool
	stored  map[int64][]byte
	grown   map[int64]bool
}

func readSeen(ctx context.Context, tx *sql.Tx, hits []hit) (seen, error) {
	type row struct {
		second  int64
		digests []byte
	}
	seconds := make([]int64, len(hits))
	for i, h := range hits {
		seconds[i] = h.at.Unix()
	}
	rows, err := db.SelectIn(
		ctx,
		tx,
		func(r *row) []any { return []any{&r.second, &r.digests} },
		`SELECT made_at, digests FROM cdn_requests WHERE made_at IN %s`,
		seconds,
	)
	if err != nil {
		return seen{}, fmt.Errorf("read which requests are counted: %w", err)
	}
	s := seen{map[[2]int64]bool{}, map[int64][]byte{}, map[int64]bool{}}
	for _, r := range rows {
		whole := r.digests[:len(r.digests)/8*8] // A damaged row may end within a digest.
		s.stored[r.second] = whole
		for digest := range slices.Chunk(whole, 8) {
			s.digests[[2]int64{r.second, int64(binary.BigEndian.Uint64(digest))}] = true
		}
	}
	return s, nil
}

// add reports whether a hit is new. An id is only unique on one Varnish, so the visitor goes into the digest.
func (s seen) add(h hit) bool {
	second := h.at.Unix()
	digest := db.Digest(fmt.Sprint(h.ID, " ", h.key, " ", h.IP))
	if s.digests[[2]int64{second, digest}] {
		return false
	}
	s.digests[[2]int64{second, digest}] = true
	s.grown[second] = true
	s.stored[second] = binary.BigEndian.AppendUint64(s.stored[second], uint64(digest))
	return true
}

func (s seen) store(ctx context.Context, d *db.DB, tx *sql.Tx) error {
	var rows [][]any
	for second := range s.grown {
		rows = append(rows, []any{second, s.stored[second]})
	}
	return d.Upsert(ctx, tx, "cdn_requests (made_at, digests)", rows, "digests = new.digests")
}

// Job forgets the requests that are too old to be sent again.
func (in *Importer) Job() jobs.Job {
	forget := func(ctx context.Context, before time.Time) (more bool, _ error) {
		_, err := in.DB.ExecContext(ctx, `DELETE FROM cdn_requests WHERE made_at < ?`, before.Unix())
		return false, err
	}
	return jobs.Job{Name: "forget CDNs' requests", Every: time.Minute, Do: jobs.OlderThan(maxAge+24*time.Hour, forget)}
}
