package feeds

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// hashesPerPart is how many hashes of an edition one database row holds.
const hashesPerPart = 128 << 10

// An Edition is one version of a feed's entries.
type Edition struct {
	feed string
	// id is a digest of the entries.
	id int64
	Set
}

// ReadEditions returns the edition in force of each feed. It reuses the entries of any previous edition that has not
// changed.
func ReadEditions(ctx context.Context, q sqlscan.Querier, previous []Edition) ([]Edition, error) {
	records, err := selectFeeds(ctx, q, ``)
	if err != nil {
		return nil, err
	}
	editions := make([]Edition, len(records))
	for i, f := range records {
		editions[i] = Edition{feed: f.Name, id: f.Edition}
		known := slices.IndexFunc(previous, func(old Edition) bool { return old.id == f.Edition })
		if known >= 0 {
			editions[i].Set = previous[known].Set
			continue
		}
		editions[i].Set, err = readSet(ctx, q, f.Name, f.Edition)
		if err != nil {
			return nil, err
		}
	}
	return editions, nil
}

func readSet(ctx context.Context, q sqlscan.Querier, feed string, edition int64) (Set, error) {
	var set Set
	appendPart := func(part []byte) error {
		set = set.Append(part)
		return nil
	}
	const query = `SELECT data FROM feed_parts WHERE feed = ? AND edition = ? ORDER BY part`
	if err := sqlscan.Each(ctx, q, sqlscan.One[[]byte], appendPart, query, feed, edition); err != nil {
		return nil, fmt.Errorf("read a feed: %w", err)
	}
	return set, nil
}

// storeEdition stores an edition's entries in parts, each in its own transaction, and returns the number of parts.
func (m *Manager) storeEdition(ctx context.Context, e Edition) (parts int, _ error) {
	for part := range slices.Chunk(e.Set, hashesPerPart) {
		row := []any{e.feed, e.id, parts, part.Bytes()}
		err := m.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
			return m.db.Upsert(ctx, tx, "feed_parts (feed, edition, part, data)", [][]any{row}, "part = part")
		})
		if err != nil {
			return 0, err
		}
		parts++
	}
	return parts, nil
}

// checkStored returns an error if a concurrent update has pruned any of an edition's parts.
func checkStored(ctx context.Context, tx *changelog.Tx, e Edition, parts int) error {
	const query = `SELECT COUNT(*) FROM feed_parts WHERE feed = ? AND edition = ?`
	var stored int
	if err := tx.QueryRowContext(ctx, query, e.feed, e.id).Scan(&stored); err != nil {
		return err
	}
	if stored != parts {
		return problem.New(http.StatusConflict, "feed_busy",
			"the feed was updated by somebody else meanwhile; try again")
	}
	return nil
}
