package store

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

const (
	// A round of eviction reads this many random entries. It may then evict links that are no newer than the second
	// oldest of those, which is about the oldest tenth of the store.
	evictionSamples = 24
	// maxEvictionRounds bounds the work for one new entry.
	maxEvictionRounds = 8
)

// An evictor makes room in a full table. It finds an old link by random sampling, and continues with the links that
// follow it in the file. Neighbours tend to be of the same age, so most evictions need no sampling, and new entries are
// written one after another. Hot links are never evicted.
type evictor struct {
	// hand is where the round continues, or zero if a new round must begin.
	hand cell
	// maxID is the id of the newest link that the round may evict.
	maxID int64
}

// makeRoom frees n consecutive cells by evicting links whose ids are below the given one. It returns the first cell.
func (v *evictor) makeRoom(t *table, n cell, belowID int64) (cell, error) {
	for range maxEvictionRounds {
		if v.hand == 0 {
			v.beginRound(t)
		}
		if v.hand == 0 || v.maxID >= belowID {
			v.hand = 0
			break
		}
		at := v.hand
		v.hand = 0
		freed, err := v.evictRun(t, at, n)
		if err != nil {
			return 0, err
		}
		if freed {
			v.hand = at + n
			return at, nil
		}
	}
	return 0, errNoRoom
}

func (v *evictor) beginRound(t *table) {
	type sample struct {
		at cell
		id int64
	}
	var samples []sample
	for range evictionSamples {
		at := t.space.nextEntry(rand.N(t.space.end))
		if at == t.space.end {
			continue
		}
		if e, ok := t.read(at); ok && !e.isHot() {
			samples = append(samples, sample{at, e.linkID()})
		}
	}
	if len(samples) == 0 {
		return
	}
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.id, b.id) })
	v.hand = samples[0].at
	v.maxID = samples[min(1, len(samples)-1)].id
}

// evictRun frees the n cells from a cell on, if all the entries in them may be evicted.
func (v *evictor) evictRun(t *table, from, n cell) (freed bool, _ error) {
	// The hand may point into an entry that has been written since.
	if from+n > t.space.end || t.space.isUsed(from) && t.space.nextEntry(from) != from {
		return false, nil
	}
	hashes := map[cell]uint32{}
	for at := t.space.nextEntry(from); at < from+n; at = t.space.nextEntry(at + 1) {
		e, ok := t.read(at)
		if !ok || e.isHot() || e.linkID() > v.maxID {
			return false, nil
		}
		hashes[at] = t.index.hash(e.key())
	}
	for at, hash := range hashes {
		if err := t.remove(hash, at); err != nil {
			return false, err
		}
	}
	return true, nil
}
