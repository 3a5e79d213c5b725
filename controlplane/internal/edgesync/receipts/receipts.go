// Package receipts tells a writer how far a change has come: which edges have acknowledged it, and whether CDNs have
// purged their copies.
package receipts

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/registry"
	"github.com/edgelink/edgelink/internal/metrics"
)

// maxWait is how long a write waits for live edges.
const maxWait = time.Second

// The statuses of a receipt.
const (
	Confirmed = "confirmed"
	Pending   = "pending"
	Partial   = "partial"
)

// A Receipt says how far a change has come.
type Receipt struct {
	Seq         int64    `json:"seq"`
	Status      string   `json:"status" enum:"confirmed,pending,partial" doc:"The status confirmed means that no registered edge will give the old answer again. The status pending means that a live edge is slow, or that a case has yet to reach all its links. The status partial means that only silent edges lack the change."`
	Pending     []string `json:"pending" nullable:"false" doc:"Live edges that have not applied the change."`
	Unreachable []string `json:"unreachable" nullable:"false" doc:"Silent edges that have not applied the change."`
	CDN         string   `json:"cdn,omitempty" enum:"pending,failing,partial,purged" doc:"How far the change has been purged from CDNs. The state partial means that it has been purged, and will be purged again when the remaining edges have applied it. The field is left out if no CDN can have a copy."`
}

// A CDNState returns how far the changes up to seq have been purged from CDNs, as the value of a receipt's CDN field.
type CDNState func(ctx context.Context, epoch string, seq int64) (string, error)

// An Issuer computes receipts from the edges' acknowledgements.
type Issuer struct {
	changes   *changelog.Log
	registry  *registry.Registry
	cdnState  CDNState
	durations *prometheus.HistogramVec
}

// NewIssuer returns an issuer for the edges of a registry.
func NewIssuer(changes *changelog.Log, edges *registry.Registry, cdnState CDNState) *Issuer {
	options := prometheus.HistogramOpts{
		Name:    metrics.Prefix + "receipt_seconds",
		Help:    "From a write's commit to its receipt, by the receipt's status.",
		Buckets: metrics.DurationBuckets[:],
	}
	return &Issuer{
		changes:   changes,
		registry:  edges,
		cdnState:  cdnState,
		durations: prometheus.NewHistogramVec(options, []string{"status"}),
	}
}

// Collector returns the histogram of how long writes wait for their receipts.
func (i *Issuer) Collector() prometheus.Collector { return i.durations }

// Await returns the receipt as soon as every live edge has acknowledged the sync point, or else after a second.
// It does not wait for a silent edge.
func (i *Issuer) Await(ctx context.Context, point changelog.SyncPoint) Receipt {
	var receipt Receipt
	i.registry.WaitUntil(ctx, point.Edges, maxWait, func(edges []registry.Status) bool {
		receipt = summarize(point, edges)
		return len(receipt.Pending) == 0
	})
	if !point.CommittedAt.IsZero() {
		i.durations.WithLabelValues(receipt.Status).Observe(time.Since(point.CommittedAt).Seconds())
	}
	receipt.CDN = i.cdnField(ctx, point)
	return receipt
}

// Get returns the present state of an earlier write, without waiting.
func (i *Issuer) Get(ctx context.Context, seq int64) (Receipt, error) {
	point, err := i.changes.SyncPointAt(ctx, seq)
	if err != nil {
		return Receipt{}, err
	}
	receipt := summarize(point, i.registry.Statuses(point.Edges))
	receipt.CDN = i.cdnField(ctx, point)
	return receipt, nil
}

// cdnField returns the CDN field of a receipt. It is empty for new links, of which no CDN has a copy.
func (i *Issuer) cdnField(ctx context.Context, point changelog.SyncPoint) string {
	if point.OnlyAddsLinks {
		return ""
	}
	state, err := i.cdnState(ctx, point.Epoch, point.Seq)
	// The write has been committed and must be answered, so an error makes the state pending.
	if err != nil || state != "" && point.Incomplete {
		return Pending
	}
	return state
}

// summarize returns the receipt that the edges' acknowledgements add up to.
func summarize(point changelog.SyncPoint, edges []registry.Status) Receipt {
	r := Receipt{
		Seq:         cmp.Or(point.RequestedSeq, point.Seq),
		Status:      Confirmed,
		Pending:     []string{},
		Unreachable: []string{},
	}
	for _, e := range edges {
		switch {
		case e.HasApplied(point.Epoch, point.Seq):
		case e.Live():
			r.Pending = append(r.Pending, e.Name)
		default:
			r.Unreachable = append(r.Unreachable, e.Name)
		}
	}
	switch {
	case len(r.Pending) > 0 || point.Incomplete:
		r.Status = Pending
	case len(r.Unreachable) > 0:
		r.Status = Partial
	}
	return r
}
