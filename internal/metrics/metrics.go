// Package metrics exports a program's metrics to Prometheus. Each package keeps its own counters, which are read
// at scrape time. To bound cardinality, no label may hold a link's code or anything else that visitors choose.
package metrics

import (
	"context"
	"database/sql"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/release"
)

// Prefix begins the name of each of our metrics.
const Prefix = "edgelink_"

// readTimeout is shorter than Prometheus's scrape timeout, so that a hung database does not fail the whole scrape.
const readTimeout = 3 * time.Second

// DurationBuckets holds the upper bounds, in seconds, of the buckets of all duration histograms.
var DurationBuckets = [...]float64{.001, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10}

// A Scrape receives the metrics of one scrape. The functions that take one take labels as name, value, name, value.
type Scrape struct{ out chan<- prometheus.Metric }

// A Number is a type that a metric's value can have.
type Number interface {
	~int | ~int64 | ~uint32 | ~uint64 | ~float64
}

// Gauge emits a gauge.
func Gauge[N Number](s Scrape, name, help string, value N, labels ...string) {
	desc, values := describe(name, help, labels)
	s.out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), values...)
}

// Counter emits a counter, and appends "_total" to its name.
func Counter[N Number](s Scrape, name, help string, value N, labels ...string) {
	desc, values := describe(name+"_total", help, labels)
	s.out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), values...)
}

// BoolGauge emits a gauge that is 1 for true and 0 for false.
func BoolGauge(s Scrape, name, help string, is bool, labels ...string) {
	value := 0
	if is {
		value = 1
	}
	Gauge(s, name, help, value, labels...)
}

// Histogram emits a histogram of durations, and appends "_seconds" to its name. The counts are not cumulative:
// there is one for each of the [DurationBuckets], and a last one for longer durations.
func Histogram(
	s Scrape,
	name, help string,
	counts [len(DurationBuckets) + 1]uint64,
	sum time.Duration,
	labels ...string,
) {
	var total uint64
	buckets := map[float64]uint64{}
	for i, n := range counts {
		total += n
		if i < len(DurationBuckets) {
			buckets[DurationBuckets[i]] = total
		}
	}
	desc, values := describe(name+"_seconds", help, labels)
	s.out <- prometheus.MustNewConstHistogram(desc, total, sum.Seconds(), buckets, values...)
}

func describe(name, help string, labels []string) (_ *prometheus.Desc, values []string) {
	var names []string
	for pair := range slices.Chunk(labels, 2) {
		names = append(names, pair[0])
		values = append(values, pair[1])
	}
	return prometheus.NewDesc(Prefix+name, help, names, nil), values
}

// Backends holds the connections whose state edges and control planes both export. Replica and Redis may be nil.
type Backends struct {
	Primary, Replica *sql.DB
	Redis            *backend.Redis
	NATS             *nats.Conn
}

// Handler serves the metrics that read emits, those of the additional collectors, and those that all programs share.
func Handler(b Backends, read func(context.Context, Scrape), more ...prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(more...)
	registry.MustRegister(
		&programCollector{Backends: b, read: read, clock: clockStepDetector{last: time.Now()}},
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4, DisableCompression: true})
}

type programCollector struct {
	Backends
	read  func(context.Context, Scrape)
	clock clockStepDetector
}

// Describe sends nothing, which makes the collector unchecked. Listing its metrics would require a scrape.
func (*programCollector) Describe(chan<- *prometheus.Desc) {}

func (p *programCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	s := Scrape{out}
	Gauge(s, "build_info", "Always 1, with the release.", 1, "version", release.Version())
	Counter(s, "clock_steps_back", "Times that the clock was found set back.", p.clock.stepsBack(time.Now()))
	if p.NATS != nil {
		BoolGauge(s, "nats_connected", "Whether there is a connection to NATS.", p.NATS.IsConnected())
	}
	p.emitPools(s, "")
	p.read(ctx, s)
}

// EmbeddedCollector returns a collector for the [Handler] of another program in the same process. It emits
// the metrics of read, and those of the connection pools, whose names get the prefix.
func EmbeddedCollector(prefix string, b Backends, read func(context.Context, Scrape)) prometheus.Collector {
	return collectorFunc(func(s Scrape) {
		b.emitPools(s, prefix)
		read(context.Background(), s)
	})
}

type collectorFunc func(Scrape)

func (collectorFunc) Describe(chan<- *prometheus.Desc) {}

func (g collectorFunc) Collect(out chan<- prometheus.Metric) { g(Scrape{out}) }

func (b Backends) emitPools(s Scrape, prefix string) {
	for name, pool := range map[string]*sql.DB{prefix + "primary": b.Primary, prefix + "replica": b.Replica} {
		if pool != nil {
			stats := pool.Stats()
			emitPool(s, name, stats.InUse, stats.Idle, stats.WaitCount)
			Gauge(s, "pool_limit", "The most connections that a pool to the database opens.",
				stats.MaxOpenConnections, "pool", name)
		}
	}
	if b.Redis != nil {
		stats := backend.ClientOf(b.Redis).PoolStats()
		idle := int(stats.IdleConns)
		busy := int(stats.TotalConns) - idle
		emitPool(s, prefix+"redis", busy, idle, int64(stats.WaitCount))
	}
}

func emitPool(s Scrape, name string, busy, idle int, waits int64) {
	for state, n := range map[string]int{"busy": busy, "idle": idle} {
		Gauge(s, "pool_connections", "Open connections.", n, "pool", name, "state", state)
	}
	Counter(s, "pool_waits", "Times that no connection was free.", waits, "pool", name)
}

// A clockStepDetector detects backward steps of the wall clock by comparing it with the monotonic clock.
// Slewing moves both clocks, and so does not count.
type clockStepDetector struct {
	mu    sync.Mutex
	last  time.Time
	steps int64
}

func (c *clockStepDetector) stepsBack(now time.Time) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if steppedBack(now.Sub(c.last), now.Round(0).Sub(c.last.Round(0))) {
		c.steps++
	}
	c.last = now
	return c.steps
}

func steppedBack(monotonic, wall time.Duration) bool { return monotonic-wall > 50*time.Millisecond }
