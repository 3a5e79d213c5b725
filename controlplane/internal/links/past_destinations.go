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

// removedDestinations returns the destinations that a write has removed from a link.
func removedDestinations(before, after Link) []string {
	if after.Deleted() {
		return slices.Compact(slices.Sorted(slices.Values(before.Destinations())))
	}
	return without(before.Destinations(), after.Destinations())
}

// savePastDestinations keeps removed destinations for the abuse desk, and clears the result of their last check.
func (s *Store) savePastDestinations(ctx context.Context, tx *changelog.Tx, before, after []Link) error {
	var rows [][]any
	for i, l := range after {
		for _, url := range removedDestinations(before[i], l) {
			rows = append(rows, []any{l.ID, db.Digest(url), hostKey(link.HostOf(url)), url, tx.Now.UnixMilli()})
		}
		if l.Broken != before[i].Broken {
			if err := s.storeBroken(ctx, tx.Tx, l); err != nil {
				return err
			}
		}
	}
	return s.db.Upsert(ctx, tx.Tx,
		"past_destinations (link_id, digest, host, url, left_at)", rows, "left_at = new.left_at")
}

// PastDestinations returns the last hundred destinations that were removed from a link, the newest first.
func (s *Store) PastDestinations(ctx context.Context, id int64) ([]PastDestination, error) {
	past, err := sqlscan.Select(ctx, s.db,
		func(p *PastDestination) []any { return []any{&p.URL, sqlscan.Time(&p.Until)} },
		`SELECT url, left_at FROM past_destinations WHERE link_id = ? ORDER BY left_at DESC LIMIT 100`, id)
	if err != nil {
		return nil, fmt.Errorf("read past destinations: %w", err)
	}
	return past, nil
}

// IDsByPastDestination returns the links with a past destination that matches a pattern. It reads at most maxRows past
// destinations of the pattern's hosts, and also returns how many it has read.
func (s *Store) IDsByPastDestination(
	ctx context.Context,
	p link.Pattern,
	maxRows int,
) (ids []int64, read int, _ error) {
	type row struct {
		link int64
		url  string
	}
	columns := func(r *row) []any { return []any{&r.link, &r.url} }
	visit := func(r row) error {
		read++
		if slices.Contains(slices.Collect(link.PatternsOf(r.url)), p) {
			ids = append(ids, r.link)
		}
		return nil
	}
	within, args := hostRange(p)
	query := `SELECT link_id, url FROM past_destinations h` + s.db.UseIndex("past_destinations_by_host") +
		` WHERE ` + within + descendingOrder(p) + `link_id DESC LIMIT ?`
	args = append(args, maxRows)
	if err := sqlscan.Each(ctx, s.db, columns, visit, query, args...); err != nil {
		return nil, 0, fmt.Errorf("search past destinations: %w", err)
	}
	return ids, read, nil
}
