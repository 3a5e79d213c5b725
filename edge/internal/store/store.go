// Package store keeps an edge's links on its disk, where both the agent and nginx's Lua read them. Each entry has a
// link's record, and the answer that Go has prepared for Lua to replay.
//
// The store is a cache that is never outdated. A change overwrites the link's only entry, and a reader verifies a
// checksum of its own copy of an entry. So a reader needs no lock and no memory ordering, and a race, a crash or damage
// can only make it miss.
//
// The folder has these files:
//
//	links         a header with the position in the change log, and then the entries
//	index         Lua's copy of the hash table from keys to entries
//	state         the domains, the bans and the version of the prefix rules
//	prefix-rules  the rules for forwarded paths, if the edge needs them
package store

import (
	"bytes"
	"errors"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/edgelink/edgelink/internal/datadir"
	"github.com/edgelink/edgelink/internal/link"
)

// These are the names of the files that Lua reads.
const (
	LinksFile = "links"
	IndexFile = "index"
)

const (
	// The store leaves this much of the disk free, for the access log. Only hot links may use it.
	minFreeBytes = 128 << 20
	// The free space is checked whenever the file has grown by checkDiskEvery cells.
	checkDiskEvery cell = 1 << 20 / cellBytes
)

// Config is the settings of a store.
type Config struct {
	Dir string
	// MaxBytes bounds the size of the files. Only hot links may exceed it, so at zero the store holds just the hot set.
	MaxBytes int64
	Log      *slog.Logger
}

// A Store holds links by key. [Store.Get], [Store.Stats], [Store.Flush] and [Store.SavePrefixRules] may be called from
// any goroutine, and the other methods from one goroutine at a time.
//
// A store that cannot use its disk holds nothing, and begins again when it can.
type Store struct {
	cfg Config

	// mu guards table and progress. Only the goroutine that changes the store may read them without it.
	mu sync.RWMutex
	// table is nil while there is no usable file.
	table    *table
	progress progress

	evictor evictor
	// diskCheckAt is the size of the file at which the free space is checked next.
	diskCheckAt cell
	state       stateFile
	layout      Layout
	// needsCommit is true if a restart could undo a change that the edge must not acknowledge before it is durable.
	needsCommit bool
}

// Get returns a link's record, if the store has it.
func (s *Store) Get(key link.Key) (link.Record, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.table == nil {
		return link.Record{}, false
	}
	e := s.table.get([]byte(key.String()))
	if e == nil {
		return link.Record{}, false
	}
	rec, err := e.record()
	return rec, err == nil
}

// Put stores the record of a link that is not hot, or removes the link if it does not exist. If the store has a newer
// record, it keeps that one. A link is left out if there is no room for it.
func (s *Store) Put(rec link.Record) {
	s.change(func() error { return s.put(rec, false, link.CDN{}) })
}

// PutHot is like [Store.Put] for a link of the hot set. Such a link is never evicted, and Lua lets the domain's CDN
// cache its answer. The result is when the link should be put again because its answer changes, or zero.
func (s *Store) PutHot(rec link.Record, cdn link.CDN) (changesAt time.Time) {
	now := time.Now()
	s.change(func() error { return s.put(rec, true, cdn) })
	return cdn.AllowCaching(rec.Key, rec.Answer(now), now).Until
}

// change runs a change of the table, if there is one. It reports whether the change has succeeded.
func (s *Store) change(apply func() error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.table == nil {
		return false
	}
	err := apply()
	if err != nil && !errors.Is(err, errNoRoom) {
		s.cfg.Log.Warn("could not write the link store, discarding it", "error", err)
		s.dropTableLocked()
	}
	return err == nil
}

func (s *Store) put(rec link.Record, hot bool, cdn link.CDN) error {
	t := s.table
	old, err := t.locate([]byte(rec.Key.String()))
	if err != nil {
		return err
	}
	if old.entry != nil && old.entry.seq() > rec.Seq {
		rec, err = old.entry.record()
		if err != nil {
			return err
		}
	}
	var e entry
	if rec.Exists() && (hot || s.cfg.MaxBytes > 0) {
		e = encodeEntry(t.salt, rec, hot, prepareReplay(rec, cdn, time.Now()))
	}
	switch {
	case bytes.Equal(e, old.entry):
		return nil
	case cellsFor(len(e)) == cellsFor(len(old.entry)):
		return t.write(old.at, e)
	case old.entry != nil:
		if err := t.remove(old.hash, old.at); err != nil {
			return err
		}
	}
	if e == nil || len(e) > maxEntryBytes || old.collisions >= maxCollisions {
		return nil
	}
	return s.add(e, old)
}

// add finds room for an entry, and writes it there.
func (s *Store) add(e entry, old location) error {
	t := s.table
	n := cellsFor(len(e))
	if old.at != 0 && t.space.holeSize(old.at, n) == n {
		return t.add(old.hash, old.at, e)
	}
	if at, found := t.space.findHole(n); found {
		return t.add(old.hash, at, e)
	}
	if s.mayGrow(n) {
		err := t.add(old.hash, t.space.end, e)
		if !errors.Is(err, errNoRoom) {
			return err
		}
		s.progress.DiskWasFull = true
	}
	s.progress.Overflowed = true
	// A link that is hot, or was in the store before this change, may replace any other. The rest replace older links.
	belowID := e.linkID()
	if e.isHot() || old.at != 0 {
		belowID = math.MaxInt64
	}
	at, err := s.evictor.makeRoom(t, n, belowID)
	if errors.Is(err, errNoRoom) && e.isHot() {
		return t.add(old.hash, t.space.end, e)
	}
	if err != nil {
		return err
	}
	return t.add(old.hash, at, e)
}

// mayGrow reports whether the size limit and the disk have room for n more cells.
func (s *Store) mayGrow(n cell) bool {
	t := s.table
	end := t.space.end + n
	indexBytes := max(minSlots*slotBytes, maxIndexBytesPerLink*(t.index.count+1))
	if end.offset()+int64(indexBytes) > s.cfg.MaxBytes {
		return false
	}
	if end > s.diskCheckAt {
		if !datadir.HasRoom(s.cfg.Dir, minFreeBytes, 0) {
			s.progress.DiskWasFull = true
			return false
		}
		s.diskCheckAt = end + checkDiskEvery
	}
	return true
}

// Stats describes a store.
type Stats struct {
	Links int   `json:"store_links"`
	Bytes int64 `json:"store_bytes"`
	// Fill says how far the store has been filled.
	Fill Fill `json:"store"`
}

// Stats returns the store's present figures.
func (s *Store) Stats() Stats {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.table == nil {
		return Stats{Fill: Unavailable}
	}
	return Stats{Links: s.table.index.count, Bytes: s.table.bytes(), Fill: s.fill()}
}
