// Package metrics shows a program's figures to Prometheus. Subjects keep their own counts,
// which are read at a scrape. No label may hold a code, or anything else that visitors choose.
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

// readTimeout is shorter than Prometheus waits, so that a hung database shows.
const readTimeout = 3 * time.Second

// DurationBuckets is the bounds of all histograms of time.
var DurationBuckets = [...]float64{.001, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10}

// A Scrape takes the figures of one scrape. Labels are given as name, value, name, value.
type Scrape struct{ out chan<- prometheus.Metric }

// A Number is what a figure can be.
type Number interface {
	~int | ~int64 | ~uint32 | ~uint64 | ~float64
}

// Gauge notes a figure that goes up and down.
func Gauge[N Number](s Scrape, name, help string, value N, labels ...string) {
	desc, values := describe(name, help, labels)
	s.out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), values...)
}

// Counter notes a count since the start.
func Counter[N Number](s Scrape, name, help string, value N, labels ...string) {
	desc, values := describe(name+"_total", help, labels)
	s.out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), values...)
}

// BoolGauge notes a gauge that is 1 for true.
func BoolGauge(s Scrape, name, help string, is bool, labels ...string) {
	Gauge(s, name, help, map[bool]int{true: 1}[is], labels...)
}

// Histogram notes how many times were up to each of [DurationBuckets] and over the one before. The
// last count is of those over all.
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

// Backends is the connections that both programs have. Replica and Redis may be nil.
type Backends struct {
	Primary, Replica *sql.DB
	Redis            *backend.Redis
	NATS             *nats.Conn
}

// Handler serves what read notes and more collects, with the figures that any of our programs has.
func Handler(b Backends, read func(context.Context, Scrape), more ...prometheus.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(append(more, &program{Backends: b, read: read, clock: clock{last: time.Now()}},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))...)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4, DisableCompression: true})
}

type program struct {
	Backends
	read  func(context.Context, Scrape)
	clock clock
}

// Describe names nothing ahead, as that would take a scrape.
func (*program) Describe(chan<- *prometheus.Desc) {}

func (p *program) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
	defer cancel()
	s := Scrape{out}
	Gauge(s, "build_info", "Always 1, with the release.", 1, "version", release.Version())
	Counter(s, "clock_steps_back", "Times that the clock was found set back.", p.clock.stepsBack(time.Now()))
	BoolGauge(s, "nats_connected", "Whether there is a connection to NATS.", p.NATS.IsConnected())
	p.notePools(s, "")
	p.read(ctx, s)
}

// EmbeddedCollector returns what read notes, and the pools under names with a prefix, for the [Handler] of another
// program in the same process.
func EmbeddedCollector(prefix string, b Backends, read func(context.Context, Scrape)) prometheus.Collector {
	return guest(func(s Scrape) {
		b.notePools(s, prefix)
		read(context.Background(), s)
	})
}

type guest func(Scrape)

func (guest) Describe(chan<- *prometheus.Desc) {}

func (g guest) Collect(out chan<- prometheus.Metric) { g(Scrape{out}) }

func (b Backends) notePools(s Scrape, prefix string) {
	for name, pool := range map[string]*sql.DB{prefix + "primary": b.Primary, prefix + "replica": b.Replica} {
		if pool != nil {
			stats := pool.Stats()
			notePool(s, name, stats.InUse, stats.Idle, stats.WaitCount)
			Gauge(
				s,
				"pool_limit",
				"The most connections that a pool to the database opens.",
				stats.MaxOpenConnections,
				"pool",
				name,
			)
		}
	}
	if b.Redis != nil {
		stats := backend.ClientOf(b.Redis).PoolStats()
		notePool(
			s,
			prefix+"redis",
			int(stats.TotalConns)-int(stats.IdleConns),
			int(stats.IdleConns),
			int64(stats.WaitCount),
		)
	}
}

func notePool(s Scrape, name string, busy, idle int, waits int64) {
	for state, n := range map[string]int{"busy": busy, "idle": idle} {
		Gauge(s, "pool_connections", "Open connections.", n, "pool", name, "state", state)
	}
	Counter(s, "pool_waits", "Times that no connection was free.", waits, "pool", name)
}

// A clock compares the wall clock with the monotonic one. Slewing moves both.
type clock struct {
	mu    sync.Mutex
	last  time.Time
	steps int64
}

func (c *clock) stepsBack(now time.Time) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if steppedBack(now.Sub(c.last), now.Round(0).Sub(c.last.Round(0))) {
		c.steps++
	}
	c.last = now
	return c.steps
}

func steppedBack(passed, onTheWall time.Duration) bool { return passed-onTheWall > 50*time.Millisecond }
