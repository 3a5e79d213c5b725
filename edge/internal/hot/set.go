// Package hot owns the hot set: the most visited links, which stay in the agent's memory, are never evicted from the
// link store, and may be cached by a CDN. It ranks links by their visits.
//
// The resolver holds the edge's state, including the set's records. Every write of that state passes through a [Set],
// and an edge acknowledges a change only when the link store has made it durable and nginx has been told of it.
package hot

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgelink/edgelink/edge/internal/misses"
	"github.com/edgelink/edgelink/edge/internal/nginx"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/store"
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
	Size     int
	Resolver *resolve.Resolver
	// Store is the resolver's link store. Saved is what was found in it, and may be nil.
	Store *store.Store
	Saved *store.Saved
	// Dict is nil on an edge without nginx.
	Dict *nginx.Dict
	// Misses plans throttles, which the set enforces once nginx knows of them.
	Misses *misses.Throttle
	Log    *slog.Logger
}

// Set is the hot set.
type Set struct {
	cfg     Config
	ranking *ranking
	synced  atomic.Pointer[wire.Position]

	// writeMu is held while the resolver's state, the store and nginx's state change, and guards the fields below.
	// Visitors never wait for it.
	writeMu       sync.Mutex
	storeFailures *retrylog.Logger
	lua           luaState
}

// A delta is a change to the set's members.
type delta struct {
	Drop []link.Key
	Put  []link.Record
}

// Open restores the resolver's state from the link store, if one was saved.
func Open(cfg Config) *Set {
	s := &Set{
		cfg:           cfg,
		ranking:       newRanking(cfg.Size, max(minBytes, cfg.Size*bytesPerLink), time.Now()),
		storeFailures: retrylog.New(cfg.Log, "save the link store"),
		lua: luaState{
			indexFailures: retrylog.New(cfg.Log, "write the link store's index for nginx"),
			failures:      retrylog.New(cfg.Log, "update nginx's shared memory"),
		},
	}
	s.cfg.Saved = nil // The resolver keeps what is still needed.
	s.synced.Store(new(wire.Position))
	if saved := cfg.Saved; saved != nil {
		s.replace(resolve.State{
			Position: saved.Position,
			Lost:     saved.Lost,
			Domains:  saved.Domains,
			Bans:     saved.Bans,
			Pinned:   saved.Hot,
		})
		cfg.Resolver.Mark().Observe(saved.StateAt)
		cfg.Resolver.Resume(saved.CurrentAt)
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

// Synced returns the position in the change log that the store and nginx have reached. The edge may acknowledge it.
func (s *Set) Synced() wire.Position { return *s.synced.Load() }

// Apply gives the next batches to the resolver, and then tells nginx. In the opposite order, nginx could ask the agent
// for a link's new answer before the agent had it.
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

	var change delta
	for key := range repinned {
		if rec, pinned := s.cfg.Resolver.Pinned(key); pinned {
			change.Put = append(change.Put, rec)
		} else {
			change.Drop = append(change.Drop, key)
		}
	}
	s.changeMembers(change)
	s.sync(ctx, changes)
	return err
}

// Reset replaces the resolver's state, and empties the store.
func (s *Set) Reset(ctx context.Context, state resolve.State) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	s.storeFailures.Record(ctx, s.cfg.Store.Clear())
	s.replace(state)
	s.cfg.Resolver.Refill()
	s.lua.inSync = false
	s.commit(ctx)
	s.sync(ctx, nil)
}

// replace gives the resolver a new state, with as many of its records as fit in the set.
func (s *Set) replace(state resolve.State) {
	change := delta{Put: state.Pinned}
	for _, rec := range s.cfg.Resolver.AllPinned() {
		change.Drop = append(change.Drop, rec.Key)
	}
	s.cfg.Resolver.Reset(state)
	s.changeMembers(change)
}

// changeMembers applies a delta to the set's members, along with any evictions that it causes.
func (s *Set) changeMembers(change delta) {
	change = s.applyToRanking(change)
	s.cfg.Resolver.Repin(change.Drop, change.Put)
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

// sync makes the changes that the resolver has applied durable and tells nginx of them, in parallel. Then the edge may
// acknowledge them. If either step fails, a later call repeats it.
func (s *Set) sync(ctx context.Context, changes []wire.Change) {
	layout := s.publishStore(ctx)
	inLua := make(chan bool)
	go func() { inLua <- s.syncLua(ctx, layout, changes) }()
	if !s.cfg.Store.Settled() {
		s.commit(ctx)
	}
	if <-inLua && s.cfg.Store.Settled() {
		s.synced.Store(new(s.cfg.Resolver.Mark().Position))
	}
}
