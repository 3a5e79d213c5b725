package origin

import (
	"bytes"
	"context"
	"fmt"

	"github.com/edgelink/edgelink/internal/wire"
)

// NewestFilter returns the generation of the newest complete filter snapshot,
// or zero if there is none.
func NewestFilter(ctx context.Context, q Querier) (generation int64, err error) {
	if err := q.QueryRowContext(ctx, `SELECT COALESCE(MAX(generation), 0) FROM filters`).Scan(&generation); err != nil {
		return 0, fmt.Errorf("find the newest filter: %w", err)
	}
	return generation, nil
}

// Filter downloads and checks one snapshot.
func Filter(ctx context.Context, q Querier, generation int64) (wire.Snapshot, error) {
	parts, err := Select(ctx, q, One[[]byte], `SELECT data FROM filter_parts WHERE generation = ? ORDER BY part`, generation)
	if err != nil {
		return wire.Snapshot{}, fmt.Errorf("download the filter: %w", err)
	}
	return wire.DecodeSnapshot(bytes.Join(parts, nil))
}
