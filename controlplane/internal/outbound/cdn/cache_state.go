package cdn

import (
	"context"
	"fmt"
	"time"

	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// A CacheState is what the control plane knows about the copies that a domain's CDN may hold, and how to purge them.
// It is stored as JSON in the table cachings, so the JSON names must not change.
type CacheState struct {
	Account Account `json:"Account"`
	// FirstCachedSeq is the change that first allowed the CDN to cache.
	FirstCachedSeq int64 `json:"Since"`
	// TTLReducedSeq is the last change that shortened the TTL or turned caching off.
	TTLReducedSeq int64 `json:"Cut"`
	// Periods are the times at which the CDN may have held copies, in Unix milliseconds.
	Periods wire.Ranges `json:"Periods"`
	// OldCopiesExpireAt is when the last copy that was cached before TTLReducedSeq expires without a purge.
	OldCopiesExpireAt time.Time `json:"Lingers"`
}

// ReadCacheStates returns the cache state of each domain that has one, by the domain's id.
func ReadCacheStates(ctx context.Context, q sqlscan.Querier) (map[int64]CacheState, error) {
	type row struct {
		domain int64
		state  CacheState
	}
	states := map[int64]CacheState{}
	columns := func(r *row) []any { return []any{&r.domain, sqlscan.JSON(&r.state)} }
	collect := func(r row) error {
		states[r.domain] = r.state
		return nil
	}
	if err := sqlscan.Each(ctx, q, columns, collect, `SELECT domain_id, body FROM cachings`); err != nil {
		return nil, fmt.Errorf("read how domains are cached: %w", err)
	}
	return states, nil
}
