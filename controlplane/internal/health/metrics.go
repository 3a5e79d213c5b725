package health

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/bloom"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/cdn"
	"github.com/edgelink/edgelink/internal/metrics"
	"github.com/edgelink/edgelink/internal/origin"
)

// Metrics serves the metrics, and takes the times of what has no count of its own.
type Metrics struct {
	http.Handler
	requests  *prometheus.CounterVec
	durations *prometheus.HistogramVec
}

// NewMetrics returns a new set, with more if that is not nil.
func (w *Monitor) NewMetrics(more prometheus.Collector) *Metrics {
	histogram := func(name, help, label string) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(
			prometheus.HistogramOpts{Name: metrics.Prefix + name, Help: help, Buckets: metrics.DurationBuckets[:]},
			[]string{label},
		)
	}
	m := &Metrics{
		requests: prometheus.NewCounterVec(
			prometheus.CounterOpts{Name: metrics.Prefix + "api_requests_total", Help: "Answers on the admin port."},
			[]string{"route", "status"},
		),
		durations: histogram("api_request_duration_seconds", "How long they took.", "route"),
	}
	backends := metrics.Backends{Primary: w.DB.DB, Redis: w.Redis, NATS: w.NATS}
	if w.DB.Replica != nil {
		backends.Replica = w.DB.Replica.DB.DB
	}
	collectors := []prometheus.Collector{m.requests, m.durations, w.Receipts.Collector()}
	if more != nil {
		collectors = append(collectors, more)
	}
	m.Handler = metrics.Handler(backends, w.collect, collectors...)
	return m
}

// ObserveRequest takes one by the pattern of its route.
func (m *Metrics) ObserveRequest(route string, status int, took time.Duration) {
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
	m.durations.WithLabelValues(route).Observe(took.Seconds())
}

func (w *Monitor) collect(ctx context.Context, s metrics.Scrape) {
	metrics.Counter(s, "links_created", "Links that this control plane has made.", w.Links.Created())
	for strategy, n := range w.Codes.Counts() {
		metrics.Counter(s, "codes_generated", "Codes that were proposed.", n.Generated, "strategy", strategy)
		metrics.Counter(s, "code_collisions", "Those that were in use.", n.Collided, "strategy", strategy)
	}
	w.Purger.EachCallCount(func(o cdn.CallKind, n int64) {
		metrics.Counter(
			s,
			"purge_calls",
			"Calls to CDNs.",
			n,
			"provider",
			o.Provider,
			"accepted",
			strconv.FormatBool(o.Accepted),
		)
	})
	w.collectQuarantine(ctx, s)
	if w.DB.Replica != nil {
		state := w.DB.Replica.State()
		metrics.BoolGauge(s, "replica_in_use", "Whether statistics are read from the replica.", state.InUse())
		if state.Err == nil {
			metrics.Gauge(s, "replica_lag_seconds", "How far the replica is behind.", state.Lag.Seconds())
		}
	}
	err := cmp.Or(w.collectEdges(ctx, s), w.collectDomains(ctx, s))
	metrics.BoolGauge(s, "database_up", "Whether the primary has answered for this scrape.", err == nil)
	metrics.BoolGauge(s, "database_writable", "Whether the primary takes writes.", err == nil && w.probeWrite(ctx) == nil)
	if stream, err := w.Stream.State(ctx); err == nil {
		metrics.Gauge(s, "click_batches_waiting", "Batches in JetStream that are not yet counted.", stream.Waiting)
	}
}

func (w *Monitor) collectEdges(ctx context.Context, s metrics.Scrape) error {
	edges, err := w.Registry.Edges(ctx)
	for _, e := range edges {
		labels := []string{"edge", e.Name, "id", e.ID}
		metrics.BoolGauge(s, "edge_live", "Whether a registered edge reports.", e.Live, labels...)
		metrics.Gauge(s, "edge_lag_changes", "How many changes it has yet to apply.", e.Lag, labels...)
	}
	fill, fillErr := bloom.Fill(ctx, w.DB)
	if fillErr == nil {
		metrics.Gauge(s, "filter_fill_ratio", "At most how full the Bloom filter is. It is replaced at 0.95.", fill)
	}
	return cmp.Or(err, fillErr)
}

func (w *Monitor) collectDomains(ctx context.Context, s metrics.Scrape) error {
	domains, err := origin.ReadDomains(ctx, w.DB)
	backlogs, backlogErr := w.Purger.Backlogs(ctx)
	if err = cmp.Or(err, backlogErr); err != nil {
		return err
	}
	for _, d := range domains {
		if b := backlogs[d.ID]; d.CDN.TTLSeconds > 0 || b.Waiting > 0 {
			metrics.Gauge(s, "purges_waiting", "Purges that have not been made.", b.Waiting, "domain", d.Host)
			metrics.Gauge(
				s,
				"purge_wait_seconds",
				"The age of the oldest.",
				time.Since(cmp.Or(b.Since, time.Now())).Round(time.Millisecond).Seconds(),
				"domain",
				d.Host,
			)
		}
	}
	for host, level := range w.Codes.PoolLevels(ctx, domains) {
		metrics.Gauge(s, "code_pool_ratio", "How full a domain's pool of random codes is.", level, "domain", host)
	}
	return nil
}
