package imports

import (
	"cmp"
	"context"
	"hash/maphash"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/columns"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// maxRepeated is how many versions of a file are remembered.
const maxRepeated = 5

// earlier returns the imports that a job repeats, the one to prefer first: those with its
// settings and its file or, as the file may have been put right, its file's name. They end
// with one that asked for fresh links.
func earlierImports(ctx context.Context, q sqlscan.Querier, j bulk.Job) (repeated []bulk.Job, _ error) {
	found, err := bulk.MatchingImports(ctx, q, j)
	for _, e := range found {
		if !slices.ContainsFunc(repeated, func(r bulk.Job) bool { return r.ContentDigest == e.ContentDigest }) {
			repeated = append(repeated, e)
		}
		if e.New || len(repeated) == maxRepeated {
			break
		}
	}
	return repeated, err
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

func (s *Importer) readMade(ctx context.Context, earlier bulk.Job) (*made, error) {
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

// hash is the same for a row that has been saved again with other empty cells, with its
// columns in another order, or by a spreadsheet that takes phone numbers for numbers.
func (m *made) hash(l *columns.Layout, r sheet.Row, place int) uint64 {
	sum := maphash.Comparable(m.seed, [2]any{l.Gist(r), place})
	for _, cell := range r.Cells {
		if cell = strings.TrimLeft(strings.TrimSpace(cell), "'+0"); cell != "" && !isEpochDate(cell) {
			sum += maphash.String(m.seed, cell)
		}
	}
	return sum
}

var epochDate = regexp.MustCompile(`^(1899-12|190[04]-0[1-3])-\d\d \d\d:\d\d:\d\d$`)

// isEpochDate reports whether a cell is a small number, such as zero, that a workbook
// formats as a date. Programs disagree on which day that is, and so do stored imports.
func isEpochDate(cell string) bool {
	return len(cell) == len(time.DateTime) && epochDate.MatchString(cell)
}

// take returns the links that a row had, for each of its places.
func (m *made) take(l *columns.Layout, r sheet.Row, places int) (had []rowLink) {
	for place := range places {
		row := m.hash(l, r, place)
		first, found := slices.BinarySearchFunc(
			m.links,
			row,
			func(l madeLink, row uint64) int { return cmp.Compare(l.row, row) },
		)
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
