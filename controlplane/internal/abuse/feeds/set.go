package feeds

import (
	"encoding/binary"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/edgelink/edgelink/internal/link"
)

// A Set holds the sorted 64-bit hashes of patterns. With a million entries, one look-up in 10^13 is a false positive.
type Set []uint64

// hash is part of the stored format.
func hash(text string) uint64 { return xxhash.Sum64String(text) }

// hostMarker returns the key that says that a set has entries under a host, although the host itself is no entry.
func hostMarker(host string) string { return "@" + host }

func (s Set) has(text string) bool {
	_, found := slices.BinarySearch(s, hash(text))
	return found
}

// Has reports whether the pattern is an entry.
func (s Set) Has(p link.Pattern) bool { return s.has(string(p)) }

// HasEntryFor reports whether the set has any entry about a host, with or without "www.".
func (s Set) HasEntryFor(host string) bool {
	return s.has(hostMarker(host)) || slices.ContainsFunc(slices.Collect(link.PatternsOf("http://"+host+"/")), s.Has)
}

// Bytes returns the set as it is stored.
func (s Set) Bytes() []byte {
	data, _ := binary.Append(nil, binary.BigEndian, []uint64(s)) // Encoding fixed-size values cannot fail.
	return data
}

// Append decodes the [Set.Bytes] of the next part of the same set, and appends it.
func (s Set) Append(data []byte) Set {
	for ; len(data) >= 8; data = data[8:] {
		s = append(s, binary.BigEndian.Uint64(data))
	}
	return s
}
