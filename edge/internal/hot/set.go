// Package hot decides which links are in the hot set, and keeps its copies in nginx and on
// disk. The resolver owns the edge's state, with the set's records. Every write of that state
// passes through a [Set], and an edge acknowledges a change only when both copies have it.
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

// The set's links may have bytesPerLink of text on average, and a small set gets minBytes.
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
	// SaveEvery is how often the time at which the edge was current is saved.
	SaveEvery time.Duration
	Log       *slog.Logger
}

// Set is the hot set.
type Set struct {
	cfg     Config
	ranking *ranking
	settled atomic.Pointer[wire.Position]

	// writing is held while the resolver's state and its copies change, and guards the
	// fields below. Visitors never wait for it.
	writing sync.Mutex
	disk    diskCopy
	lua     luaCopy
}

// Open restores the resolver's state from the saved set, if there is one.
func Open(cfg Config) *Set {
	s := &Set{cfg: cfg, ranking: newRanking(cfg.Size, max(minBytes, cfg.Size*bytesPerLink), time.Now())}
	s.disk = diskCopy{journal: journal{path: cfg.Path}, report: retrylog.New(cfg.Log, "save the hot set")}
	s.lua = luaCopy{
		due:    map[link.Key]time.Time{},
		banned: map[link.Key]struct{}{},
		report: retrylog.New(cfg.Log, "update nginx's shared memory"),
	}
	s.settled.Store(new(wire.Position))

	steps, err := readJournal(cfg.Path)
	if err != nil {
		cfg.Log.Warn("starting without the saved hot set", "file", cfg.Path, "error", err)
	}
	if len(steps) > 0 {
		saved := replay(steps)
		savedLinks := len(saved.Pinned)
		s.replace(saved)
		s.disk.outdated = s.Len() < savedLinks
		cfg.Resolver.Resume(steps[len(steps)-1].CurrentAt)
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

// Capacity returns the most links that the set holds, and the most [link.Record.Size] of them all.
func (s *Set) Capacity() (links, bytes int) { return s.ranking.maxMembers, s.ranking.maxBytes }

// Settled returns the position of the log that no copy is behind any more.
func (s *Set) Settled() wire.Position { return *s.settled.Load() }

// Apply gives the next batches to the resolver, and then to the copies. In the other
// order, nginx would ask the agent for a new answer before the agent had it.
func (s *Set) Apply(ctx context.Context, batches ...wire.Batch) (err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	var changes []wire.Change
	repinned := map[link.Key]bool{}
	for _, batch := range batches {
		var keys []link.Key
		if keys, err = s.cfg.Resolver.Apply(batch); err != nil {
			break
		}
		changes = append(changes, batch.Changes...)
		for _, key := range keys {
			repinned[key] = true
		}
	}

	st, changed := stepFor(changes)
	for key := range repinned {
		if rec, pinned := s.cfg.Resolver.Pinned(key); pinned {
			st.Put = append(st.Put, rec)
		} else {
			st.Drop = append(st.Drop, key)
		}
	}
	s.updateCopies(ctx, s.changeMembers(st), changed)
	return err
}

// stepFor returns a step with the changes' last domains and bans, and the records of the changed links.
func stepFor(changes []wire.Change) (st step, changed []link.Record) {
	for _, c := range changes {
		switch c.Kind {
		case wire.DomainsChanged:
			st.Domains = c.Domains
		case wire.BansChanged:
			st.Bans = listed(c.Bans)
		case wire.LinkChanged:
			changed = append(changed, *c.Link)
		case wire.LinkAdded, wire.SettingsChanged, wire.Deferred: // No copy holds anything that these outdate.
		}
	}
	return st, changed
}

// Reset replaces the resolver's state, and the copies.
func (s *Set) Reset(ctx context.Context, state resolve.State) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.replace(state)
	s.disk.close()
	s.disk.outdated = true
	s.lua.inStep = false
	s.updateCopies(ctx, step{}, nil)
}

// replace gives the resolver a new state, with as many of its records as fit in the set.
func (s *Set) replace(state resolve.State) {
	var st step
	for _, rec := range s.cfg.Resolver.AllPinned() {
		st.Drop = append(st.Drop, rec.Key)
	}
	st.Put = state.Pinned
	state.Pinned = s.fit(st).Put
	s.cfg.Resolver.Reset(state)
}

// changeMembers makes a step's changes to the set's members, and returns the step as it was made.
func (s *Set) changeMembers(st step) step {
	st = s.fit(st)
	s.cfg.Resolver.Repin(st.Drop, st.Put)
	return st
}

// fit gives a step to the ranking. If the set is then too large, the step that it
// returns drops the least visited links too.
func (s *Set) fit(st step) step {
	for _, key := range st.Drop {
		s.ranking.removeMember(key.String())
	}
	for _, rec := range st.Put {
		s.ranking.setMember(rec.Key.String(), rec.Size())
	}
	evicted := map[link.Key]bool{}
	for _, name := range s.ranking.evictExcess() {
		key, _ := link.ParseKey(name)
		evicted[key] = true
		if s.Has(key) {
			st.Drop = append(st.Drop, key)
		}
	}
	st.Put = slices.DeleteFunc(st.Put, func(rec link.Record) bool { return evicted[rec.Key] })
	return st
}

// updateCopies brings a step that the resolver has to nginx and the disk, and outdates the
// changed links in proxy_cache. A copy that fails is replaced whole by a later step.
func (s *Set) updateCopies(ctx context.Context, st step, changed []link.Record) {
	inLua := make(chan bool)
	go func() { inLua <- s.toLua(ctx, st, changed) }()
	onDisk := s.toDisk(ctx, st)
	if <-inLua && onDisk {
		s.settled.Store(new(s.cfg.Resolver.Mark().Position))
	}
}

// whole returns the step that makes a copy from nothing.
func (s *Set) whole() step {
	r := s.cfg.Resolver
	return step{Domains: r.Domains(), Bans: listed(r.Bans()), Put: r.AllPinned()}
}
