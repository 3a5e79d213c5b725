package resolve

import "sync/atomic"

type counts struct {
	filtered, redis, database, refused, fillsDropped atomic.Int64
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
		UsesRedis:       r.redis != nil && v.floorsLoaded(),
		Filtered:        r.counts.filtered.Load(),
		RedisLookups:    r.counts.redis.Load(),
		DatabaseLookups: r.counts.database.Load(),
		Refused:         r.counts.refused.Load(),
		FillsDropped:    r.counts.fillsDropped.Load(),
	}
}
