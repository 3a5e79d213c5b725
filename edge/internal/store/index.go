package store

import (
	"fmt"
	"hash/crc32"
	"iter"
	"math/bits"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// A slot is a key's hash and its entry's cell, as two little-endian uint32. An empty slot has the cell zero.
	slotBytes = 8
	minSlots  = 1 << 12
	// maxIndexBytesPerLink is what a link costs just after the index has doubled.
	maxIndexBytesPerLink = 22
	// releaseBytes is a multiple of every page size.
	releaseBytes = 1 << 20
)

// An index is a hash table from keys to cells, with linear probing. It is built whenever the store is opened.
type index struct {
	// slots is allocated outside Go's heap, where the garbage collector's headroom would double its cost.
	slots []byte
	count int
	// multiplier is random, so that nobody can choose codes that fill one run of slots. It is odd, and so small that
	// Lua can multiply by it exactly.
	multiplier uint32
	// mirror is Lua's copy of the slots.
	mirror *mirror
}

// newIndex returns an empty index that has room for the given number of links.
func newIndex(s salt, links int) (*index, error) {
	slots := minSlots
	for isOverloaded(links, slots) {
		slots *= 2
	}
	const private = syscall.MAP_ANON | syscall.MAP_PRIVATE
	memory, err := syscall.Mmap(-1, 0, slots*slotBytes, syscall.PROT_READ|syscall.PROT_WRITE, private)
	if err != nil {
		return nil, fmt.Errorf("allocate the index: %w", err)
	}
	return &index{slots: memory, multiplier: uint32(s)>>11 | 1<<20 | 1}, nil
}

func isOverloaded(links, slots int) bool { return 4*links > 3*slots }

func (x *index) free() { _ = syscall.Munmap(x.slots) } // It fails only for memory that was not mapped.

func (x *index) size() int { return len(x.slots) / slotBytes }

// shift is how many low bits of a hash do not count towards its slot.
func (x *index) shift() int { return 32 - bits.TrailingZeros(uint(x.size())) }

func (x *index) hash(key []byte) uint32 { return crc32.ChecksumIEEE(key) * x.multiplier }

func (x *index) home(hash uint32) int { return int(hash >> x.shift()) }

func (x *index) next(slot int) int { return (slot + 1) & (x.size() - 1) }

func (x *index) get(slot int) (hash uint32, at cell) {
	data := x.slots[slot*slotBytes:]
	return le.Uint32(data), cell(le.Uint32(data[4:]))
}

func (x *index) set(slot int, hash uint32, at cell) {
	data := x.slots[slot*slotBytes:][:slotBytes]
	le.PutUint32(data, hash)
	le.PutUint32(data[4:], uint32(at))
	x.mirror.update(data, slot*slotBytes)
}

// cells yields the cell of each entry whose key has the hash.
func (x *index) cells(hash uint32) iter.Seq[cell] {
	return func(yield func(cell) bool) {
		for slot := x.home(hash); ; slot = x.next(slot) {
			stored, at := x.get(slot)
			if at == 0 || stored == hash && !yield(at) {
				return
			}
		}
	}
}

// insert adds an entry. The index must have room for it.
func (x *index) insert(hash uint32, at cell) {
	slot := x.home(hash)
	for _, taken := x.get(slot); taken != 0; _, taken = x.get(slot) {
		slot = x.next(slot)
	}
	x.set(slot, hash, at)
	x.count++
}

// remove deletes an entry that the index has. It uses backward shift deletion, which leaves no tombstones.
func (x *index) remove(hash uint32, at cell) {
	gap := x.home(hash)
	for _, stored := x.get(gap); stored != at; _, stored = x.get(gap) {
		gap = x.next(gap)
	}
	mask := x.size() - 1
	for slot := x.next(gap); ; slot = x.next(slot) {
		movedHash, moved := x.get(slot)
		if moved == 0 {
			break
		}
		if (slot-x.home(movedHash))&mask >= (slot-gap)&mask {
			x.set(gap, movedHash, moved)
			gap = slot
		}
	}
	x.set(gap, 0, 0)
	x.count--
}

// grown returns a copy of the index that has room for one more entry. The copy has no mirror. This index gives
// its memory back while it is copied, so that the two are never resident in full, and can then only be freed.
func (x *index) grown(s salt) (*index, error) {
	larger, err := newIndex(s, x.count+1)
	if err != nil {
		return nil, err
	}
	for slot := range x.size() {
		if hash, at := x.get(slot); at != 0 {
			larger.insert(hash, at)
		}
		if copied := (slot + 1) * slotBytes; copied%releaseBytes == 0 {
			_ = unix.Madvise(x.slots[copied-releaseBytes:copied], unix.MADV_DONTNEED) // A failure only costs memory.
		}
	}
	return larger, nil
}
