package transfer

import (
	"cmp"
	"context"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/columns"
	"github.com/edgelink/edgelink/controlplane/internal/sheet"
	"github.com/edgelink/edgelink/internal/origin"
)

// earlier returns the import that a job repeats, if any: the newest with its settings
// and its file or else, as the file may have been put right, its file's name.
func (j *Job) earlier(ctx context.Context, q origin.Querier) (Job, error) {
	found, err := readJobs(ctx, q, visible+`AND (content = ? OR series = ? AND series <> '') ORDER BY content = ? DESC, created_at DESC, id DESC LIMIT 1`,
		j.workspace, string(Import), j.content, j.series, j.content)
	return append(found, Job{})[0], err
}

// made has the links of an earlier import by their rows, at 16 bytes each. Equal rows
// get theirs in the order of the file.
type made struct {
	seed  maphash.Seed
	links []madeLink
	// next has, at the first of each run of equal rows, how many of it are taken.
	next []int32
}

type madeLink struct {
	row uint64
	id  int64
}

func (s *Store) readMade(ctx context.Context, earlier Job) (*made, error) {
	m := &made{seed: maphash.MakeSeed(), links: make([]madeLink, 0, earlier.Total)}
	for r, err := range s.rows(ctx, earlier) {
		if err != nil {
			return nil, err
		}
		for _, l := range r.Links {
			m.links = append(m.links, madeLink{m.hash(earlier.Layout, r.Row, l.Place), l.ID})
		}
	}
	slices.SortStableFunc(m.links, func(a, b madeLink) int { return cmp.Compare(a.row, b.row) })
	m.next = make([]int32, len(m.links))
	return m, nil
}

// hash is the same for a row that has been saved again with other empty cells, or
// with its columns in another order.
func (m *made) hash(l *columns.Layout, r sheet.Row, place int) uint64 {
	sum := maphash.Comparable(m.seed, [2]any{l.URL(r), place})
	for _, cell := range r.Cells {
		if cell = strings.TrimSpace(cell); cell != "" {
			sum += maphash.String(m.seed, cell)
		}
	}
	return sum
}

// take returns the links that a row had, for each of its places.
func (m *made) take(l *columns.Layout, r sheet.Row, places int) (had []rowLink) {
	for place := 0; m != nil && place < places; place++ {
		row := m.hash(l, r, place)
		first, found := slices.BinarySearchFunc(m.links, row, func(l madeLink, row uint64) int { return cmp.Compare(l.row, row) })
		if !found {
			continue
		}
		if i := first + int(m.next[first]); i < len(m.links) && m.links[i].row == row {
			m.next[first]++
			had = append(had, rowLink{ID: m.links[i].id, Place: place})
		}
	}
	return had
}
