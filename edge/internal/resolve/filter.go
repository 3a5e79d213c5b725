package resolve

import (
	"sync"

	"github.com/bits-and-blooms/bloom/v3"
)

// filter is a Bloom filter of all links' keys. It excludes nothing until a snapshot has been loaded.
type filter struct {
	mu   sync.RWMutex
	bits *bloom.BloomFilter
}

func (f *filter) excludes(key string) bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.bits != nil && !f.bits.TestString(key)
}

func (f *filter) add(key string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.bits != nil {
		f.bits.AddString(key)
	}
}

func (f *filter) replace(bits *bloom.BloomFilter) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.bits = bits
}

func (f *filter) bytes() int {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.bits == nil {
		return 0
	}
	return int(f.bits.Cap() / 8)
}
