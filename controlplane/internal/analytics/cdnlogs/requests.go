package cdnlogs

import (
	"context"
	"database/sql"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
)

// A requestSet has the digests of counted requests, by the second in which they were made. It mirrors some rows of the
// table cdn_requests.
type requestSet struct {
	digests map[requestID]bool
	stored  map[int64][]byte
	changed map[int64]bool
}

type requestID struct{ second, digest int64 }

// readCountedRequests returns the counted requests of the seconds in which the hits were made.
func readCountedRequests(ctx context.Context, tx *sql.Tx, hits []hit) (requestSet, error) {
	type row struct {
		second  int64
		digests []byte
	}
	seconds := make([]int64, len(hits))
	for i, h := range hits {
		seconds[i] = h.at.Unix()
	}
	rows, err := db.SelectIn(ctx, tx,
		func(r *row) []any { return []any{&r.second, &r.digests} },
		`SELECT made_at, digests FROM cdn_requests WHERE made_at IN %s`, seconds)
	if err != nil {
		return requestSet{}, fmt.Errorf("read which requests are counted: %w", err)
	}
	s := requestSet{digests: map[requestID]bool{}, stored: map[int64][]byte{}, changed: map[int64]bool{}}
	for _, r := range rows {
		whole := r.digests[:len(r.digests)/8*8] // A damaged row may end within a digest.
		s.stored[r.second] = whole
		for digest := range slices.Chunk(whole, 8) {
			s.digests[requestID{second: r.second, digest: int64(binary.BigEndian.Uint64(digest))}] = true
		}
	}
	return s, nil
}

// add adds a hit's request, and reports whether it is new. A request id is unique only within one Varnish server, so
// the digest also covers the link's key and the visitor's address.
func (s requestSet) add(h hit) bool {
	second := h.at.Unix()
	digest := db.Digest(fmt.Sprint(h.ID, " ", h.key, " ", h.IP))
	id := requestID{second: second, digest: digest}
	if s.digests[id] {
		return false
	}
	s.digests[id] = true
	s.changed[second] = true
	s.stored[second] = binary.BigEndian.AppendUint64(s.stored[second], uint64(digest))
	return true
}

func (s requestSet) save(ctx context.Context, d *db.DB, tx *sql.Tx) error {
	var rows [][]any
	for second := range s.changed {
		rows = append(rows, []any{second, s.stored[second]})
	}
	return d.Upsert(ctx, tx, "cdn_requests (made_at, digests)", rows, "digests = new.digests")
}

// Job returns the job that deletes the digests of requests that are too old to be imported again.
func (in *Importer) Job() jobs.Job {
	forget := func(ctx context.Context, before time.Time) (more bool, _ error) {
		_, err := in.DB.ExecContext(ctx, `DELETE FROM cdn_requests WHERE made_at < ?`, before.Unix())
		return false, err
	}
	return jobs.Job{Name: "forget CDNs' requests", Every: time.Minute, Do: jobs.OlderThan(maxAge+24*time.Hour, forget)}
}
