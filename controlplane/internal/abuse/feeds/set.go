// Package feeds reads the lists of harmful hosts and URLs that others publish, and
// holds a million of their entries in 8 MB.
package feeds

import (
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/edgelink/edgelink/internal/link"
)

// A Set is the sorted hashes of patterns. Among a million, a pattern is taken for another
// once in 10^13 look-ups.
type Set []uint64

// hash is part of the stored format.
func hash(text string) uint64 { return xxhash.Sum64String(text) }

// mark stands for a host that has entries, though it is not one itself.
func mark(host string) string { return "@" + host }

func (s Set) has(text string) bool {
	_, found := slices.BinarySearch(s, hash(text))
	return found
}

// Has reports whether the pattern is an entry.
func (s Set) Has(p link.Pattern) bool { return s.has(string(p)) }

// Touches reports whether any entry is about a host, with or without "www.".
func (s Set) Touches(host string) bool {
	return s.has(mark(host)) || slices.ContainsFunc(slices.Collect(link.PatternsOf("http://"+host+"/")), s.Has)
}

// Bytes returns the set as it is stored.
func (s Set) Bytes() []byte {
	data, _ := binary.Append(nil, binary.BigEndian, []uint64(s)) // its size is fixed
	return data
}

// Append adds what [Set.Bytes] has made of a later part of the same set.
func (s Set) Append(data []byte) Set {
	for ; len(data) >= 8; data = data[8:] {
		s = append(s, binary.BigEndian.Uint64(data))
	}
	return s
}
