package stats

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A link is rising if its recent minutes brought at least minRisingClicks, and at least twice as many clicks as its
// rate in the baseline minutes before them would have brought.
const (
	recentMinutes   = 10
	baselineMinutes = 60
	minRisingClicks = 5
)

// A RankedLink is an entry in a ranking of links.
type RankedLink struct {
	Link links.Link
	// Clicks is the link's clicks in the period of the ranking.
	Clicks int64
	// Expected is how many clicks a rising link's earlier rate would have brought.
	Expected int64
}

// Top returns the links with the most clicks. The scope's rollups keep only the heavy hitters, so they name the
// candidates, and each candidate's own rollups give its exact count.
func (s *Reporter) Top(ctx context.Context, actor accounts.Actor, q Query, limit int) ([]RankedLink, error) {
	var candidates []RankedLink
	err := s.withSnapshot(ctx, actor, q, func(ctx context.Context, snap *snapshot) error {
		sum, err := snap.sum(ctx, snap.window.Span)
		if err != nil {
			return err
		}
		candidates, err = snap.topCandidates(ctx, sum, limit)
		return err
	})
	if err != nil {
		return nil, err
	}
	return s.rank(ctx, actor, candidates, limit)
}

// topCandidates returns the links that may be among the top limit in the window, in no order.
func (s *snapshot) topCandidates(ctx context.Context, sum *rollup.Rollup, limit int) ([]RankedLink, error) {
	counts, err := s.countTopLinks(ctx, sum, 2*limit+10, s.window.Span)
	if err != nil {
		return nil, err
	}
	if err := s.limitToDomain(ctx, counts, sum); err != nil {
		return nil, err
	}
	var candidates []RankedLink
	for id, bySpan := range counts {
		if bySpan[0] > 0 {
			candidates = append(candidates, RankedLink{Link: links.Link{ID: id}, Clicks: bySpan[0]})
		}
	}
	return candidates, nil
}

// limitToDomain corrects the counts of the links that have had addresses outside the scope's domain. Their own rollups
// include the clicks on those, so they get the counts that the domain's rollups have kept.
func (s *snapshot) limitToDomain(ctx context.Context, counts map[int64][]int64, sum *rollup.Rollup) error {
	if s.scope.Domain == 0 {
		return nil
	}
	query := `SELECT DISTINCT l.id FROM links a` + s.db.UseIndex("links_by_alias") + ` JOIN links l ON l.id = a.alias_of
		WHERE a.alias_of IN %s AND a.domain_id <> l.domain_id`
	ids, err := db.SelectIn(ctx, s.tx, sqlscan.One[int64], query, slices.Collect(maps.Keys(counts)))
	if err != nil {
		return fmt.Errorf("read aliases: %w", err)
	}
	onDomain := sum.LinkClicks()
	for _, id := range ids {
		counts[id] = []int64{onDomain[id]}
	}
	return nil
}

// Rising returns the links whose recent clicks are furthest above their earlier rate.
func (s *Reporter) Rising(
	ctx context.Context,
	actor accounts.Actor,
	subject clicks.Subject,
	limit int,
) ([]RankedLink, error) {
	end := rollup.MinuteOf(time.Now()) + 1
	recent := rollup.Span{From: end - recentMinutes, To: end}
	baseline := rollup.Span{From: recent.From - baselineMinutes, To: recent.From}
	// The candidates come from whole quarters of an hour, so that no stored rollup is cut.
	wholeQuarters := rollup.Span{From: recent.From - recent.From%rollup.Quarter, To: end + rollup.Quarter}
	var candidates []RankedLink
	err := s.withSnapshot(ctx, actor, Query{Subject: subject}, func(ctx context.Context, snap *snapshot) error {
		sum, err := snap.sum(ctx, wholeQuarters)
		if err != nil {
			return err
		}
		counts, err := snap.countTopLinks(ctx, sum, rollup.MaxValues, baseline, recent)
		if err != nil {
			return err
		}
		for id, bySpan := range counts {
			expected := bySpan[0] * recentMinutes / baselineMinutes
			actual := bySpan[1]
			if actual >= max(minRisingClicks, 2*expected) {
				candidates = append(
					candidates,
					RankedLink{Link: links.Link{ID: id}, Clicks: actual, Expected: expected},
				)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s.rank(ctx, actor, candidates, limit)
}

// countTopLinks finds the n links with the most clicks in a sum, and counts their clicks in each of the spans, which
// must be in the order of time.
func (s *snapshot) countTopLinks(
	ctx context.Context,
	sum *rollup.Rollup,
	n int,
	spans ...rollup.Span,
) (map[int64][]int64, error) {
	ids, err := s.firstUndeleted(ctx, sum.TopLinks(), n)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	return s.countByLink(ctx, ids, spans)
}

// firstUndeleted returns the first n of the links that are not deleted.
func (s *snapshot) firstUndeleted(ctx context.Context, ids []int64, n int) (first []int64, _ error) {
	for chunk := range slices.Chunk(ids, min(n, db.MaxIn)) {
		list, args := db.In(chunk)
		query := `SELECT id FROM links WHERE deleted_seq = 0 AND id IN ` + list
		undeleted, err := sqlscan.Select(ctx, s.tx, sqlscan.One[int64], query, args...)
		if err != nil {
			return nil, fmt.Errorf("read links: %w", err)
		}
		for _, id := range chunk {
			if slices.Contains(undeleted, id) {
				first = append(first, id)
			}
		}
		if len(first) >= n {
			return first[:n], nil
		}
	}
	return first, nil
}

// rank sorts candidates, of whose links only the ids are set, and returns the best with their links filled in.
func (s *Reporter) rank(
	ctx context.Context,
	actor accounts.Actor,
	candidates []RankedLink,
	limit int,
) ([]RankedLink, error) {
	slices.SortFunc(candidates, func(a, b RankedLink) int {
		return cmp.Or(cmp.Compare(b.Clicks-b.Expected, a.Clicks-a.Expected), cmp.Compare(b.Link.ID, a.Link.ID))
	})
	ids := make([]int64, len(candidates))
	for i, c := range candidates {
		ids[i] = c.Link.ID
	}
	found, err := s.links.GetMany(ctx, actor, ids)
	if err != nil {
		return nil, err
	}
	var best []RankedLink
	for _, c := range candidates {
		if l, ok := found[c.Link.ID]; ok && len(best) < limit {
			c.Link = l
			best = append(best, c)
		}
	}
	return best, nil
}
