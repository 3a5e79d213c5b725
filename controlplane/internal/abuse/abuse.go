// Package abuse keeps bad links off the short domains. The [Warden] judges each write
// by the policy, the lists and the feeds. The [Desk] keeps the cases: each takedown,
// report, flag and review is one, with its links, its decisions and their effect.
// A link's hold is the greatest effect among its cases, so undoing one lifts no other.
package abuse

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const maxReasonLength = 500

// A Desk is where moderators and detectors act on links that exist.
type Desk struct {
	*Warden
	links *links.Store
	// outbound fetches feeds.
	outbound *http.Client

	unsettled jobs.Waker
	// pastDamage has the cases and rounds whose links all have their holds, but for damaged ones.
	// Only the job that spreads decisions uses it.
	pastDamage map[[2]int64]bool
}

// NewDesk returns the desk for a store that the warden guards.
func NewDesk(w *Warden, store *links.Store, outbound *http.Client) *Desk {
	return &Desk{
		Warden:     w,
		links:      store,
		outbound:   outbound,
		unsettled:  jobs.NewWaker(),
		pastDamage: map[[2]int64]bool{},
	}
}

// Jobs returns the desk's background work. Scanners see every link again after rescan.
func (d *Desk) Jobs(stream *clicks.Stream, rescan time.Duration) []jobs.Job {
	all := []jobs.Job{
		{Name: "carry out decisions on links", Every: time.Second, Wake: d.unsettled, Do: d.spreadAll},
		{Name: "refresh feeds", Every: 2 * time.Second, Do: d.refreshFeeds},
		{Name: "watch traffic", Every: time.Second, Do: func(ctx context.Context) error {
			stream.Consume(ctx, d.trafficWatch()) // on one control plane, which so sees all of a link's clicks
			return nil
		}},
	}
	for _, s := range d.scanners {
		all = append(
			all,
			jobs.Job{Name: "scan links with " + s.Name, Every: time.Second, Do: jobs.Until(d.newScan(s, rescan).step)},
		)
	}
	return all
}

func checkReason(reason string) error { return links.CheckText("reason", reason, maxReasonLength) }

// readBodies returns the JSON in the one column of a query.
func readBodies[T any](ctx context.Context, q sqlscan.Querier, query string, args ...any) ([]T, error) {
	found, err := sqlscan.Select(ctx, q, func(v *T) []any { return []any{sqlscan.JSON(v)} }, query, args...)
	if err != nil {
		return nil, fmt.Errorf("read the abuse desk's records: %w", err)
	}
	return found, nil
}
