package store

import (
	"math"

	"github.com/bits-and-blooms/bitset"
)

// A cell is the number of a unit of space in the links file. An entry takes a run of cells.
type cell uint

const (
	cellBytes = 32
	// firstCell follows the file's header.
	firstCell cell = headerBytes / cellBytes
	// MaxBytes is the largest size of a store. It leaves the hot set room below the last cell that a slot can name.
	MaxBytes = (math.MaxUint32 + 1) * cellBytes / 2

	// Holes are searched only while they make up one in minHoleShare cells, so that the search stays short.
	minHoleShare = 32
	maxHoleTries = 64
)

func (c cell) offset() int64 { return int64(c) * cellBytes }

func cellsFor(bytes int) cell { return cell(bytes+cellBytes-1) / cellBytes }

// A space tracks which cells of the links file are in use. It knows where each entry ends without reading the file, so
// a damaged entry can be removed like any other.
type space struct {
	// used has the cells of all entries, and starts has the first cell of each.
	used, starts bitset.BitSet
	// end is the size of the file, and free is how many cells before it are unused.
	end, free cell
	// cursor is where the search for a hole continues (next fit).
	cursor cell
}

// extend adds unused cells, so that the file ends at the given cell or later.
func (s *space) extend(end cell) {
	if end > s.end {
		s.free += end - s.end
		s.end = end
	}
}

// take marks a run of unused cells as one entry.
func (s *space) take(at, n cell) {
	s.extend(at + n)
	s.starts.Set(uint(at))
	for c := at; c < at+n; c++ {
		s.used.Set(uint(c))
	}
	s.free -= n
}

// release marks the cells of an entry as unused.
func (s *space) release(at cell) {
	n := s.length(at)
	s.starts.Clear(uint(at))
	for c := at; c < at+n; c++ {
		s.used.Clear(uint(c))
	}
	s.free += n
}

// length returns how many cells an entry takes.
func (s *space) length(at cell) cell {
	n := cell(1)
	for s.isUsed(at+n) && !s.starts.Test(uint(at+n)) {
		n++
	}
	return n
}

func (s *space) isUsed(c cell) bool { return s.used.Test(uint(c)) }

// nextEntry returns the first entry at or after a cell, or the end of the file.
func (s *space) nextEntry(from cell) cell {
	at, found := s.starts.NextSet(uint(from))
	if !found {
		return s.end
	}
	return cell(at)
}

// holeSize returns how many unused cells there are from a cell on, but counts no further than limit.
func (s *space) holeSize(at, limit cell) (n cell) {
	for n < limit && at+n < s.end && !s.isUsed(at+n) {
		n++
	}
	return n
}

// findHole returns the start of n unused cells, if it finds them quickly.
func (s *space) findHole(n cell) (cell, bool) {
	if s.free < max(n, s.end/minHoleShare) {
		return 0, false
	}
	for range maxHoleTries {
		from := max(s.cursor, firstCell)
		unused, found := s.used.NextClear(uint(from))
		at := cell(unused)
		if !found {
			at = max(from, cell(s.used.Len()))
		}
		if at >= s.end {
			s.cursor = firstCell
			continue
		}
		size := s.holeSize(at, n)
		s.cursor = at + size
		if size == n {
			return at, true
		}
	}
	return 0, false
}
