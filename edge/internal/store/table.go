package store

import (
	"bytes"
	"errors"
	"os"
	"sync/atomic"
)

// maxCollisions is how many keys may share a hash. CRC-32 collisions are easy to craft, and each costs a read.
const maxCollisions = 8

var errNoRoom = errors.New("the store has no room")

// A table is the links file, with its index and its map of free space. A key has at most one entry in the file: an
// outdated entry is overwritten at once. So losing any entry is safe, and no reader can find an older one.
//
// After a method has returned any error but errNoRoom, the file may hold an outdated entry and must be discarded.
type table struct {
	file  *os.File
	salt  salt
	index *index
	space space
	sweep sweep

	// unsynced is true if the file has changed since the last commit. syncFailed is true if a write may have been lost.
	unsynced, syncFailed atomic.Bool
	// damaged is set when an entry turns out to be unreadable.
	damaged atomic.Bool
}

// read returns the entry at a cell, or false if it is damaged.
func (t *table) read(at cell) (entry, bool) {
	data := make([]byte, t.space.length(at).offset())
	if _, err := t.file.ReadAt(data, at.offset()); err == nil {
		if e, ok := verifyEntry(t.salt, data); ok {
			return e, true
		}
	}
	t.damaged.Store(true)
	return nil, false
}

// get returns a key's entry, or nil.
func (t *table) get(key []byte) entry {
	for at := range t.index.cells(t.index.hash(key)) {
		if e, ok := t.read(at); ok && bytes.Equal(e.key(), key) {
			return e
		}
	}
	return nil
}

// A location is the result of looking up a key that is about to be written.
type location struct {
	hash uint32
	// entry is nil, and at is zero, if the key has no entry.
	entry entry
	at    cell
	// collisions counts the other keys that have the same hash.
	collisions int
}

// locate looks up a key. It removes the damaged entries that may be the key's, because a read that has failed here may
// succeed for Lua or after a restart.
func (t *table) locate(key []byte) (location, error) {
	found := location{hash: t.index.hash(key)}
	var damaged []cell
	for at := range t.index.cells(found.hash) {
		e, ok := t.read(at)
		switch {
		case !ok:
			damaged = append(damaged, at)
		case bytes.Equal(e.key(), key):
			found.entry = e
			found.at = at
		default:
			found.collisions++
		}
	}
	for _, at := range damaged {
		if err := t.remove(found.hash, at); err != nil {
			return location{}, err
		}
	}
	return found, nil
}

// write fills the cells of an entry. The padding overwrites any text that was there.
func (t *table) write(at cell, e entry) error {
	padded := make([]byte, cellsFor(len(e)).offset())
	copy(padded, e)
	t.sweep.note(entry(padded).until())
	t.unsynced.Store(true)
	_, err := t.file.WriteAt(padded, at.offset())
	return err
}

// add writes an entry to unused cells, which may be at the end of the file.
func (t *table) add(hash uint32, at cell, e entry) error {
	if err := t.growIndex(); err != nil {
		return err
	}
	err := t.write(at, e)
	if err != nil && at == t.space.end && t.file.Truncate(at.offset()) == nil {
		return errNoRoom
	}
	if err != nil {
		return err
	}
	t.space.take(at, cellsFor(len(e)))
	t.index.insert(hash, at)
	return nil
}

// growIndex makes room for one more entry. A new index has no mirror until [Store.Publish] writes one.
func (t *table) growIndex() error {
	if !isOverloaded(t.index.count+1, t.index.size()) {
		return nil
	}
	larger, err := t.index.grown(t.salt)
	if err != nil {
		return err
	}
	t.index.mirror.close()
	t.index.free()
	t.index = larger
	return nil
}

// remove overwrites an entry with zeros, and frees its cells.
func (t *table) remove(hash uint32, at cell) error {
	if err := t.write(at, make(entry, t.space.length(at).offset())); err != nil {
		return err
	}
	t.index.remove(hash, at)
	t.space.release(at)
	return nil
}

func (t *table) sync() error {
	if !t.unsynced.Load() {
		return nil
	}
	if err := t.file.Sync(); err != nil {
		return err
	}
	if t.syncFailed.Load() {
		return errors.New("an earlier sync of the file has failed")
	}
	t.unsynced.Store(false)
	return nil
}

// bytes returns the size of the links file and its index.
func (t *table) bytes() int64 { return t.space.end.offset() + int64(len(t.index.slots)) }

func (t *table) close() {
	_ = t.file.Close() // What has not been synced is not relied on.
	t.index.mirror.close()
	t.index.free()
}
