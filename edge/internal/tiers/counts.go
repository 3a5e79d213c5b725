package tiers

import (
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/metrics"
	"github.com/edgelink/edgelink/internal/wire"
)

// The tiers that an answer may come from.
const (
	fromLua = iota
	fromCache
	fromMemory
	fromStore
	fromBloom
	fromRedis
	fromDatabase
	// refused is nginx's 503 under overload.
	refused
	// none is for the other answers that involved no look-up.
	none
)

// names has the metrics' label for each tier.
var names = [...]string{
	fromLua:      "hot",
	fromCache:    "cache",
	fromMemory:   string(resolve.Memory),
	fromStore:    string(resolve.Store),
	fromBloom:    string(resolve.Bloom),
	fromRedis:    string(resolve.Redis),
	fromDatabase: string(resolve.Database),
	refused:      "refused",
	none:         "none",
}

// counts is the counters of one tier.
type counts struct {
	byStatus [600]atomic.Int64
	byTime   [len(metrics.DurationBuckets) + 1]atomic.Uint64
	millis   atomic.Int64
}

func (c *counts) total() (n int64) {
	for i := range c.byTime {
		n += int64(c.byTime[i].Load())
	}
	return n
}

// Count counts a line of the access log.
func (m *Monitor) Count(o spool.Outcome) {
	i := fromLua
	if len(o.Tier) > 0 || len(o.Key) == 0 {
		i = slices.Index(names[:], string(o.Tier))
		if i < 0 {
			i = none
		}
	}
	c := &m.counts[i]
	if o.Status < 100 || o.Status >= len(c.byStatus) {
		return
	}
	bucket := 0
	if o.Millis > 0 {
		c.millis.Add(int64(o.Millis))
		bucket, _ = slices.BinarySearch(metrics.DurationBuckets[:], float64(o.Millis)/1000)
	}
	c.byStatus[o.Status].Add(1)
	c.byTime[bucket].Add(1)
}

// Counts returns how many answers each tier has given.
func (m *Monitor) Counts() wire.TierCounts {
	return wire.TierCounts{
		Hot:      m.counts[fromLua].total(),
		Cache:    m.counts[fromCache].total(),
		Memory:   m.counts[fromMemory].total(),
		Store:    m.counts[fromStore].total(),
		Bloom:    m.counts[fromBloom].total(),
		Redis:    m.counts[fromRedis].total(),
		Database: m.counts[fromDatabase].total(),
	}
}

// CollectMetrics adds the tiers' counters and latency histograms to a Prometheus scrape.
func (m *Monitor) CollectMetrics(s metrics.Scrape) {
	const (
		requestsHelp = "Answers to visitors, including those that nginx gave."
		durationHelp = "The time from a request's first byte to its answer's last, in whole milliseconds."
	)
	for i, tier := range names {
		c := &m.counts[i]
		for status := range c.byStatus {
			// The expected series are exported from zero, because rate() misses the event that creates a series.
			expected := status == 302 || status == 503 && i >= refused
			n := c.byStatus[status].Load()
			if n > 0 || expected {
				metrics.Counter(s, "requests", requestsHelp, n, "tier", tier, "status", strconv.Itoa(status))
			}
		}
		var buckets [len(c.byTime)]uint64
		for b := range buckets {
			buckets[b] = c.byTime[b].Load()
		}
		sum := time.Duration(c.millis.Load()) * time.Millisecond
		metrics.Histogram(s, "request_duration", durationHelp, buckets, sum, "tier", tier)
	}
}
