package changelog

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// An Edge is a row of the table of registered edges. Package registry writes the table. The log reads it under its
// lock, because a commit must know which edges have to acknowledge it and which features they support.
type Edge struct {
	ID   string
	Name string
	// MaxStale is how long the edge keeps serving while it cannot confirm that it is up to date.
	MaxStale time.Duration
	Features []string
	// Ack is the last position that the edge has applied and that has been found in the log.
	Ack    wire.Position
	SeenAt time.Time
}

// ReadEdges returns the registered edges, ordered by name.
func ReadEdges(ctx context.Context, q sqlscan.Querier) ([]Edge, error) {
	type row struct {
		Edge
		maxStale, seenAt int64
		features         string
	}
	columns := func(r *row) []any {
		return []any{&r.ID, &r.Name, &r.maxStale, &r.Ack.Epoch, &r.Ack.Seq, &r.features, &r.seenAt}
	}
	rows, err := sqlscan.Select(ctx, q, columns,
		`SELECT id, name, max_stale, acked_epoch, acked, features, seen_at FROM edges ORDER BY name, id`)
	if err != nil {
		return nil, fmt.Errorf("read the registry of edges: %w", err)
	}
	edges := make([]Edge, len(rows))
	for i, r := range rows {
		r.MaxStale = time.Duration(r.maxStale) * time.Millisecond
		r.Features = strings.Fields(r.features)
		r.SeenAt = time.UnixMilli(r.seenAt)
		edges[i] = r.Edge
	}
	return edges, nil
}
