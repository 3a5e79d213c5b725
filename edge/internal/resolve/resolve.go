// Package resolve owns an edge's state: its position in the change log, the domains, the
// bans and the records. It finds the record of a key in the tiers behind nginx: memory, the
// Bloom filter, Redis and the database. It never returns a version older than one that it
// has been told of, and never calls a link missing unless it knows.
package resolve

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// currentFor is how long after reading the log's head an edge is current.
const currentFor = 3 * time.Second

// A Tier is where a record was found.
type Tier string

// The tiers, from near to far.
const (
	Memory   Tier = "memory"
	Bloom    Tier = "bloom"
	Redis    Tier = "redis"
	Database Tier = "db"
)

var errOtherEpoch = errors.New("the database has been replaced")

// Config is the settings of a resolver.
type Config struct {
	DB sqlscan.Querier
	// Replica and Redis may be nil.
	Replica sqlscan.Querier
	Redis   *backend.Redis
	// MemoryBytes bounds the cache of links.
	MemoryBytes int64
	// MaxQueries bounds the concurrent queries for links in the database.
	MaxQueries int
	// MaxStale is how long the edge serves without being current.
	MaxStale time.Duration
	Log      *slog.Logger
}

// A Resolver answers look-ups from any goroutine. A single one, the follower of
// the change log, tells it what has changed.
type Resolver struct {
	cfg     Config
	db      *database
	replica *database
	redis   *sharedCache

	view      atomic.Pointer[view]
	currentAt atomic.Pointer[time.Time]
	counts    counts
}

// New returns a resolver that serves nothing until it is [Resolver.Reset].
func New(cfg Config) *Resolver {
	r := &Resolver{cfg: cfg}
	r.db = newDatabase("database", cfg.DB, cfg)
	if cfg.Replica != nil {
		r.replica = newDatabase("replica", cfg.Replica, cfg)
	}
	if cfg.Redis != nil {
		r.redis = newSharedCache(cfg, &r.counts)
	}
	r.view.Store(newView(State{}, cfg.MemoryBytes))
	r.currentAt.Store(new(time.Time))
	return r
}

// Run writes to Redis, and loads sites, until ctx ends.
func (r *Resolver) Run(ctx context.Context) {
	var redis sync.WaitGroup
	if r.redis != nil {
		redis.Go(func() { r.redis.keepFilling(ctx) })
	}
	r.keepSites(ctx)
	redis.Wait()
	r.view.Load().close()
}

// Find returns the record of the first of the codes that has a link, with the bans applied.
// An error means that the edge cannot rule a code out, and then a later one is no answer.
func (r *Resolver) Find(domain int64, codes []string) (rec link.Record, tier Tier, err error) {
	// "Absent" is only as good as the changes that had been applied when the
	// edge was last current, so that is read before any tier.
	current := r.Current()
	v := r.view.Load()
	// A ban ends after its links have changed, so it is read before them.
	bans := *v.bans.Load()
	for _, code := range codes {
		rec, tier, err = r.lookup(v, link.Key{Domain: domain, Code: code}, current)
		if err != nil || rec.Exists() {
			break
		}
	}
	return bans.Apply(rec), tier, err
}

// Lookup returns the record of key as it is stored, which may say that there is no
// such link. An error means that the edge cannot find out.
func (r *Resolver) Lookup(key link.Key) (link.Record, Tier, error) {
	current := r.Current()
	return r.lookup(r.view.Load(), key, current)
}

func (r *Resolver) lookup(v *view, key link.Key, current bool) (link.Record, Tier, error) {
	if rec, ok := v.pinned.get(key); ok {
		return rec, Memory, nil
	}
	if rec, ok := v.links.GetIfPresent(key); ok {
		return rec, Memory, nil
	}
	name := key.String()
	if current {
		if _, ok := v.absent.GetIfPresent(key); ok {
			return link.Record{Key: key}, Memory, nil
		}
		if v.filter.excludes(name) {
			r.counts.filtered.Add(1)
			return link.Record{Key: key}, Bloom, nil
		}
	}

	// Concurrent misses share a look-up, but not one that began before a change
	// to their link.
	flight := name + " " + strconv.FormatInt(v.touched.of(key), 10)
	shared, err, _ := v.flights.Do(flight, func() (any, error) { return r.fetch(v, key) })
	f, _ := shared.(fetched)
	return f.record, f.tier, err
}

