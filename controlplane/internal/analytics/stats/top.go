package stats

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A link is rising if its last minutes brought a few clicks, and at least twice
// as many as its pace in the time before would have.
const (
	risingMinutes, usualMinutes = 10, 60
	minRising                   = 5
)

// A RankedLink is a link's place in a ranking.
type RankedLink struct {
	Link links.Link
	// Clicks is those of the time asked about, and Expected, for a rising link,
	// what its earlier pace would have brought.
	Clicks, Expected int64
}

// Top returns the links with the most clicks. Folded tallies name the candidates,
// and the links' own give their counts.
func (s *Reporter) Top(ctx context.Context, actor accounts.Actor, q Query, limit int) ([]RankedLink, error) {
	var standings []RankedLink
	err := s.look(ctx, actor, q, func(ctx context.Context, v *view) error {
		sum, err := v.sum(ctx, v.frame.Span)
		if err == nil {
			standings, err = v.standings(ctx, sum, limit)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return s.rank(ctx, actor, standings, limit)
}

// standings returns the candidates for the first places in the frame, in no order.
func (v *view) standings(ctx context.Context, sum *rollup.Rollup, places int) (standings []RankedLink, _ error) {
	counts, err := v.leaders(ctx, sum, 2*places+10, v.frame.Span)
	for id, c := range counts {
		if c[0] > 0 {
			standings = append(standings, RankedLink{Link: links.Link{ID: id}, Clicks: c[0]})
		}
	}
	return standings, err
}

// Rising returns the links whose clicks are furthest above their earlier pace.
func (s *Reporter) Rising(
	ctx context.Context,
	actor accounts.Actor,
	subject clicks.Subject,
	limit int,
) ([]RankedLink, error) {
	end := rollup.MinuteOf(time.Now()) + 1
	late := rollup.Span{From: end - risingMinutes, To: end}
	usual := rollup.Span{From: late.From - usualMinutes, To: late.From}
	var standings []RankedLink
	err := s.look(ctx, actor, Query{Subject: subject}, func(ctx context.Context, v *view) error {
		sum, err := v.sum(ctx, rollup.Span{From: late.From - late.From%rollup.Quarter, To: end + rollup.Quarter})
		if err != nil {
			return err
		}
		counts, err := v.leaders(ctx, sum, rollup.MaxValues, usual, late)
		for id, c := range counts {
			if expected := c[0] * risingMinutes / usualMinutes; c[1] >= max(minRising, 2*expected) {
				standings = append(standings, RankedLink{Link: links.Link{ID: id}, Clicks: c[1], Expected: expected})
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return s.rank(ctx, actor, standings, limit)
}

// leaders finds the n links that lead in a sum, and counts their clicks in spans,
// which go forward in time.
func (v *view) leaders(
	ctx context.Context,
	sum *rollup.Rollup,
	n int,
	spans ...rollup.Span,
) (map[int64][]int64, error) {
	ids, err := v.firstLive(ctx, sum.TopLinks(), n)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	return v.count(ctx, ids, spans)
}

// firstLive returns the first n of the links that are not deleted.
func (v *view) firstLive(ctx context.Context, ids []int64, n int) (first []int64, _ error) {
	for some := range slices.Chunk(ids, min(n, db.MaxIn)) {
		list, args := db.In(some)
		live, err := sqlscan.Select(
			ctx,
			v.tx,
			sqlscan.One[int64],
			`SELECT id FROM links WHERE deleted_seq = 0 AND id IN `+list,
			args...)
		if err != nil {
			return nil, fmt.Errorf("read links: %w", err)
		}
		if first = append(
			first,
			slices.DeleteFunc(some, func(id int64) bool { return !slices.Contains(live, id) })...); len(
			first,
		) >= n {
			return first[:n], nil
		}
	}
	return first, nil
}

// rank returns the best standings with their links filled in.
func (s *Reporter) rank(
	ctx context.Context,
	actor accounts.Actor,
	standings []RankedLink,
	limit int,
) ([]RankedLink, error) {
	slices.SortFunc(standings, func(a, b RankedLink) int {
		return cmp.Or(cmp.Compare(b.Clicks-b.Expected, a.Clicks-a.Expected), cmp.Compare(b.Link.ID, a.Link.ID))
	})
	ids := make([]int64, len(standings))
	for i, st := range standings {
		ids[i] = st.Link.ID
	}
	found, err := s.links.GetMany(ctx, actor, ids)
	var best []RankedLink
	for _, st := range standings {
		if l, ok := found[st.Link.ID]; ok && len(best) < limit {
			st.Link = l
			best = append(best, st)
		}
	}
	return best, err
}
