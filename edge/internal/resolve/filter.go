package resolve

import (
	"sync"

	"github.com/bits-and-blooms/bloom/v3"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/wire"
)

// filter is a Bloom filter of all links' keys. It excludes nothing until a snapshot has been loaded.
type filter struct {
	mu   sync.RWMutex
	bits *bloom.BloomFilter
	// snapshotSeq is the sequence number of the stored snapshot that the filter began as.
	snapshotSeq int64
}

func (f *filter) excludes(key string) bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.bits != nil && !f.bits.TestString(key)
}

// excludesAnyCase reports whether no link has the folded key in any case. A snapshot from before the domain began to
// ignore case cannot tell.
func (f *filter) excludesAnyCase(domain link.Domain, folded link.Key) bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.bits == nil || f.snapshotSeq < domain.IgnoreCaseSeq {
		return false
	}
	return !f.bits.TestString(folded.String()) && !f.bits.TestString(wire.FoldedEntry(folded))
}

func (f *filter) add(key link.Key, domains link.Domains) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.bits == nil {
		return
	}
	for entry := range wire.FilterEntries(key, domains) {
		f.bits.AddString(entry)
	}
}

func (f *filter) replace(bits *bloom.BloomFilter, snapshotSeq int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.bits = bits
	f.snapshotSeq = snapshotSeq
}

func (f *filter) bytes() int {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.bits == nil {
		return 0
	}
	return int(f.bits.Cap() / 8)
}
