package resolve

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
)

const (
	// RedisTimeout bounds one command.
	RedisTimeout = 150 * time.Millisecond
	// A look-up waits this long for its turn at the database, and as long again
	// for the answer. Past maxWaiting look-ups, the next is refused at once.
	databaseTimeout = time.Second
	maxWaiting      = 2048
	// Past maxFills waiting records, the next is not written to Redis.
	maxFills = 1024
)

var errBusy = errors.New("too many look-ups are waiting for the database")

// newBreaker opens after five failures in a row, and tries again each second.
func newBreaker(backend string, log *slog.Logger) *gobreaker.CircuitBreaker[struct{}] {
	return gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     time.Second,
		ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= 5 },
		IsExcluded:  func(err error) bool { return errors.Is(err, errBusy) },
		OnStateChange: func(_ string, from, to gobreaker.State) {
			if from == gobreaker.StateClosed {
				log.Warn("look-ups are failing; doing without", "backend", backend)
			} else if to == gobreaker.StateClosed {
				log.Info("look-ups work again", "backend", backend)
			}
		},
	})
}

// database shields the database from the edge, and the edge from the database.
type database struct {
	db      origin.Querier
	breaker *gobreaker.CircuitBreaker[struct{}]
	turns   chan struct{}
	waiting atomic.Int64
	// refused counts the look-ups that got no turn.
	lookups, refused atomic.Int64
}

func newDatabase(name string, db origin.Querier, cfg Config) *database {
	return &database{db: db, breaker: newBreaker(name, cfg.Log), turns: make(chan struct{}, cfg.MaxLookups)}
}

func (d *database) get(ctx context.Context, key link.Key) (rec link.Record, epoch string, err error) {
	err = d.ask(ctx, func(ctx context.Context) (err error) {
		rec, epoch, err = origin.Link(ctx, d.db, key)
		return err
	})
	return rec, epoch, err
}

func (d *database) site(ctx context.Context, domain int64) (*link.Site, error) {
	site := new(link.Site)
	return site, d.ask(ctx, func(ctx context.Context) (err error) {
		*site, err = origin.Site(ctx, d.db, domain)
		return err
	})
}

func (d *database) ask(ctx context.Context, query func(context.Context) error) error {
	_, err := d.breaker.Execute(func() (struct{}, error) {
		if !d.awaitTurn() {
			d.refused.Add(1)
			return struct{}{}, errBusy
		}
		defer func() { <-d.turns }()
		ctx, cancel := context.WithTimeout(ctx, databaseTimeout)
		defer cancel()
		d.lookups.Add(1)
		return struct{}{}, query(ctx)
	})
	return err
}

func (d *database) awaitTurn() bool {
	defer d.waiting.Add(-1)
	if d.waiting.Add(1) > maxWaiting {
		return false
	}
	select {
	case d.turns <- struct{}{}:
		return true
	case <-time.After(databaseTimeout):
		return false
	}
}

// sharedCache is Redis as a tier: whatever goes wrong with it is a miss.
type sharedCache struct {
	redis   *origin.Redis
	breaker *gobreaker.CircuitBreaker[struct{}]
	fills   chan fill
	counts  *counts
}

type fill struct {
	epoch  string
	record link.Record
}

func newSharedCache(cfg Config, c *counts) *sharedCache {
	return &sharedCache{redis: cfg.Redis, breaker: newBreaker("Redis", cfg.Log), fills: make(chan fill, maxFills), counts: c}
}

func (s *sharedCache) get(ctx context.Context, epoch string, key link.Key) (rec link.Record, found bool) {
	_, err := s.breaker.Execute(func() (_ struct{}, err error) {
		ctx, cancel := context.WithTimeout(ctx, RedisTimeout)
		defer cancel()
		s.counts.redis.Add(1)
		rec, found, err = s.redis.Get(ctx, epoch, key)
		return struct{}{}, err
	})
	return rec, found && err == nil
}

// fill queues a record for Redis; no visitor waits for the write.
func (s *sharedCache) fill(epoch string, rec link.Record) {
	select {
	case s.fills <- fill{epoch, rec}:
	default:
		s.counts.fillsDropped.Add(1)
	}
}

func (s *sharedCache) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-s.fills:
			records := []link.Record{first.record}
			for range len(s.fills) {
				if next := <-s.fills; next.epoch == first.epoch {
					records = append(records, next.record)
				}
			}
			if s.breaker.State() != gobreaker.StateClosed || s.redis.Put(ctx, first.epoch, records) != nil {
				s.counts.fillsDropped.Add(int64(len(records)))
			}
		}
	}
}
