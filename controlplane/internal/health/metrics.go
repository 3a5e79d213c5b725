package health

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/bloom"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/cdn"
	"github.com/edgelink/edgelink/internal/metrics"
	"github.com/edgelink/edgelink/internal/origin"
)

// Metrics serves the control plane's metrics. It counts and times the requests to the admin port, and reads all other
// figures from their owners at each scrape.
type Metrics struct {
	http.Handler
	requests  *prometheus.CounterVec
	durations *prometheus.HistogramVec
}

// NewMetrics returns the metrics of the monitor's control plane. They include the extra collector unless it is nil.
func (m *Monitor) NewMetrics(extra prometheus.Collector) *Metrics {
	requests := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: metrics.Prefix + "api_requests_total",
		Help: "Requests that the admin port has answered.",
	}, []string{"route", "status"})
	durations := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    metrics.Prefix + "api_request_duration_seconds",
		Help:    "How long the admin port took to answer a request.",
		Buckets: metrics.DurationBuckets[:],
	}, []string{"route"})

	backends := metrics.Backends{Primary: m.DB.DB, Redis: m.Redis, NATS: m.NATS}
	if m.DB.Replica != nil {
		backends.Replica = m.DB.Replica.DB.DB
	}
	collectors := []prometheus.Collector{requests, durations, m.Receipts.Collector()}
	if extra != nil {
		collectors = append(collectors, extra)
	}
	return &Metrics{
		Handler:   metrics.Handler(backends, m.collect, collectors...),
		requests:  requests,
		durations: durations,
	}
}

// ObserveRequest records one request under the pattern of its route.
func (m *Metrics) ObserveRequest(route string, status int, took time.Duration) {
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
	m.durations.WithLabelValues(route).Observe(took.Seconds())
}

func (m *Monitor) collect(ctx context.Context, s metrics.Scrape) {
	metrics.Counter(s, "links_created", "Links that this control plane has made.", m.Links.Created())
	for strategy, n := range m.Codes.Counts() {
		metrics.Counter(s, "codes_generated", "Codes that were proposed.", n.Generated, "strategy", strategy)
		metrics.Counter(s, "code_collisions", "Proposed codes that were in use.", n.Collided, "strategy", strategy)
	}
	m.Purger.EachCallCount(func(kind cdn.CallKind, n int64) {
		labels := []string{"provider", kind.Provider, "accepted", strconv.FormatBool(kind.Accepted)}
		metrics.Counter(s, "purge_calls", "Calls to the purge APIs of CDNs.", n, labels...)
	})
	m.collectQuarantine(ctx, s)
	if m.DB.Replica != nil {
		state := m.DB.Replica.State()
		metrics.BoolGauge(s, "replica_in_use", "Whether statistics are read from the replica.", state.InUse())
		if state.Err == nil {
			metrics.Gauge(s, "replica_lag_seconds", "How far the replica is behind.", state.Lag.Seconds())
		}
	}
	edgesErr := m.collectEdges(ctx, s)
	domainsErr := m.collectDomains(ctx, s)
	up := edgesErr == nil && domainsErr == nil
	writable := up && m.probeWrite(ctx) == nil
	metrics.BoolGauge(s, "database_up", "Whether the primary has answered for this scrape.", up)
	metrics.BoolGauge(s, "database_writable", "Whether the primary takes writes.", writable)
	if stream, err := m.Stream.State(ctx); err == nil {
		metrics.Gauge(s, "click_batches_waiting", "Batches in JetStream that are not yet counted.", stream.Waiting)
	}
}

func (m *Monitor) collectEdges(ctx context.Context, s metrics.Scrape) error {
	edges, err := m.Registry.Edges(ctx)
	for _, e := range edges {
		labels := []string{"edge", e.Name, "id", e.ID}
		metrics.BoolGauge(s, "edge_live", "Whether a registered edge is sending heartbeats.", e.Live, labels...)
		metrics.Gauge(s, "edge_lag_changes", "How many changes an edge has yet to apply.", e.Lag, labels...)
	}
	// The filter's metric does not depend on the edges, and is collected even if they could not be read.
	fill, fillErr := bloom.Fill(ctx, m.DB)
	if fillErr == nil {
		metrics.Gauge(s, "filter_fill_ratio", "At most how full the Bloom filter is. It is replaced at 0.95.", fill)
	}
	return errors.Join(err, fillErr)
}

func (m *Monitor) collectDomains(ctx context.Context, s metrics.Scrape) error {
	domains, err := origin.ReadDomains(ctx, m.DB)
	if err != nil {
		return err
	}
	backlogs, err := m.Purger.Backlogs(ctx)
	if err != nil {
		return err
	}
	for _, d := range domains {
		backlog := backlogs[d.ID]
		if d.CDN.TTLSeconds == 0 && backlog.Waiting == 0 {
			continue
		}
		var age time.Duration
		if !backlog.Since.IsZero() {
			age = time.Since(backlog.Since).Round(time.Millisecond)
		}
		metrics.Gauge(s, "purges_waiting", "Purges that have not been made.", backlog.Waiting, "domain", d.Host)
		metrics.Gauge(s, "purge_wait_seconds", "The age of the oldest waiting purge.", age.Seconds(), "domain", d.Host)
	}
	for host, level := range m.Codes.PoolLevels(ctx, domains) {
		metrics.Gauge(s, "code_pool_ratio", "How full a domain's pool of random codes is.", level, "domain", host)
	}
	return nil
}
