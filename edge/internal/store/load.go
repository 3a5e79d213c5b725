package store

import (
	"math"

	"github.com/edgelink/edgelink/internal/datadir"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
)

// A Fill says how far a store has been filled.
type Fill string

// The states of a store.
const (
	// Loading means that the store is reading the origin's links, the newest first.
	Loading Fill = "loading"
	// Complete means that the store has every link.
	Complete Fill = "complete"
	// Full means that some links do not fit in the size limit or on the disk.
	Full Fill = "full"
	// Unavailable means that the store has no usable file.
	Unavailable Fill = "unavailable"
)

// progress is the state of the load: a pass over the origin's links, which adds those that the store lacks. The same
// pass fills a new store and repairs a damaged one.
type progress struct {
	// Before is the row id below which the pass continues, or zero if there is no pass.
	Before int64 `json:"before"`
	// Overflowed is true if a link has been evicted or left out since the pass began.
	Overflowed bool `json:"overflowed,omitempty"`
	// DiskWasFull is true if the disk has kept the store from growing since the pass began.
	DiskWasFull bool `json:"disk_was_full,omitempty"`
	// Damaged is true if an entry has been lost since the pass began.
	Damaged bool `json:"damaged,omitempty"`
}

func newPass() progress { return progress{Before: math.MaxInt64} }

func (s *Store) fill() Fill {
	switch {
	case s.cfg.MaxBytes == 0:
		return Full
	case s.progress.Before != 0 || s.progress.Damaged:
		return Loading
	case s.progress.Overflowed:
		return Full
	}
	return Complete
}

// NextPage returns the row id below which the store needs the origin's links, or zero if it needs none.
func (s *Store) NextPage() (before int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.table == nil || s.cfg.MaxBytes == 0 {
		return 0
	}
	s.noteDamage()
	// A pass is never interrupted by the next, so that it reaches the oldest links however often damage is found.
	if s.progress.Before == 0 && (s.progress.Damaged || s.diskHasRoomAgain()) {
		s.progress = newPass()
	}
	return s.progress.Before
}

func (s *Store) noteDamage() {
	if s.table.damaged.Swap(false) && !s.progress.Damaged {
		s.cfg.Log.Warn("the link store has a damaged entry, loading its links again")
		s.progress.Damaged = true
	}
}

func (s *Store) diskHasRoomAgain() bool {
	return s.progress.DiskWasFull && datadir.HasRoom(s.cfg.Dir, 2*minFreeBytes, 0)
}

// Load adds the links of the page below a row id. mayBeOutdated reports whether a link may have changed since the page
// was read. Such a link is left out, and the pass does not advance beyond it, so that it is read again.
func (s *Store) Load(before int64, rows []origin.LinkRow, mayBeOutdated func(link.Record) bool) {
	advances := s.progress.Before == before
	if len(rows) == 0 && advances {
		s.continueAt(0)
	}
	for _, row := range rows {
		_, stored := s.Get(row.Record.Key)
		switch {
		case stored || !row.Record.Exists():
		case mayBeOutdated(row.Record):
			advances = false
		case !s.change(func() error { return s.put(row.Record, false, link.CDN{}) }):
			if advances { // The remaining links are older, and so have no room either.
				s.continueAt(0)
			}
			return
		}
		if advances {
			s.continueAt(row.RowID)
		}
	}
}

func (s *Store) continueAt(before int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.progress.Before = before
}
