package resolve

import (
	"sync/atomic"

	"github.com/sony/gobreaker/v2"

	"github.com/edgelink/edgelink/edge/internal/store"
	"github.com/edgelink/edgelink/internal/metrics"
)

type counts struct {
	filtered, redis, fallbacks, fillsDropped atomic.Int64
}

// Stats describes a resolver. The counters run from its creation.
type Stats struct {
	store.Stats
	MemoryLinks int  `json:"memory_links"`
	FilterBytes int  `json:"filter_bytes"`
	UsesRedis   bool `json:"uses_redis"`
	// Filtered counts the keys that the Bloom filter excluded.
	Filtered        int64 `json:"filtered"`
	RedisLookups    int64 `json:"redis_lookups"`
	DatabaseLookups int64 `json:"db_lookups"`
	// DatabaseQueries counts the batched queries that served DatabaseLookups.
	DatabaseQueries int64 `json:"db_queries"`
	// Refused counts the look-ups that were shed because the database was too busy.
	Refused int64 `json:"db_lookups_refused"`
	// FillsDropped counts the records that were not written back to Redis.
	FillsDropped int64 `json:"redis_fills_dropped"`
}

// Stats returns a snapshot of the resolver's figures.
func (r *Resolver) Stats() Stats {
	v := r.view.Load()
	return Stats{
		Stats:           r.cfg.Store.Stats(),
		MemoryLinks:     v.links.EstimatedSize(),
		FilterBytes:     v.filter.bytes(),
		UsesRedis:       r.redis != nil && v.readsSecondaries(),
		Filtered:        r.counts.filtered.Load(),
		RedisLookups:    r.counts.redis.Load(),
		DatabaseLookups: r.db.lookups.Load(),
		DatabaseQueries: r.db.queries.Load(),
		Refused:         r.db.batcher.refused.Load() + r.db.foldedBatcher.refused.Load(),
		FillsDropped:    r.counts.fillsDropped.Load(),
	}
}

// CollectMetrics adds the resolver's figures to a Prometheus scrape.
func (r *Resolver) CollectMetrics(s metrics.Scrape) {
	stats := r.Stats()
	collectBackend(s, "primary", stats.DatabaseLookups, r.db.breaker.State())
	if r.replica != nil {
		collectBackend(s, "replica", r.replica.lookups.Load(), r.replica.breaker.State())
		const help = "Look-ups that fell back to the primary because the replica failed or was behind."
		metrics.Counter(s, "replica_fallbacks", help, r.counts.fallbacks.Load())
	}
	if r.redis != nil {
		collectBackend(s, "redis", stats.RedisLookups, r.redis.breaker.State())
	}
	metrics.Counter(s, "lookups_refused", "Look-ups that were shed because the primary was busy.", stats.Refused)
	metrics.Gauge(s, "memory_links", "Links in the agent's cache.", stats.MemoryLinks)
	metrics.Gauge(s, "store_links", "Links in the link store.", stats.Links)
	metrics.Gauge(s, "store_bytes", "The size of the link store's files.", stats.Bytes)
	metrics.BoolGauge(s, "store_complete", "Whether the link store has every link.", stats.Fill == store.Complete)
	metrics.Gauge(s, "filter_bytes", "The size of the Bloom filter.", stats.FilterBytes)
}

func collectBackend(s metrics.Scrape, name string, lookups int64, breaker gobreaker.State) {
	metrics.Counter(s, "lookups", "Look-ups that the edge has sent to a backend.", lookups, "backend", name)
	const help = "Whether the circuit breaker is open, so that the edge skips a failing backend."
	metrics.BoolGauge(s, "breaker_open", help, breaker != gobreaker.StateClosed, "backend", name)
}
