package resolve

import (
	"maps"
	"slices"
	"sync"

	"github.com/edgelink/edgelink/internal/link"
)

// pinned holds the records of the hot set. They are never evicted, and changes update them in place.
type pinned struct {
	mu      sync.RWMutex
	records map[link.Key]link.Record
}

func (p *pinned) get(key link.Key) (link.Record, bool) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	rec, ok := p.records[key]
	return rec, ok
}

// update applies a link's new record, and reports whether that has replaced or removed a pinned one.
func (p *pinned) update(rec link.Record) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	held, ok := p.records[rec.Key]
	if !ok || held.Seq >= rec.Seq {
		return false
	}
	if rec.Exists() {
		p.records[rec.Key] = rec
	} else {
		delete(p.records, rec.Key)
	}
	return true
}

// Repin unpins some keys, and then pins some records. The caller must have checked each record with
// [Resolver.Unchanged]. Repin must not run concurrently with [Resolver.Apply].
func (r *Resolver) Repin(drop []link.Key, put []link.Record) {
	v := r.view.Load()
	unpinned := v.pinned.change(drop, put)
	for _, rec := range slices.Concat(unpinned, put) {
		r.storeLink(v, rec)
	}
}

// change removes some keys and adds some records. It returns the records that it has removed.
func (p *pinned) change(drop []link.Key, put []link.Record) (unpinned []link.Record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, key := range drop {
		if rec, ok := p.records[key]; ok {
			unpinned = append(unpinned, rec)
			delete(p.records, key)
		}
	}
	for _, rec := range put {
		p.records[rec.Key] = rec
	}
	return unpinned
}

// Pinned returns a link's record if it is pinned.
func (r *Resolver) Pinned(key link.Key) (link.Record, bool) { return r.view.Load().pinned.get(key) }

// AllPinned returns the pinned records, in no order.
func (r *Resolver) AllPinned() []link.Record {
	p := &r.view.Load().pinned
	p.mu.RLock()
	defer p.mu.RUnlock()
	return slices.Collect(maps.Values(p.records))
}

// PinnedCount returns the number of pinned records.
func (r *Resolver) PinnedCount() int {
	p := &r.view.Load().pinned
	p.mu.RLock()
	defer p.mu.RUnlock()
	return len(p.records)
}

// sample returns up to n records. They differ between calls, because a map's iteration begins at a random place.
func (p *pinned) sample(n int) (records []link.Record) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	for _, rec := range p.records {
		if len(records) == n {
			break
		}
		records = append(records, rec)
	}
	return records
}

// keysWhere returns the keys of the records that meet a condition.
func (p *pinned) keysWhere(meets func(link.Record) bool) (keys []link.Key) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	for key, rec := range p.records {
		if meets(rec) {
			keys = append(keys, key)
		}
	}
	return keys
}
