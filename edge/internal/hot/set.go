// Package hot owns the hot set: the most visited links, which nginx answers from shared memory and which the edge
// still serves after a restart without its origin. It ranks links, and keeps two copies of the set in sync: one in
// nginx and one in a journal on disk.
//
// The resolver holds the edge's state, including the set's records. Every write of that state passes through a [Set],
// and an edge acknowledges a change only when both copies have it.
package hot

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgelink/edgelink/edge/internal/nginx"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/retrylog"
	"github.com/edgelink/edgelink/internal/wire"
)

// The set's byte budget is bytesPerLink for each link that it may hold, and at least minBytes.
const (
	bytesPerLink = 1 << 10
	minBytes     = 4 << 20
)

// Config is the settings of a set.
type Config struct {
	// Path is the file that the set is saved in.
	Path     string
	Size     int
	Resolver *resolve.Resolver
	// Dict is nil on an edge without nginx.
	Dict *nginx.Dict
	// SaveEvery is how often the resolver's CurrentAt is saved if nothing else changes, and how long the set waits
	// after a failed write.
	SaveEvery time.Duration
	Log       *slog.Logger
}

// Set is the hot set.
type Set struct {
	cfg     Config
	ranking *ranking
	synced  atomic.Pointer[wire.Position]

	// writeMu is held while the resolver's state and its copies change, and guards the
	// fields below. Visitors never wait for it.
	writeMu sync.Mutex
	disk    diskCopy
	lua     luaCopy
}

// Open restores the resolver's state from the saved set, if there is one.
func Open(cfg Config) *Set {
	s := &Set{cfg: cfg, ranking: newRanking(cfg.Size, max(minBytes, cfg.Size*bytesPerLink), time.Now())}
	s.disk = diskCopy{journal: journal{path: cfg.Path}, failures: retrylog.New(cfg.Log, "save the hot set")}
	s.lua = luaCopy{
		changesAt: map[link.Key]time.Time{},
		banned:    map[link.Key]struct{}{},
		failures:  retrylog.New(cfg.Log, "update nginx's shared memory"),
	}
	s.synced.Store(new(wire.Position))

	deltas, err := readJournal(cfg.Path)
	if err != nil {
		cfg.Log.Warn("starting without the saved hot set", "file", cfg.Path, "error", err)
	}
	if len(deltas) > 0 {
		saved := replay(deltas)
		savedLinks := len(saved.Pinned)
		s.replace(saved)
		s.disk.stale = s.Len() < savedLinks
		cfg.Resolver.Resume(deltas[len(deltas)-1].CurrentAt)
	}
	return s
}

// Has reports whether a link is in the set.
func (s *Set) Has(key link.Key) bool {
	_, ok := s.cfg.Resolver.Pinned(key)
	return ok
}

// Len returns the number of links in the set.
func (s *Set) Len() int { return s.cfg.Resolver.PinnedCount() }

// Capacity returns the limits on the number of links in the set, and on the sum of their [link.Record.Size].
func (s *Set) Capacity() (links, bytes int) { return s.ranking.maxMembers, s.ranking.maxBytes }

// Synced returns the position in the change log that both copies have reached. The edge may acknowledge it.
func (s *Set) Synced() wire.Position { return *s.synced.Load() }

// Apply gives the next batches to the resolver, and then to the copies. In the opposite order, nginx could ask the
// agent for a link's new answer before the agent had it.
func (s *Set) Apply(ctx context.Context, batches ...wire.Batch) (err error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	var changes []wire.Change
	repinned := map[link.Key]bool{}
	for _, batch := range batches {
		var keys []link.Key
		keys, err = s.cfg.Resolver.Apply(batch)
		if err != nil {
			break
		}
		changes = append(changes, batch.Changes...)
		for _, key := range keys {
			repinned[key] = true
		}
	}

	change, changed := deltaFor(changes)
	for key := range repinned {
		if rec, pinned := s.cfg.Resolver.Pinned(key); pinned {
			change.Put = append(change.Put, rec)
		} else {
			change.Drop = append(change.Drop, key)
		}
	}
	s.updateCopies(ctx, s.changeMembers(change), changed)
	return err
}

// deltaFor returns a delta with the last domains and bans among the changes, and the records of the changed links.
func deltaFor(changes []wire.Change) (change delta, changed []link.Record) {
	for _, c := range changes {
		switch c.Kind {
		case wire.DomainsChanged:
			change.Domains = c.Domains
		case wire.BansChanged:
			change.Bans = nonNilBans(c.Bans)
		case wire.LinkChanged:
			changed = append(changed, *c.Link)
		case wire.LinkAdded, wire.SettingsChanged, wire.PrefixRulesChanged, wire.Deferred:
			// These invalidate nothing that a copy holds.
		}
	}
	return change, changed
}

// Reset replaces the resolver's state, and the copies.
func (s *Set) Reset(ctx context.Context, state resolve.State) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	s.replace(state)
	s.disk.close()
	s.disk.stale = true
	s.lua.inSync = false
	s.updateCopies(ctx, delta{}, nil)
}

// replace gives the resolver a new state, with as many of its records as fit in the set.
func (s *Set) replace(state resolve.State) {
	var change delta
	for _, rec := range s.cfg.Resolver.AllPinned() {
		change.Drop = append(change.Drop, rec.Key)
	}
	change.Put = state.Pinned
	state.Pinned = s.applyToRanking(change).Put
	s.cfg.Resolver.Reset(state)
}

// changeMembers applies a delta to the set's members, and returns the delta with any evictions that it caused.
func (s *Set) changeMembers(change delta) delta {
	change = s.applyToRanking(change)
	s.cfg.Resolver.Repin(change.Drop, change.Put)
	return change
}

// applyToRanking applies a delta to the ranking. If the set is then too large, the returned delta also drops the
// least visited links.
func (s *Set) applyToRanking(change delta) delta {
	for _, key := range change.Drop {
		s.ranking.removeMember(key.String())
	}
	for _, rec := range change.Put {
		s.ranking.setMember(rec.Key.String(), rec.Size())
	}
	evicted := map[link.Key]bool{}
	for _, name := range s.ranking.evictExcess() {
		key, _ := link.ParseKey(name)
		evicted[key] = true
		if s.Has(key) {
			change.Drop = append(change.Drop, key)
		}
	}
	change.Put = slices.DeleteFunc(change.Put, func(rec link.Record) bool { return evicted[rec.Key] })
	return change
}

// updateCopies writes a delta, which the resolver already has, to nginx and to the disk in parallel. It also
// invalidates the changed links in proxy_cache. A copy that fails is replaced in full by a later call.
func (s *Set) updateCopies(ctx context.Context, change delta, changed []link.Record) {
	inLua := make(chan bool)
	go func() { inLua <- s.syncLua(ctx, change, changed) }()
	onDisk := s.syncDisk(ctx, change)
	if <-inLua && onDisk {
		s.synced.Store(new(s.cfg.Resolver.Mark().Position))
	}
}

// snapshot returns the delta that builds a copy from nothing.
func (s *Set) snapshot() delta {
	r := s.cfg.Resolver
	return delta{Domains: r.Domains(), Bans: nonNilBans(r.Bans()), Put: r.AllPinned()}
}
