package resolve

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/edgelink/edgelink/edge/internal/roundtrip"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/wire"
)

// databaseTimeout bounds one query.
const databaseTimeout = time.Second

// newBreaker returns a circuit breaker that opens after five failures in a row, and then retries once a second.
func newBreaker(backend string, log *slog.Logger) *gobreaker.CircuitBreaker[struct{}] {
	return gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     time.Second,
		ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= 5 },
		OnStateChange: func(_ string, from, to gobreaker.State) {
			if from == gobreaker.StateClosed {
				log.Warn("look-ups are failing, skipping this backend", "backend", backend)
			} else if to == gobreaker.StateClosed {
				log.Info("look-ups work again", "backend", backend)
			}
		},
	})
}

// database is the primary or a replica as a tier. A batcher limits the edge's load on the database, and a timeout
// and a circuit breaker keep a failing database from stalling the edge.
type database struct {
	origin    Origin
	roundTrip *roundtrip.Estimator
	breaker   *gobreaker.CircuitBreaker[struct{}]
	// The batchers group keys by domain.
	batcher       *batcher[int64, origin.LinkSet]
	foldedBatcher *batcher[int64, origin.FoldedCodes]

	lookups, queries atomic.Int64
}

func newDatabase(name string, source Origin, cfg Config) *database {
	d := &database{origin: source, roundTrip: cfg.RoundTrip, breaker: newBreaker(name, cfg.Log)}
	d.batcher = newBatcher(cfg.MaxQueries, d.readLinks)
	d.foldedBatcher = newBatcher(cfg.MaxQueries, d.readFoldedCodes)
	d.foldedBatcher.slots = d.batcher.slots // One limit covers both kinds of query.
	return d
}

func (d *database) get(key link.Key) (_ link.Record, head wire.Position, _ error) {
	links, err := d.batcher.Do(key.Domain, key)
	return links.Record(key), links.Head, err
}

// readLinks reads one batch. It uses no visitor's context, so a visitor who disconnects cannot fail the others.
func (d *database) readLinks(_ int64, keys []link.Key) (links origin.LinkSet, err error) {
	err = d.withBreaker(context.Background(), func(ctx context.Context) (err error) {
		d.queries.Add(1)
		d.lookups.Add(int64(len(keys)))
		links, err = d.origin.ReadLinks(ctx, keys)
		return err
	})
	return links, err
}

// readFoldedCodes is [database.readLinks] for folded keys.
func (d *database) readFoldedCodes(_ int64, keys []link.Key) (codes origin.FoldedCodes, err error) {
	err = d.withBreaker(context.Background(), func(ctx context.Context) (err error) {
		d.queries.Add(1)
		d.lookups.Add(int64(len(keys)))
		codes, err = d.origin.ReadFoldedCodes(ctx, keys)
		return err
	})
	return codes, err
}

func (d *database) readSite(ctx context.Context, domain int64) (*link.Site, error) {
	site := new(link.Site)
	err := d.withBreaker(ctx, func(ctx context.Context) (err error) {
		*site, err = d.origin.ReadSite(ctx, domain)
		return err
	})
	return site, err
}

// withBreaker runs a query under the circuit breaker and the timeout.
func (d *database) withBreaker(ctx context.Context, query func(context.Context) error) error {
	_, err := d.breaker.Execute(func() (struct{}, error) {
		ctx, cancel := d.roundTrip.WithTimeout(ctx, databaseTimeout)
		defer cancel()
		return struct{}{}, query(ctx)
	})
	return err
}
