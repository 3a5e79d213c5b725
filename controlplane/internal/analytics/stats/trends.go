package stats

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// Trends returns the clicks of some links of the actor's workspace on each of the last
// days, the oldest first.
func (s *Reporter) Trends(
	ctx context.Context,
	actor accounts.Actor,
	of []links.Link,
	days int,
) (trends map[int64][]int64, err error) {
	var ids []int64
	for _, l := range of {
		if l.Workspace == actor.Workspace && l.Clicks > l.EarlierClicks {
			ids = append(ids, l.ID)
		}
	}
	if len(ids) == 0 {
		return nil, nil
	}
	err = s.look(ctx, actor, Query{Last: strconv.Itoa(days) + "d"}, func(ctx context.Context, v *view) error {
		var spans []rollup.Span
		for at := v.frame.From; at < v.frame.To; at = spans[len(spans)-1].To {
			spans = append(spans, rollup.ByDay.Around(at, v.frame.zone))
		}
		if err := v.addParked(ctx, v.book.New(), rollup.Span{}); err != nil {
			return err
		}
		trends, err = v.count(ctx, ids, spans)
		return err
	})
	return trends, err
}

// count returns the clicks of links in each of the spans, which go forward in time. The
// parked clicks must have been read.
func (v *view) count(ctx context.Context, ids []int64, spans []rollup.Span) (map[int64][]int64, error) {
	type stored struct {
		shelf  string
		series []byte
	}
	byShelf := linkShelves(v.scope.Workspace, ids)
	list, args := db.In(slices.Collect(maps.Keys(byShelf)))
	within, bounds := overlapping(rollup.Span{From: spans[0].From, To: spans[len(spans)-1].To})
	rows, err := sqlscan.Select(ctx, v.tx, func(s *stored) []any { return []any{&s.shelf, &s.series} },
		`SELECT shelf, series FROM tallies WHERE shelf IN `+list+within, append(args, bounds...)...)
	if err != nil {
		return nil, fmt.Errorf("read series: %w", err)
	}

	counts := map[int64][]int64{}
	for _, id := range ids {
		for _, span := range spans {
			counts[id] = append(counts[id], v.fresh[id].Within(span).Clicks)
		}
	}
	for _, r := range rows {
		sums := counts[byShelf[r.shelf]]
		// A damaged series adds nothing here. The link's own report says that it is incomplete.
		_ = rollup.ScanSeries(r.series, func(at rollup.Minute, c rollup.Count) {
			for i, span := range spans {
				if span.Has(at) {
					sums[i] += c.Clicks
				}
			}
		})
	}
	return counts, nil
}
