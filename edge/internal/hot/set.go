// Package hot owns the hot set: which links are in it, and its three copies, in
// the agent, in nginx and on disk. An edge acknowledges a change only when all
// three have it.
package hot

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgelink/edgelink/edge/internal/nginx"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/trouble"
	"github.com/edgelink/edgelink/internal/wire"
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

// A Position is a point of the change log.
type Position struct {
	Epoch string
	Seq   int64
}

// Set is the hot set.
type Set struct {
	cfg     Config
	ranking *ranking
	settled atomic.Pointer[Position]

	// writing is held through a step, with its I/O, and guards all that follows.
	writing sync.Mutex
	at      Position
	domains link.Domains
	bans    link.Bans
	disk    diskCopy
	lua     luaCopy
	// members is written under both locks, so visitors never wait for I/O.
	reading sync.RWMutex
	members map[link.Key]link.Record
}

// Open restores the saved set, if there is one, and with it the resolver's place
// in the log.
func Open(cfg Config) *Set {
	s := &Set{
		cfg: cfg, ranking: newRanking(cfg.Size, time.Now()), members: map[link.Key]link.Record{},
		disk: diskCopy{journal: journal{path: cfg.Path}, report: trouble.New(cfg.Log, "save the hot set")},
		lua:  luaCopy{due: map[link.Key]time.Time{}, banned: map[link.Key]struct{}{}, report: trouble.New(cfg.Log, "update nginx's shared memory")},
	}
	s.settled.Store(new(Position))
	steps, err := readJournal(cfg.Path)
	if err != nil {
		cfg.Log.Warn("starting without the saved hot set", "file", cfg.Path, "error", err)
	}
	if len(steps) == 0 {
		return s
	}
	for _, st := range steps {
		s.remember(st)
	}
	for key := range s.members { // the size may have been lowered
		if len(s.members) > cfg.Size {
			s.remember(step{Drop: []link.Key{key}})
		}
	}
	last := steps[len(steps)-1]
	s.at = Position{last.Epoch, last.Seq}
	cfg.Resolver.Reset(last.Epoch, last.Seq, s.domains, s.bans)
	cfg.Resolver.Resume(last.CurrentAt)
	return s
}

// Lookup is [resolve.Resolver.Lookup] with the hot set in front.
func (s *Set) Lookup(key link.Key) (link.Record, resolve.Tier, error) {
	if rec, ok := s.Member(key); ok {
		return rec, resolve.Memory, nil
	}
	return s.cfg.Resolver.Lookup(key)
}

// Member returns a link's record if it is in the set.
func (s *Set) Member(key link.Key) (link.Record, bool) {
	s.reading.RLock()
	defer s.reading.RUnlock()
	rec, ok := s.members[key]
	return rec, ok
}

// Has reports whether a link is in the set.
func (s *Set) Has(key link.Key) bool {
	_, ok := s.Member(key)
	return ok
}

// Len returns the number of links in the set.
func (s *Set) Len() int {
	s.reading.RLock()
	defer s.reading.RUnlock()
	return len(s.members)
}

// Capacity returns the most links that the set holds.
func (s *Set) Capacity() int { return s.cfg.Size }

// Settled returns the point of the log that no copy is behind any more.
func (s *Set) Settled() Position { return *s.settled.Load() }

// Apply takes changes that the resolver has taken already: nginx must not be
// sent to the agent for a new answer before the agent has it.
func (s *Set) Apply(ctx context.Context, changes []wire.Change) {
	s.writing.Lock()
	defer s.writing.Unlock()
	var (
		st      step
		changed []link.Record
		last    = map[link.Key]link.Record{}
	)
	for _, c := range changes {
		s.at.Seq = c.Seq
		switch c.Kind {
		case wire.DomainsChanged:
			st.Domains = c.Domains
		case wire.BansChanged:
			st.Bans = listed(c.Bans)
		case wire.LinkChanged:
			changed = append(changed, *c.Link)
			if held, ok := s.members[c.Link.Key]; ok && held.Seq < c.Seq {
				last[held.Key] = *c.Link
			}
		case wire.LinkAdded, wire.SettingsChanged, wire.Deferred: // no copy holds anything that they outdate
		}
	}
	for key, rec := range last {
		if rec.Exists() {
			st.Put = append(st.Put, rec)
		} else {
			st.Drop = append(st.Drop, key)
		}
	}
	s.take(ctx, st, changed)
}

// Reset replaces the set after the resolver has started afresh. The new members
// must be no older than the point at which it did.
func (s *Set) Reset(ctx context.Context, members []link.Record) {
	s.writing.Lock()
	defer s.writing.Unlock()
	mark := s.cfg.Resolver.Mark()
	s.at = Position{mark.Epoch, mark.Seq}
	st := step{Domains: s.cfg.Resolver.Domains(), Bans: listed(s.cfg.Resolver.Bans()), Put: members}
	for key := range s.members {
		st.Drop = append(st.Drop, key)
	}
	s.take(ctx, st, nil)
}

// take brings a step to all three copies, and outdates the changed links in
// proxy_cache. A copy that fails is replaced whole by a later step.
func (s *Set) take(ctx context.Context, st step, changed []link.Record) {
	s.remember(st)
	inLua := make(chan bool)
	go func() { inLua <- s.toLua(ctx, st, changed) }()
	if onDisk := s.toDisk(ctx, st); <-inLua && onDisk {
		s.settled.Store(new(s.at))
	}
}

// whole returns the step that makes the set from nothing.
func (s *Set) whole() step {
	return step{Domains: s.domains, Bans: listed(s.bans), Put: slices.Collect(maps.Values(s.members))}
}

func (s *Set) remember(st step) {
	if st.Domains != nil {
		s.domains = st.Domains
	}
	if st.Bans != nil {
		s.bans = *st.Bans
	}
	s.reading.Lock()
	defer s.reading.Unlock()
	for _, key := range st.Drop {
		delete(s.members, key)
		s.ranking.setMember(key.String(), false)
	}
	for _, rec := range st.Put {
		s.members[rec.Key] = rec
		s.ranking.setMember(rec.Key.String(), true)
	}
}
