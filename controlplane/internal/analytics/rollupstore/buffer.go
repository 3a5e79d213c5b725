package rollupstore

import (
	"cmp"
	"context"
	"database/sql"
	"maps"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
)

// A rollupBuffer holds rollups in memory until they are added to the stored ones.
type rollupBuffer struct {
	interner *rollup.Interner
	rollups  map[rowKey]*rollup.Rollup
}

func newBuffer(interner *rollup.Interner) rollupBuffer {
	return rollupBuffer{interner: interner, rollups: map[rowKey]*rollup.Rollup{}}
}

// at returns the buffered rollup with a key, and creates it if there is none.
func (b rollupBuffer) at(key rowKey) *rollup.Rollup {
	r := b.rollups[key]
	if r == nil {
		r = b.interner.New()
		b.rollups[key] = r
	}
	return r
}

// flush adds a buffer to the stored rollups, and leaves the sums in the buffer. A damaged stored rollup goes to the
// quarantine, and the buffered one replaces it.
func (s *Store) flush(ctx context.Context, tx *sql.Tx, buffer rollupBuffer) error {
	// Rows that are inserted in the order of the primary key fill the database's pages.
	keys := slices.SortedFunc(maps.Keys(buffer.rollups), func(a, b rowKey) int {
		return cmp.Or(cmp.Compare(a.scope.name, b.scope.name), cmp.Compare(a.period.From, b.period.From))
	})
	var damaged DamagedRows
	merge := func(r Row) error {
		_, err := damaged.MergeOrCollect(buffer.at(r.key()), r)
		return err
	}
	err := forEachChunk(keys, func(where string, args []any) error { return scanRows(ctx, tx, merge, where, args...) })
	if err != nil {
		return err
	}
	if err := damaged.Quarantine(ctx, s.db, tx); err != nil {
		return err
	}
	rows := make([][]any, len(keys))
	for i, key := range keys {
		sum := buffer.at(key)
		if !key.scope.isLink() {
			sum.DropPerLinkBreakdowns()
		}
		stored, err := sum.Encode()
		if err != nil {
			return err
		}
		rows[i] = []any{
			key.scope.name, int64(key.period.From), int64(key.period.To), int64(key.period.Grain),
			key.scope.workspace, stored.Series, stored.Details,
		}
	}
	return s.db.Upsert(ctx, tx, "tallies (shelf, starts, ends, grain, workspace_id, series, details)", rows,
		"series = new.series, details = new.details")
}

// adopt adds a rollup that its caller no longer needs, without copying it if it is the first for its key.
func (b rollupBuffer) adopt(key rowKey, r *rollup.Rollup) {
	if earlier := b.rollups[key]; earlier != nil {
		earlier.Merge(r)
		return
	}
	b.rollups[key] = r
}

// addLink adds a link's rollup for a period to each of the scopes that count the link.
func (b rollupBuffer) addLink(scopes []scopeKey, period rollup.Period, id int64, r *rollup.Rollup) {
	for _, scope := range scopes {
		sum := b.at(rowKey{scope: scope, period: period})
		sum.Merge(r)
		sum.AttributeToLink(id, r.Series.Total().Clicks)
	}
}