type fetched struct {
	record link.Record
	tier   Tier
}

func (r *Resolver) fetch(v *view, key link.Key) (fetched, error) {
	if rec, ok := v.links.GetIfPresent(key); ok { // from a look-up that has just landed
		return fetched{rec, Memory}, nil
	}
	if r.redis != nil && v.readsCopies() {
		current := r.Current()
		if rec, ok := r.redis.get(v.epoch, key); ok && v.trusts(rec, current) {
			// Redis does not say which history a record is of, so one that is ahead of the edge is not kept.
			if rec.Seq <= v.history.position().Seq {
				v.remember(rec)
			}
			return fetched{rec, Redis}, nil
		}
	}
	rec, head, err := r.read(v, key)
	if err != nil {
		return fetched{}, err
	}
	if head.Epoch != v.epoch {
		return fetched{}, errOtherEpoch
	}
	if v.history.observe(head) {
		v.remember(rec)
		if r.redis != nil && rec.Exists() {
			r.redis.fill(head.Epoch, rec)
		}
	}
	return fetched{rec, Database}, nil
}

// read asks the primary only if the replica fails, or is behind what the edge knows of the key.
func (r *Resolver) read(v *view, key link.Key) (link.Record, wire.Position, error) {
	if r.replica != nil && v.readsCopies() {
		current := r.Current()
		rec, head, err := r.replica.get(key)
		decisive := rec.Exists() || rec.Seq >= max(v.first, v.touched.of(key))
		if err == nil && head.Epoch == v.epoch && v.trusts(rec, current) && decisive {
			return rec, head, nil
		}
		r.counts.fallbacks.Add(1)
	}
	return r.db.get(key)
}

// NeedsFloors reports whether there is a tier that may be behind the edge.
func (r *Resolver) NeedsFloors() bool { return r.redis != nil || r.replica != nil }

// Shielded reports whether all that keeps look-ups off the database is in place.
func (r *Resolver) Shielded() bool {
	v := r.view.Load()
	return v.filter.bytes() > 0 && (v.readsCopies() || !r.NeedsFloors())
}

// Peek returns what memory holds of a key, and whether the filter rules it out. It is
// no look-up: nothing is fetched, counted or kept for longer.
func (r *Resolver) Peek(key link.Key) (rec link.Record, held, excluded bool) {
	v := r.view.Load()
	entry, held := v.links.GetEntryQuietly(key)
	return entry.Value, held, v.filter.excludes(key.String())
}

// Domains returns the short domains.
func (r *Resolver) Domains() link.Domains { return *r.view.Load().domains.Load() }

// Bans returns those that the records of [Resolver.Lookup] may not show yet.
func (r *Resolver) Bans() link.Bans { return *r.view.Load().bans.Load() }

// SetCurrent records that every change up to a head that was read at the given
// time has been applied.
func (r *Resolver) SetCurrent(at time.Time) { r.currentAt.Store(&at) }

// Resume is [Resolver.SetCurrent] for a time from before a restart. That never
// makes the edge current: it may have confirmed links that it has not saved.
func (r *Resolver) Resume(at time.Time) {
	if latest := time.Now().Add(-currentFor); at.After(latest) {
		at = latest
	}
	r.SetCurrent(at)
}

// CurrentAt returns the time last given to [Resolver.SetCurrent].
func (r *Resolver) CurrentAt() time.Time { return *r.currentAt.Load() }

// Current reports whether the edge knows of every link that is over 3 s old.
func (r *Resolver) Current() bool { return time.Since(r.CurrentAt()) < currentFor }

// Deadline returns when the edge stops serving, unless it is current before.
func (r *Resolver) Deadline() time.Time { return r.CurrentAt().Add(r.cfg.MaxStale) }

// Serving reports whether the edge may answer visitors.
func (r *Resolver) Serving() bool { return time.Now().Before(r.Deadline()) }
