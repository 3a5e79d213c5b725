package stats

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A shelf is the tallies of one scope. It has each of the scope's clicks once.
type shelf struct {
	name      string
	workspace int64
}

func shelfOf(s clicks.Scope) shelf {
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	name := "w" + number(s.Workspace)
	switch {
	case s.Link != 0:
		name = "l" + number(s.Link)
	case s.Domain != 0:
		name += "d" + number(s.Domain)
	case s.Tag != "":
		name += "t" + s.Tag
	}
	return shelf{name, s.Workspace}
}

func linkShelf(workspace, id int64) shelf {
	return shelfOf(clicks.Scope{Workspace: workspace, Link: id})
}

func (s shelf) ofLink() bool { return s.name[0] == 'l' }

// linkShelves returns links by the names of their shelves.
func linkShelves(workspace int64, ids []int64) map[string]int64 {
	byName := map[string]int64{}
	for _, id := range ids {
		byName[linkShelf(workspace, id).name] = id
	}
	return byName
}

// draft returns the shelf on which this one is being recounted.
func (s shelf) draft() shelf { return shelf{"r" + s.name, s.workspace} }

// A place is where one tally is stored.
type place struct {
	shelf
	rollup.Period
}

// A row is a stored tally.
type row struct {
	place
	rollup.Stored
}

// scanRows hands fn the tallies that the rest of a query selects.
func scanRows(ctx context.Context, q sqlscan.Querier, fn func(row) error, rest string, args ...any) error {
	err := sqlscan.Each(ctx, q, func(r *row) []any {
		return []any{&r.name, &r.workspace, (*int64)(&r.From), (*int64)(&r.To), (*int)(&r.Grain), &r.Series, &r.Details}
	}, fn, `SELECT shelf, workspace_id, starts, ends, grain, series, details FROM tallies `+rest, args...)
	if err != nil {
		return fmt.Errorf("read tallies: %w", err)
	}
	return nil
}

// A pile is tallies on their way to being added to the stored ones.
type pile struct {
	book    *rollup.Interner
	tallies map[place]*rollup.Rollup
}

func newPile(book *rollup.Interner) pile { return pile{book, map[place]*rollup.Rollup{}} }

func (p pile) at(where place) *rollup.Rollup {
	t := p.tallies[where]
	if t == nil {
		t = p.book.New()
		p.tallies[where] = t
	}
	return t
}

// inChunks hands fn the places a few at a time, as a condition that selects them.
func inChunks(places []place, fn func(where string, args []any) error) error {
	names := map[rollup.Period][]string{}
	for _, p := range places {
		names[p.Period] = append(names[p.Period], p.name)
	}
	for period, all := range names {
		for some := range slices.Chunk(all, db.MaxIn) {
			list, args := db.In(some)
			if err := fn(
				`WHERE shelf IN `+list+` AND starts = ? AND ends = ?`,
				append(args, period.From, period.To),
			); err != nil {
				return err
			}
		}
	}
	return nil
}

// shelve adds a pile to what is stored, and leaves the sums in it. A damaged tally goes to the
// quarantine, and a new one begins in its place.
func (s *Reporter) shelve(ctx context.Context, tx *sql.Tx, p pile) error {
	// In the order of the key, new rows fill the database's pages.
	places := slices.SortedFunc(maps.Keys(p.tallies), func(a, b place) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.From, b.From))
	})
	var damaged damagedRows
	absorb := func(r row) error {
		_, err := damaged.absorb(p.at(r.place), r)
		return err
	}
	err := inChunks(places, func(where string, args []any) error { return scanRows(ctx, tx, absorb, where, args...) })
	if err != nil {
		return err
	}
	if err := damaged.keep(ctx, s.db, tx); err != nil {
		return err
	}
	rows := make([][]any, len(places))
	for i, at := range places {
		if !at.ofLink() { // each of many links has targets of its own
			p.at(at).DropBreakdown(rollup.Target)
		}
		stored, err := p.at(at).Encode()
		if err != nil {
			return err
		}
		rows[i] = []any{
			at.name,
			int64(at.From),
			int64(at.To),
			int64(at.Grain),
			at.workspace,
			stored.Series,
			stored.Details,
		}
	}
	return s.db.Upsert(ctx, tx, "tallies (shelf, starts, ends, grain, workspace_id, series, details)", rows,
		"series = new.series, details = new.details")
}
