// Package edgestate serializes all writes of an edge's state, which has three copies: the resolver's memory, the link
// store and nginx's shared memory. An edge acknowledges a change only when the store has made it durable and nginx has
// been told of it.
package edgestate

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/edgelink/edgelink/edge/internal/hot"
	"github.com/edgelink/edgelink/edge/internal/misses"
	"github.com/edgelink/edgelink/edge/internal/nginx"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/store"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/retrylog"
	"github.com/edgelink/edgelink/internal/wire"
)

// Config is the settings of a writer.
type Config struct {
	// Ranking chooses the links of the hot set.
	Ranking  *hot.Ranking
	Resolver *resolve.Resolver
	// Store is the resolver's link store. Saved is what was found in it, and may be nil.
	Store *store.Store
	Saved *store.Saved
	// Dict is nil on an edge without nginx.
	Dict *nginx.Dict
	// Misses plans throttles, which the writer enforces once nginx knows of them.
	Misses *misses.Throttle
	Log    *slog.Logger
}

// A Writer applies the change log and promotions to the edge's state.
type Writer struct {
	cfg    Config
	synced atomic.Pointer[wire.Position]

	// mu is held while the resolver's state, the store and nginx's state change, and guards the fields below.
	// Visitors never wait for it.
	mu            sync.Mutex
	storeFailures *retrylog.Logger
	lua           luaState
}

// A delta is a change to the hot set's members.
type delta struct {
	Drop []link.Key
	Put  []link.Record
}

// Open restores the resolver's state from the link store, if one was saved.
func Open(cfg Config) *Writer {
	w := &Writer{
		cfg:           cfg,
		storeFailures: retrylog.New(cfg.Log, "save the link store"),
		lua: luaState{
			indexFailures: retrylog.New(cfg.Log, "write the link store's index for nginx"),
			failures:      retrylog.New(cfg.Log, "update nginx's shared memory"),
		},
	}
	w.cfg.Saved = nil // The resolver keeps what is still needed.
	w.synced.Store(new(wire.Position))
	if saved := cfg.Saved; saved != nil {
		w.replace(resolve.State{
			Position:       saved.Position,
			Lost:           saved.Lost,
			Domains:        saved.Domains,
			Bans:           saved.Bans,
			PrefixRulesSeq: saved.PrefixRulesSeq,
			Pinned:         saved.Hot,
		})
		cfg.Resolver.RestorePrefixRules(saved)
		cfg.Resolver.Mark().Observe(saved.StateAt)
		cfg.Resolver.Resume(saved.CurrentAt)
	}
	return w
}

// Synced returns the position in the change log that the store and nginx have reached. The edge may acknowledge it.
func (w *Writer) Synced() wire.Position { return *w.synced.Load() }

// Apply gives the next batches to the resolver, and then tells nginx. In the opposite order, nginx could ask the agent
// for a link's new answer before the agent had it.
func (w *Writer) Apply(ctx context.Context, batches ...wire.Batch) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var changes []wire.Change
	repinned := map[link.Key]bool{}
	for _, batch := range batches {
		var keys []link.Key
		keys, err = w.cfg.Resolver.Apply(batch)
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
		if rec, pinned := w.cfg.Resolver.Pinned(key); pinned {
			change.Put = append(change.Put, rec)
		} else {
			change.Drop = append(change.Drop, key)
		}
	}
	w.changeMembers(change)
	w.sync(ctx, changes)
	return err
}

// Reset replaces the resolver's state, and empties the store.
func (w *Writer) Reset(ctx context.Context, state resolve.State) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.storeFailures.Record(ctx, w.cfg.Store.Clear())
	w.replace(state)
	w.cfg.Resolver.StoreState()
	w.lua.inSync = false
	w.commit(ctx)
	w.sync(ctx, nil)
}

// replace gives the resolver a new state, with as many of its records as fit in the set.
func (w *Writer) replace(state resolve.State) {
	change := delta{Put: state.Pinned}
	for _, rec := range w.cfg.Resolver.AllPinned() {
		change.Drop = append(change.Drop, rec.Key)
	}
	w.cfg.Resolver.Reset(state)
	w.changeMembers(change)
}

// changeMembers applies a delta to the set's members, along with any evictions that it causes.
func (w *Writer) changeMembers(change delta) {
	change = w.applyToRanking(change)
	w.cfg.Resolver.Repin(change.Drop, change.Put)
}

// applyToRanking applies a delta to the ranking. If the set is then too large, the returned delta also drops the
// least visited links.
func (w *Writer) applyToRanking(change delta) delta {
	for _, key := range change.Drop {
		w.cfg.Ranking.RemoveMember(key.String())
	}
	for _, rec := range change.Put {
		w.cfg.Ranking.SetMember(rec.Key.String(), rec.Size())
	}
	evicted := map[link.Key]bool{}
	for _, name := range w.cfg.Ranking.EvictExcess() {
		key, _ := link.ParseKey(name)
		evicted[key] = true
		if _, pinned := w.cfg.Resolver.Pinned(key); pinned {
			change.Drop = append(change.Drop, key)
		}
	}
	change.Put = slices.DeleteFunc(change.Put, func(rec link.Record) bool { return evicted[rec.Key] })
	return change
}

// sync makes the changes that the resolver has applied durable and tells nginx of them, in parallel. Then the edge may
// acknowledge them. If either step fails, a later call repeats it.
func (w *Writer) sync(ctx context.Context, changes []wire.Change) {
	layout := w.publishStore(ctx)
	inLua := make(chan bool)
	go func() { inLua <- w.syncLua(ctx, layout, changes) }()
	if !w.cfg.Store.Durable() {
		w.commit(ctx)
	}
	if <-inLua && w.cfg.Store.Durable() {
		w.synced.Store(new(w.cfg.Resolver.Mark().Position))
	}
}
