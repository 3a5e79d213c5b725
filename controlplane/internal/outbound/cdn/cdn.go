// Package cdn purges changed links from the CDNs that cache them. It owns a domain's CDN settings, the clients of the
// providers' APIs, and the purge queue. One job reads the change log into the queue, which is the table purges, and
// another sends the queue within each provider's rate limits.
//
// A purge that arrives before an edge has applied the change is undone by the next cache miss. So a change is purged
// once the live edges have applied it, again when the other edges have, and once more a little later, for the
// responses that were in flight. The type stage describes these steps.
package cdn

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/ratelimit"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// maxCallsBeforeHostPurge bounds the calls that a domain's waiting links may need. If they need more, the whole host
// is purged with one call.
const maxCallsBeforeHostPurge = 5

// EdgeProgress tells how far the edges have applied the change log. The registry of edges implements it.
type EdgeProgress interface {
	// Watermarks returns the last change that all live edges have applied, and the last that all edges have applied.
	Watermarks(ctx context.Context) (live, all int64, err error)
}

// A Purger is one control plane's handle on the purge queue.
type Purger struct {
	db      *db.DB
	edges   EdgeProgress
	limiter *ratelimit.Limiter
	client  *http.Client
	log     *slog.Logger
	// queued is woken when rows are added to the queue.
	queued jobs.Waker

	mu    sync.Mutex
	calls map[CallKind]int64
}

// A CallKind is the labels by which calls to providers are counted.
type CallKind struct {
	Provider string
	Accepted bool
}

// New returns a purger that calls the providers through the given client.
func New(d *db.DB, edges EdgeProgress, limiter *ratelimit.Limiter, client *http.Client, log *slog.Logger) *Purger {
	return &Purger{
		db:      d,
		edges:   edges,
		limiter: limiter,
		client:  client,
		log:     log,
		queued:  jobs.NewWaker(),
		calls:   map[CallKind]int64{},
	}
}

// Jobs returns the job that fills the purge queue, and the job that sends it.
func (p *Purger) Jobs() []jobs.Job {
	return []jobs.Job{
		{Name: "queue purges", Every: 200 * time.Millisecond, Do: jobs.Until(p.enqueueNext)},
		{Name: "purge CDNs", Every: time.Second, Do: p.retryQueue().Run},
	}
}

// A target is a domain whose CDN has been allowed to cache, and has an account to purge with.
type target struct {
	link.Domain
	CacheState
}

// readTargets returns the targets by the domain's id.
func readTargets(ctx context.Context, q sqlscan.Querier) (map[int64]target, error) {
	states, err := ReadCacheStates(ctx, q)
	if err != nil || len(states) == 0 {
		return nil, err
	}
	domains, err := origin.ReadDomains(ctx, q)
	if err != nil {
		return nil, err
	}
	targets := map[int64]target{}
	for _, d := range domains {
		if state := states[d.ID]; state.FirstCachedSeq != 0 && state.Account.IsSet() {
			targets[d.ID] = target{Domain: d, CacheState: state}
		}
	}
	return targets, nil
}

// A Backlog describes the purges of a domain that have never been sent, or whose last call has failed.
type Backlog struct {
	Waiting int64     `json:"waiting"`
	Since   time.Time `json:"since,omitzero"`
	Failure string    `json:"failure,omitempty" doc:"Why the last call to the provider failed."`
}

// Backlogs returns the backlog of each domain that has one, by the domain's id.
func (p *Purger) Backlogs(ctx context.Context) (map[int64]Backlog, error) {
	const query = `SELECT domain_id, COUNT(*), MIN(made_at), MAX(failure) FROM purges
		WHERE stage = ? OR failure <> '' GROUP BY domain_id`
	type row struct {
		domain int64
		Backlog
	}
	backlogs := map[int64]Backlog{}
	columns := func(r *row) []any { return []any{&r.domain, &r.Waiting, sqlscan.Time(&r.Since), &r.Failure} }
	collect := func(r row) error {
		backlogs[r.domain] = r.Backlog
		return nil
	}
	if err := sqlscan.Each(ctx, p.db, columns, collect, query, int(awaitingLiveEdges)); err != nil {
		return nil, fmt.Errorf("read the queue of purges: %w", err)
	}
	return backlogs, nil
}

// EachCallCount calls visit with the number of calls of each kind that this control plane has made.
func (p *Purger) EachCallCount(visit func(CallKind, int64)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for kind, n := range p.calls {
		visit(kind, n)
	}
}

func (p *Purger) countCall(kind CallKind) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls[kind]++
}
