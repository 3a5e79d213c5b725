// Package resolve owns an edge's state: its position in the change log, the domains, the bans and the link
// records. It looks up a key in the tiers behind nginx: memory, the link store, the Bloom filter, Redis and the
// database. It never returns a record that is older than a change it has applied, and it never reports a link
// as missing when it cannot tell.
//
// Redis and a database replica are the secondary tiers. They may lag behind the edge, so a record from either
// is checked against a watermark, the sequence number of the last change to its key.
package resolve

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgelink/edgelink/edge/internal/roundtrip"
	"github.com/edgelink/edgelink/edge/internal/store"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/retrylog"
	"github.com/edgelink/edgelink/internal/wire"
)

// currentFor is how long an edge counts as current after it has read a head of the log and caught up with it.
const currentFor = 3 * time.Second

// A Tier is where a record was found.
type Tier string

// The tiers, in the order in which a look-up tries them.
const (
	Memory   Tier = "memory"
	Store    Tier = "store"
	Bloom    Tier = "bloom"
	Redis    Tier = "redis"
	Database Tier = "db"
)

var errOtherEpoch = errors.New("the database has been replaced")

// Config is the settings of a resolver.
type Config struct {
	// Store has the links on the edge's disk. The resolver keeps it up to date, and its owner commits it.
	Store *store.Store
	// Primary is the primary database.
	Primary Origin
	// Replica, if set, is asked before Primary.
	Replica Origin
	// Redis, if set, is asked before either database.
	Redis SharedCache
	// RoundTrip is the distance to Primary, and may be nil.
	RoundTrip *roundtrip.Estimator
	// MemoryBytes bounds the cache of links.
	MemoryBytes int64
	// MaxQueries bounds the concurrent queries for links in the database.
	MaxQueries int
	// MaxStale is how long the edge serves without being current.
	MaxStale time.Duration
	Log      *slog.Logger
}

// A Resolver answers look-ups from any goroutine. Changes must be applied by one goroutine at a time.
type Resolver struct {
	cfg     Config
	db      *database
	replica *database
	redis   *redisTier

	view      atomic.Pointer[view]
	currentAt atomic.Pointer[time.Time]
	counts    counts
}

// New returns a resolver, which serves nothing until [Resolver.Reset] has given it a state.
func New(cfg Config) *Resolver {
	r := &Resolver{cfg: cfg}
	r.db = newDatabase("database", cfg.Primary, cfg)
	if cfg.Replica != nil {
		r.replica = newDatabase("replica", cfg.Replica, cfg)
	}
	if cfg.Redis != nil {
		r.redis = newRedisTier(cfg, &r.counts)
	}
	r.view.Store(newView(State{}, cfg.MemoryBytes))
	r.currentAt.Store(new(time.Time))
	return r
}

