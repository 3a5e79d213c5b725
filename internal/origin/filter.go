package origin

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"sync"

	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// ReadNewestFilterGeneration returns the generation of the newest complete filter snapshot,
// or zero if there is none.
func ReadNewestFilterGeneration(ctx context.Context, q sqlscan.Querier) (generation int64, err error) {
	if err := q.QueryRowContext(ctx, `SELECT COALESCE(MAX(generation), 0) FROM filters`).Scan(&generation); err != nil {
		return 0, fmt.Errorf("find the newest filter: %w", err)
	}
	return generation, nil
}

// ReadFilter downloads and checks one snapshot.
func ReadFilter(ctx context.Context, q sqlscan.Querier, generation int64) (wire.Snapshot, error) {
	var size int64
	err := q.QueryRowContext(ctx, `SELECT COALESCE(SUM(LENGTH(data)), 0) FROM filter_parts WHERE generation = ?`, generation).
		Scan(&size)
	if err != nil {
		return wire.Snapshot{}, fmt.Errorf("download the filter: %w", err)
	}
	r, w := io.Pipe()
	var download sync.WaitGroup
	defer download.Wait()
	defer r.Close()
	download.Go(func() {
		w.CloseWithError(
			sqlscan.Each(
				ctx,
				q,
				sqlscan.One[sql.RawBytes],
				func(part sql.RawBytes) error { _, err := w.Write(part); return err },
				`SELECT data FROM filter_parts WHERE generation = ? ORDER BY part`,
				generation,
			),
		)
	})
	return wire.ReadSnapshot(r, size)
}
