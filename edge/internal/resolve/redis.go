package resolve

import (
	"context"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/loop"
)

const (
	// RedisTimeout bounds one round trip to Redis.
	RedisTimeout = 150 * time.Millisecond
	// maxFills is how many records may wait to be written to Redis. Any more are dropped.
	maxFills = 4096
	// fillPause is the pause after each write, which lets records collect into larger batches.
	fillPause = 50 * time.Millisecond
)

// redisTier is the shared cache as a tier. It treats every failure as a miss.
type redisTier struct {
	redis   SharedCache
	breaker *gobreaker.CircuitBreaker[struct{}]
	// batcher groups keys by epoch.
	batcher *batcher[string, map[link.Key]link.Record]
	fills   chan fill
	counts  *counts
}

// A fill is a record from the database that waits to be written to Redis.
type fill struct {
	epoch  string
	record link.Record
}

func newRedisTier(cfg Config, c *counts) *redisTier {
	s := &redisTier{
		redis:   cfg.Redis,
		breaker: newBreaker("Redis", cfg.Log),
		fills:   make(chan fill, maxFills),
		counts:  c,
	}
	s.batcher = newBatcher(1, s.readLinks)
	return s
}

func (s *redisTier) get(epoch string, key link.Key) (link.Record, bool) {
	records, _ := s.batcher.Do(epoch, key) // The circuit breaker logs failures.
	rec, found := records[key]
	return rec, found
}

func (s *redisTier) readLinks(epoch string, keys []link.Key) (found map[link.Key]link.Record, err error) {
	_, err = s.breaker.Execute(func() (_ struct{}, err error) {
		ctx, cancel := context.WithTimeout(context.Background(), RedisTimeout)
		defer cancel()
		s.counts.redis.Add(int64(len(keys)))
		found, err = s.redis.Get(ctx, epoch, keys...)
		if len(found) > 0 { // A cluster with one failing node is still useful.
			err = nil
		}
		return struct{}{}, err
	})
	return found, err
}

// writeFills writes the queued records to Redis until ctx ends.
func (s *redisTier) writeFills(ctx context.Context) {
	loop.InBatches(ctx, s.fills, func(ctx context.Context, group []fill) {
		s.put(ctx, group)
		loop.Sleep(ctx, fillPause)
	})
}

// queueFill queues a record for Redis, so that no visitor waits for the write.
func (s *redisTier) queueFill(epoch string, rec link.Record) {
	select {
	case s.fills <- fill{epoch, rec}:
	default:
		s.counts.fillsDropped.Add(1)
	}
}

func (s *redisTier) put(ctx context.Context, group []fill) {
	epoch := group[0].epoch
	records := make([]link.Record, 0, len(group))
	for _, f := range group {
		if f.epoch == epoch {
			records = append(records, f.record)
		}
	}
	if s.breaker.State() != gobreaker.StateClosed {
		s.counts.fillsDropped.Add(int64(len(records)))
		return
	}
	if err := s.redis.Put(ctx, epoch, records); err != nil {
		s.counts.fillsDropped.Add(int64(len(records)))
	}
}
