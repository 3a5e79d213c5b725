package resolve

import (
	"context"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/origin"
)

const (
	// RedisTimeout bounds one round trip.
	RedisTimeout = 150 * time.Millisecond
	// maxFills is how many records may wait to be written. Past it, one is dropped.
	maxFills = 4096
	// fillRest gathers them into fewer writes.
	fillRest = 50 * time.Millisecond
)

// sharedCache is Redis as a tier: whatever goes wrong with it is a miss.
type sharedCache struct {
	redis   *origin.LinkCache
	breaker *gobreaker.CircuitBreaker[struct{}]
	// shuttle goes by epoch.
	shuttle *shuttle[string, map[link.Key]link.Record]
	fills   chan fill
	counts  *counts
}

type fill struct {
	epoch  string
	record link.Record
}

func newSharedCache(cfg Config, c *counts) *sharedCache {
	s := &sharedCache{
		redis:   origin.NewLinkCache(cfg.Redis),
		breaker: newBreaker("Redis", cfg.Log),
		fills:   make(chan fill, maxFills),
		counts:  c,
	}
	s.shuttle = newShuttle(1, s.links)
	return s
}

func (s *sharedCache) get(epoch string, key link.Key) (link.Record, bool) {
	records, _ := s.shuttle.ride(epoch, key) // the breaker logs what fails
	rec, found := records[key]
	return rec, found
}

func (s *sharedCache) links(epoch string, keys []link.Key) (found map[link.Key]link.Record, err error) {
	_, err = s.breaker.Execute(func() (_ struct{}, err error) {
		ctx, cancel := context.WithTimeout(context.Background(), RedisTimeout)
		defer cancel()
		s.counts.redis.Add(int64(len(keys)))
		if found, err = s.redis.Get(ctx, epoch, keys...); len(found) > 0 { // the rest of a cluster is still of use
			err = nil
		}
		return struct{}{}, err
	})
	return found, err
}

// keepFilling writes what is queued until ctx ends.
func (s *sharedCache) keepFilling(ctx context.Context) {
	loop.InBatches(ctx, s.fills, func(ctx context.Context, group []fill) {
		s.put(ctx, group)
		loop.Sleep(ctx, fillRest)
	})
}

// fill queues a record for Redis; no visitor waits for the write.
func (s *sharedCache) fill(epoch string, rec link.Record) {
	select {
	case s.fills <- fill{epoch, rec}:
	default:
		s.counts.fillsDropped.Add(1)
	}
}

func (s *sharedCache) put(ctx context.Context, group []fill) {
	epoch := group[0].epoch
	records := make([]link.Record, 0, len(group))
	for _, f := range group {
		if f.epoch == epoch {
			records = append(records, f.record)
		}
	}
	if s.breaker.State() != gobreaker.StateClosed || s.redis.Put(ctx, epoch, records) != nil {
		s.counts.fillsDropped.Add(int64(len(records)))
	}
}
