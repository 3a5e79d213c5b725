package resolve

import (
	"sync/atomic"

	"github.com/sony/gobreaker/v2"

	"github.com/edgelink/edgelink/internal/metrics"
)

type counts struct {
	filtered, redis, fallbacks, fillsDropped atomic.Int64
}

// Stats describes a resolver. Counts are since its start.
type Stats struct {
	MemoryLinks int  `json:"memory_links"`
	FilterBytes int  `json:"filter_bytes"`
	UsesRedis   bool `json:"uses_redis"`
	// Filtered counts the keys that the Bloom filter turned away.
	Filtered        int64 `json:"filtered"`
	RedisLookups    int64 `json:"redis_lookups"`
	DatabaseLookups int64 `json:"db_lookups"`
	// DatabaseQueries counts the round trips that those have shared.
	DatabaseQueries int64 `json:"db_queries"`
	// Refused counts the look-ups that got no turn at the database.
	Refused int64 `json:"db_lookups_refused"`
	// FillsDropped counts the records that were not written back to Redis.
	FillsDropped int64 `json:"redis_fills_dropped"`
}

// Stats returns the resolver's present figures.
func (r *Resolver) Stats() Stats {
	v := r.view.Load()
	return Stats{
		MemoryLinks:     v.links.EstimatedSize(),
		FilterBytes:     v.filter.bytes(),
		UsesRedis:       r.redis != nil && v.readsCopies(),
		Filtered:        r.counts.filtered.Load(),
		RedisLookups:    r.counts.redis.Load(),
		DatabaseLookups: r.db.lookups.Load(),
		DatabaseQueries: r.db.queries.Load(),
		Refused:         r.db.shuttle.refused.Load(),
		FillsDropped:    r.counts.fillsDropped.Load(),
	}
}

// Note writes them down for Prometheus.
func (r *Resolver) Note(s metrics.Scrape) {
	backend := func(name string, lookups int64, state gobreaker.State) {
		metrics.Counter(s, "lookups", "Look-ups that have left the edge.", lookups, "backend", name)
		metrics.BoolGauge(
			s,
			"breaker_open",
			"Whether the edge is doing without a backend that fails.",
			state != gobreaker.StateClosed,
			"backend",
			name,
		)
	}
	stats := r.Stats()
	backend("primary", stats.DatabaseLookups, r.db.breaker.State())
	if r.replica != nil {
		backend("replica", r.replica.lookups.Load(), r.replica.breaker.State())
		metrics.Counter(
			s,
			"replica_fallbacks",
			"Look-ups that went on to the primary, as the replica failed or was behind.",
			r.counts.fallbacks.Load(),
		)
	}
	if r.redis != nil {
		backend("redis", stats.RedisLookups, r.redis.breaker.State())
	}
	metrics.Counter(s, "lookups_refused", "Look-ups that got no turn at the primary.", stats.Refused)
	metrics.Gauge(s, "memory_links", "Links in the agent's cache.", stats.MemoryLinks)
	metrics.Gauge(s, "filter_bytes", "The size of the Bloom filter.", stats.FilterBytes)
}
