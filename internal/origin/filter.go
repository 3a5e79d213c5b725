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

// ReadFilter downloads one Bloom filter snapshot, streaming its parts, and verifies its checksum.
func ReadFilter(ctx context.Context, q sqlscan.Querier, generation int64) (wire.Snapshot, error) {
	const sizeQuery = `SELECT COALESCE(SUM(LENGTH(data)), 0) FROM filter_parts WHERE generation = ?`
	var size int64
	err := q.QueryRowContext(ctx, sizeQuery, generation).Scan(&size)
	if err != nil {
		return wire.Snapshot{}, fmt.Errorf("download the filter: %w", err)
	}
	r, w := io.Pipe()
	var download sync.WaitGroup
	defer download.Wait()
	defer r.Close()
	writePart := func(part sql.RawBytes) error {
		_, err := w.Write(part)
		return err
	}
	download.Go(func() {
		const query = `SELECT data FROM filter_parts WHERE generation = ? ORDER BY part`
		err := sqlscan.Each(ctx, q, sqlscan.One[sql.RawBytes], writePart, query, generation)
		w.CloseWithError(err)
	})
	return wire.ReadSnapshot(r, size)
}
