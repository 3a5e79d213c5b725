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

// maxEarlierVersions is how many earlier versions of a file an import takes links from.
const maxEarlierVersions = 5

// earlierImports returns the imports that a job repeats, the preferred one first. They have the job's settings, and
// either its content or its file name, because a user may correct a file and import it again. The list has one import
// for each version of the file, and ends at an import that asked for new links.
func earlierImports(ctx context.Context, q sqlscan.Querier, j bulk.Job) ([]bulk.Job, error) {
	matching, err := bulk.MatchingImports(ctx, q, j)
	if err != nil {
		return nil, err
	}
	var earlier []bulk.Job
	for _, candidate := range matching {
		sameVersion := func(other bulk.Job) bool { return other.ContentDigest == candidate.ContentDigest }
		if !slices.ContainsFunc(earlier, sameVersion) {
			earlier = append(earlier, candidate)
		}
		if candidate.New || len(earlier) == maxEarlierVersions {
			break
		}
	}
	return earlier, nil
}

// A rowIndex finds the links of an earlier import by the hash of their row. An entry takes 16 bytes. Equal rows get
// their links in the order of the file.
type rowIndex struct {
	seed maphash.Seed
	// entries is sorted by hash.
	entries []indexEntry
	// taken holds, at the first entry of each run of equal hashes, how many entries of that run have been taken.
	taken []int32
}

type indexEntry struct {
	hash   uint64
	linkID int64
}

// readRowIndexes returns an index for each earlier import. It refuses to repeat an import that is still running.
func (im *Importer) readRowIndexes(ctx context.Context, earlier []bulk.Job) ([]*rowIndex, error) {
	var indexes []*rowIndex
	for _, j := range earlier {
		if j.State == bulk.StateRunning {
			return nil, j.StillRunning()
		}
		index, err := im.readRowIndex(ctx, j)
		if err != nil {
			return nil, err
		}
		indexes = append(indexes, index)
	}
	return indexes, nil
}

func (im *Importer) readRowIndex(ctx context.Context, j bulk.Job) (*rowIndex, error) {
	index := &rowIndex{seed: maphash.MakeSeed(), entries: make([]indexEntry, 0, j.Total)}
	for part := range j.Parts {
		rows, err := readRows(ctx, im.db, j.ID, part)
		if err != nil {
			return nil, err
		}
		for _, r := range rows {
			for _, l := range r.Links {
				entry := indexEntry{hash: index.hash(j.Layout, r.Row, l.Target), linkID: l.ID}
				index.entries = append(index.entries, entry)
			}
		}
	}
	slices.SortStableFunc(index.entries, func(a, b indexEntry) int { return cmp.Compare(a.hash, b.hash) })
	index.taken = make([]int32, len(index.entries))
	return index, nil
}

// hash identifies one target of a row. The hash stays the same when the file is saved again with other empty cells,
// with its columns in another order, or by a spreadsheet that turns phone numbers into numbers.
func (x *rowIndex) hash(layout *columns.Layout, r sheet.Row, targetIndex int) uint64 {
	sum := maphash.Comparable(x.seed, [2]any{layout.Gist(r), targetIndex})
	for _, cell := range r.Cells {
		cell = strings.TrimLeft(strings.TrimSpace(cell), "'+0")
		if cell != "" && !isZeroDate(cell) {
			sum += maphash.String(x.seed, cell)
		}
	}
	return sum
}

var zeroDate = regexp.MustCompile(`^(1899-12|190[04]-0[1-3])-\d\d \d\d:\d\d:\d\d$`)

// isZeroDate reports whether a cell is a small number, such as zero, that a workbook formats as a date. Programs
// disagree on which day such a number is, and so do stored imports.
func isZeroDate(cell string) bool {
	return len(cell) == len(time.DateTime) && zeroDate.MatchString(cell)
}

// take returns the links that the next equal row of the earlier import had, at most one for each of the row's targets.
// No link is returned twice.
func (x *rowIndex) take(layout *columns.Layout, r sheet.Row, targets int) []rowLink {
	byHash := func(e indexEntry, hash uint64) int { return cmp.Compare(e.hash, hash) }
	var earlierLinks []rowLink
	for i := range targets {
		hash := x.hash(layout, r, i)
		first, found := slices.BinarySearchFunc(x.entries, hash, byHash)
		if !found {
			continue
		}
		next := first + int(x.taken[first])
		if next < len(x.entries) && x.entries[next].hash == hash {
			x.taken[first]++
			earlierLinks = append(earlierLinks, rowLink{ID: x.entries[next].linkID, Target: i})
		}
	}
	return earlierLinks
}
