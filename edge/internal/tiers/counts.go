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
	fromBloom
	fromRedis
	fromDatabase
	// refused is nginx's 503 for a first visit, under overload.
	refused
	// none is for the other answers that no look-up is behind.
	none
)

var names = [...]string{
	fromLua: "hot", fromCache: "cache", fromMemory: string(resolve.Memory), fromBloom: string(resolve.Bloom),
	fromRedis: string(resolve.Redis), fromDatabase: string(resolve.Database), refused: "refused", none: "none",
}

// counts is those of one tier.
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

// Count takes a line of the access log, which may name a link.
func (w *Watch) Count(line []byte, named bool) {
	status, millis, tier := spool.Outcome(line)
	i := fromLua
	if len(tier) > 0 || !named {
		i = slices.IndexFunc(names[:], func(name string) bool { return name == string(tier) || name == names[none] })
	}
	c := &w.counts[i]
	bucket := 0
	if status < 100 || status >= len(c.byStatus) {
		return
	}
	if millis > 0 {
		c.millis.Add(int64(millis))
		bucket, _ = slices.BinarySearch(metrics.DurationBuckets[:], float64(millis)/1000)
	}
	c.byStatus[status].Add(1)
	c.byTime[bucket].Add(1)
}

// Answers returns the counts so far.
func (w *Watch) Answers() wire.TierCounts {
	of := func(i int) int64 { return w.counts[i].total() }
	return wire.TierCounts{
		Hot: of(
			fromLua,
		),
		Cache:    of(fromCache),
		Memory:   of(fromMemory),
		Bloom:    of(fromBloom),
		Redis:    of(fromRedis),
		Database: of(fromDatabase),
	}
}

// Note writes them down for Prometheus.
func (w *Watch) Note(s metrics.Scrape) {
	for i, tier := range names {
		c := &w.counts[i]
		for status := range c.byStatus {
			// A series that begins at its first error would hide that one from a rate.
			if n := c.byStatus[status].Load(); n > 0 || status == 302 || status == 503 && i >= refused {
				metrics.Counter(
					s,
					"requests",
					"Answers to visitors, nginx's included.",
					n,
					"tier",
					tier,
					"status",
					strconv.Itoa(status),
				)
			}
		}
		var times [len(c.byTime)]uint64
		for i := range times {
			times[i] = c.byTime[i].Load()
		}
		metrics.Histogram(
			s,
			"request_duration",
			"From a request's first byte to its answer's last, in whole milliseconds.",
			times,
			time.Duration(c.millis.Load())*time.Millisecond,
			"tier",
			tier,
		)
	}
}