// Run writes records back to Redis, and preloads what the edge needs in an outage, until ctx ends.
func (r *Resolver) Run(ctx context.Context) {
	var workers sync.WaitGroup
	if r.redis != nil {
		workers.Go(func() { r.redis.writeFills(ctx) })
	}
	workers.Go(func() { r.preloadSites(ctx) })
	retries := retrylog.New(r.cfg.Log, "read the rules for forwarded paths")
	loop.Every(ctx, time.Second, func(ctx context.Context) {
		r.preloadFolded()
		retries.Record(ctx, r.preloadPrefixRules())
	})
	workers.Wait()
	r.view.Load().close()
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
	if rec, ok := r.cfg.Store.Get(key); ok {
		return rec, Store, nil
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

	// Concurrent misses share one fetch (singleflight). The flight's name includes the key's watermark, so that
	// a miss never joins a fetch that began before a change to its link.
	flight := name + " " + strconv.FormatInt(v.addedOrChanged.of(key), 10)
	shared, err, _ := v.flights.Do(flight, func() (any, error) { return r.fetch(v, key) })
	f, _ := shared.(fetched)
	return f.record, f.tier, err
}

type fetched struct {
	record link.Record
	tier   Tier
}

// fetch reads a record from Redis or else the database, and caches it if that is safe.
func (r *Resolver) fetch(v *view, key link.Key) (fetched, error) {
	if rec, ok := v.links.GetIfPresent(key); ok { // Another fetch has just cached it.
		return fetched{rec, Memory}, nil
	}
	if r.redis != nil && v.readsSecondaries() {
		current := r.Current()
		if rec, ok := r.redis.get(v.epoch, key); ok && v.trusts(rec, current) {
			// Redis does not say which fork of the log a record belongs to, so a record that is ahead of the
			// edge is served but not cached.
			if rec.Seq <= v.history.position().Seq {
				v.cacheRecord(rec)
			}
			return fetched{rec, Redis}, nil
		}
	}
	rec, head, err := r.readDatabase(v, key)
	if err != nil {
		return fetched{}, err
	}
	if head.Epoch != v.epoch {
		return fetched{}, errOtherEpoch
	}
	if v.history.observe(head) {
		v.cacheRecord(rec)
		if r.redis != nil && rec.Exists() {
			r.redis.queueFill(head.Epoch, rec)
		}
	}
	return fetched{rec, Database}, nil
}

// readDatabase asks the replica, if there is one. It falls back to the primary if the replica fails, or is
// behind the edge's last change to the key.
func (r *Resolver) readDatabase(v *view, key link.Key) (link.Record, wire.Position, error) {
	if r.replica != nil && v.readsSecondaries() {
		current := r.Current()
		rec, head, err := r.replica.get(key)
		decisive := rec.Exists() || rec.Seq >= max(v.startSeq, v.addedOrChanged.of(key))
		if err == nil && head.Epoch == v.epoch && v.trusts(rec, current) && decisive {
			return rec, head, nil
		}
		r.counts.fallbacks.Add(1)
	}
	return r.db.get(key)
}

// HasSecondaries reports whether Redis or a replica is configured. If so, the resolver needs watermarks.
func (r *Resolver) HasSecondaries() bool { return r.redis != nil || r.replica != nil }

// CachesReady reports whether the tiers that protect the primary database are ready: the Bloom filter is loaded, and
// any secondary tiers are in use.
func (r *Resolver) CachesReady() bool {
	v := r.view.Load()
	return v.filter.bytes() > 0 && (v.readsSecondaries() || !r.HasSecondaries())
}

// Peek returns the cached record of a key, and whether the Bloom filter excludes the key. Unlike a look-up, it
// fetches nothing, counts nothing and does not affect eviction.
func (r *Resolver) Peek(key link.Key) (rec link.Record, held, excluded bool) {
	v := r.view.Load()
	entry, held := v.links.GetEntryQuietly(key)
	return entry.Value, held, v.filter.excludes(key.String())
}

// Stored returns a link's record if the link store has it.
func (r *Resolver) Stored(key link.Key) (link.Record, bool) { return r.cfg.Store.Get(key) }

// Domains returns the short domains.
func (r *Resolver) Domains() link.Domains { return *r.view.Load().domains.Load() }

// Bans returns the active bans, which the records from [Resolver.Lookup] may not reflect yet.
func (r *Resolver) Bans() link.Bans { return *r.view.Load().bans.Load() }

// SetCurrent records that every change up to a head that was read at the given
// time has been applied.
func (r *Resolver) SetCurrent(at time.Time) {
	if time.Since(at) < currentFor {
		r.view.Load().wasCurrent.Store(true)
	}
	r.currentAt.Store(&at)
}

// Resume is [Resolver.SetCurrent] for a time that was saved before a restart. It never makes the edge
// current, because the edge may have acknowledged new links after it last saved its state.
func (r *Resolver) Resume(at time.Time) {
	latest := time.Now().Add(-currentFor)
	if at.After(latest) {
		at = latest
	}
	r.SetCurrent(at)
}

// CurrentAt returns the time last given to [Resolver.SetCurrent].
func (r *Resolver) CurrentAt() time.Time { return *r.currentAt.Load() }

// Current reports whether the edge knows of every link that is over 3 s old.
func (r *Resolver) Current() bool { return time.Since(r.CurrentAt()) < currentFor }

// Deadline returns when the edge will stop serving, unless it catches up with the log again before then.
func (r *Resolver) Deadline() time.Time { return r.CurrentAt().Add(r.cfg.MaxStale) }

// Serving reports whether the edge may answer visitors.
func (r *Resolver) Serving() bool { return time.Now().Before(r.Deadline()) }
