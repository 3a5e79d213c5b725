// Package cdn keeps what CDNs hold in step with the links. It follows the change log into
// a queue in the database, and works that off within each provider's limits.
//
// A purge that comes before an edge has the change is undone by the next miss. So a change
// is purged once the live edges have it, again when any others have, and once more a little
// later for the answers that were on their way meanwhile.
package cdn

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/registry"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/ratelimit"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// Past hostBatches calls' worth of links, the whole host is purged.
const maxCallsBeforeHostPurge = 5

// A stage is what a row of the queue waits for. They are stored by number.
type stage int

const (
	// awaitingLiveEdges has not been purged at all.
	awaitingLiveEdges stage = iota
	awaitingAllEdges
	// awaitingPropagation has been accepted by a provider that takes its time.
	awaitingPropagation
	awaitingFinalPurge
)

// A Purger is one control plane's handle on the queue.
type Purger struct {
	db       *db.DB
	registry *registry.Registry
	limiter  *ratelimit.Limiter
	client   *http.Client
	log      *slog.Logger
	queued   jobs.Waker

	mu    sync.Mutex
	calls map[CallKind]int64
}

// An CallKind is a kind of call to a provider.
type CallKind struct {
	Provider string
	Accepted bool
}

// New returns a purger whose calls go through the client.
func New(
	d *db.DB,
	edges *registry.Registry,
	limiter *ratelimit.Limiter,
	client *http.Client,
	log *slog.Logger,
) *Purger {
	return &Purger{
		db:       d,
		registry: edges,
		limiter:  limiter,
		client:   client,
		log:      log,
		queued:   jobs.NewWaker(),
		calls:    map[CallKind]int64{},
	}
}

// Jobs returns the work that fills and empties the queue.
func (p *Purger) Jobs() []jobs.Job {
	return []jobs.Job{
		{Name: "queue purges", Every: 200 * time.Millisecond, Do: jobs.Until(p.enqueueNext)},
		{Name: "purge CDNs", Every: time.Second, Do: p.sendAll},
	}
}

// A target is a domain that can be purged, and may have to be.
type target struct {
	link.Domain
	CacheState
}

func readTargets(ctx context.Context, q sqlscan.Querier) (map[int64]target, error) {
	states, err := ReadCacheStates(ctx, q)
	if len(states) == 0 {
		return nil, err
	}
	all, err := origin.ReadDomains(ctx, q)
	targets := map[int64]target{}
	for _, d := range all {
		if c := states[d.ID]; c.FirstCachedSeq != 0 && c.Account.IsSet() {
			targets[d.ID] = target{d, c}
		}
	}
	return targets, err
}

// A Backlog is the purges of a domain that have not been made once.
type Backlog struct {
	Waiting int64     `json:"waiting"`
	Since   time.Time `json:"since,omitzero"`
	Failure string    `json:"failure,omitempty" doc:"Why the last call failed."`
}

// Backlogs returns them by the id of their domain.
func (p *Purger) Backlogs(ctx context.Context) (map[int64]Backlog, error) {
	type row struct {
		domain int64
		Backlog
	}
	all := map[int64]Backlog{}
	err := sqlscan.Each(
		ctx,
		p.db,
		func(r *row) []any { return []any{&r.domain, &r.Waiting, sqlscan.Time(&r.Since), &r.Failure} },
		func(r row) error { all[r.domain] = r.Backlog; return nil },
		`SELECT domain_id, COUNT(*), MIN(made_at), MAX(failure) FROM purges WHERE stage = ? OR failure <> '' GROUP BY domain_id`,
		int(awaitingLiveEdges),
	)
	if err != nil {
		return nil, fmt.Errorf("read the queue of purges: %w", err)
	}
	return all, nil
}

// EachCallCount visits the numbers of calls that this control plane has made.
func (p *Purger) EachCallCount(visit func(CallKind, int64)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for outcome, n := range p.calls {
		visit(outcome, n)
	}
}

func (p *Purger) countCall(o CallKind) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls[o]++
}
