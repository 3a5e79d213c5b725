package cdn

import (
	"context"
	"fmt"
	"time"

	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// Caching is what the control planes keep about the copies in a domain's CDN.
type Caching struct {
	Account Account
	// Since is the change at which the CDN was first allowed copies, and Cut the last that shortened their life.
	Since, Cut int64
	// Periods is when it may have had some, in Unix milliseconds.
	Periods wire.Ranges
	// Lingers is when the last copy from before the Cut runs out by itself.
	Lingers time.Time
}

// Cachings returns those of the domains that have had one, by id.
func Cachings(ctx context.Context, q sqlscan.Querier) (map[int64]Caching, error) {
	type row struct {
		domain int64
		Caching
	}
	all := map[int64]Caching{}
	err := sqlscan.Each(ctx, q, func(r *row) []any { return []any{&r.domain, sqlscan.JSON(&r.Caching)} },
		func(r row) error { all[r.domain] = r.Caching; return nil }, `SELECT domain_id, body FROM cachings`)
	if err != nil {
		return nil, fmt.Errorf("read how domains are cached: %w", err)
	}
	return all, nil
}
