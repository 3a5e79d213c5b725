package stats

import (
	"context"
	"strconv"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/links"
)

// Trends returns the clicks of links on each of the last days, oldest day first. It leaves out the links of other
// workspaces than the actor's, and the links that have no clicks in the rollups.
func (s *Reporter) Trends(
	ctx context.Context,
	actor accounts.Actor,
	listed []links.Link,
	days int,
) (trends map[int64][]int64, err error) {
	var ids []int64
	for _, l := range listed {
		if l.Workspace == actor.Workspace && l.Clicks > l.EarlierClicks {
			ids = append(ids, l.ID)
		}
	}
	if len(ids) == 0 {
		return nil, nil
	}
	q := Query{Last: strconv.Itoa(days) + "d"}
	err = s.withSnapshot(ctx, actor, q, func(ctx context.Context, snap *snapshot) error {
		var spans []rollup.Span
		for at := snap.window.From; at < snap.window.To; {
			day := rollup.ByDay.Around(at, snap.window.zone)
			spans = append(spans, day)
			at = day.To
		}
		// The span is empty, because only the staged series of each link is needed, and not their sum.
		if err := snap.addStaged(ctx, snap.interner.New(), rollup.Span{}); err != nil {
			return err
		}
		trends, err = snap.countByLink(ctx, ids, spans)
		return err
	})
	return trends, err
}
