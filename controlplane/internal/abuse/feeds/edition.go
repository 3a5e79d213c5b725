package feeds

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/edgelink/edgelink/internal/sqlscan"
)

// An Edition is a feed's entries at one time.
type Edition struct {
	feed string
	id   int64
	Set
}

// ReadEditions returns the edition in force of each feed. It takes the entries of unchanged ones from earlier.
func ReadEditions(ctx context.Context, q sqlscan.Querier, earlier []Edition) ([]Edition, error) {
	records, err := readFeeds(ctx, q, ``)
	if err != nil {
		return nil, err
	}
	editions := make([]Edition, len(records))
	for i, f := range records {
		e := Edition{feed: f.Name, id: f.Edition}
		known := slices.IndexFunc(earlier, func(old Edition) bool { return old.id == e.id })
		if known >= 0 {
			e.Set = earlier[known].Set
		} else if e.Set, err = readSet(ctx, q, f.Name, f.Edition); err != nil {
			return nil, err
		}
		editions[i] = e
	}
	return editions, nil
}

func readSet(ctx context.Context, q sqlscan.Querier, feed string, edition int64) (set Set, _ error) {
	err := sqlscan.Each(ctx, q, sqlscan.One[[]byte], func(part []byte) error { set = set.Append(part); return nil },
		`SELECT data FROM feed_parts WHERE feed = ? AND edition = ? ORDER BY part`, feed, edition)
	if err != nil {
		return nil, fmt.Errorf("read a feed: %w", err)
	}
	return set, nil
}

func (d *Manager) storeSet(ctx context.Context, e Edition) (parts int, _ error) {
	for some := range slices.Chunk(e.Set, hashesPerPart) {
		err := d.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
			return d.db.Upsert(
				ctx,
				tx,
				"feed_parts (feed, edition, part, data)",
				[][]any{{e.feed, e.id, parts, some.Bytes()}},
				"part = part",
			)
		})
		parts++
		if err != nil {
			return 0, err
		}
	}
	return parts, nil
}
