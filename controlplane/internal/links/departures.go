package links

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A PastDestination is where a link led until it was edited or deleted.
type PastDestination struct {
	URL   string    `json:"url"`
	Until time.Time `json:"until"`
}

// departed returns the destinations that a write has taken from a link.
func departed(before, after Link) []string {
	if after.Deleted() {
		return slices.Compact(slices.Sorted(slices.Values(before.Destinations())))
	}
	return without(before.Destinations(), after.Destinations())
}

// saveDepartures keeps them for the abuse desk, and forgets what a check had found.
func (s *Store) saveDepartures(ctx context.Context, tx *changelog.Tx, before, after []Link) error {
	var rows [][]any
	for i, l := range after {
		for _, url := range departed(before[i], l) {
			rows = append(rows, []any{l.ID, db.Digest(url), hostKey(link.HostOf(url)), url, tx.Now.UnixMilli()})
		}
		if l.Broken != before[i].Broken {
			if err := s.storeBroken(ctx, tx.Tx, l); err != nil {
				return err
			}
		}
	}
	return s.db.Upsert(
		ctx,
		tx.Tx,
		"past_destinations (link_id, digest, host, url, left_at)",
		rows,
		"left_at = new.left_at",
	)
}

// PastDestinations returns a link's last hundred, the newest first.
func (s *Store) PastDestinations(ctx context.Context, id int64) ([]PastDestination, error) {
	past, err := sqlscan.Select(
		ctx,
		s.db,
		func(p *PastDestination) []any { return []any{&p.URL, sqlscan.Time(&p.Until)} },
		`SELECT url, left_at FROM past_destinations WHERE link_id = ? ORDER BY left_at DESC LIMIT 100`,
		id,
	)
	if err != nil {
		return nil, fmt.Errorf("read past destinations: %w", err)
	}
	return past, nil
}

// OnceLedTo returns the links with a past destination that matches a pattern. It goes
// through no more than so many of the hosts' past destinations, and says how many it has.
func (s *Store) OnceLedTo(ctx context.Context, p link.Pattern, among int) (ids []int64, read int, _ error) {
	type row struct {
		link int64
		url  string
	}
	within, args := hostRange(p)
	err := sqlscan.Each(ctx, s.db, func(r *row) []any { return []any{&r.link, &r.url} }, func(r row) error {
		read++
		if slices.Contains(slices.Collect(link.PatternsOf(r.url)), p) {
			ids = append(ids, r.link)
		}
		return nil
	}, `SELECT link_id, url FROM past_destinations h`+s.db.Using("past_destinations_by_host")+` WHERE `+within+backThrough(p)+`link_id DESC LIMIT ?`,
		append(args, among)...)
	if err != nil {
		return nil, 0, fmt.Errorf("search past destinations: %w", err)
	}
	return ids, read, nil
}
