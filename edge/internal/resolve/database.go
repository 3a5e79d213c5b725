package resolve

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// databaseTimeout bounds one query.
const databaseTimeout = time.Second

// newBreaker opens after five failures in a row, and tries again each second.
func newBreaker(backend string, log *slog.Logger) *gobreaker.CircuitBreaker[struct{}] {
	return gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     time.Second,
		ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= 5 },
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
	db      sqlscan.Querier
	breaker *gobreaker.CircuitBreaker[struct{}]
	// shuttle goes by domain.
	shuttle *shuttle[int64, origin.LinkSet]

	lookups, queries atomic.Int64
}

func newDatabase(name string, db sqlscan.Querier, cfg Config) *database {
	d := &database{db: db, breaker: newBreaker(name, cfg.Log)}
	d.shuttle = newShuttle(cfg.MaxQueries, d.links)
	return d
}

func (d *database) get(key link.Key) (_ link.Record, head wire.Position, _ error) {
	read, err := d.shuttle.ride(key.Domain, key)
	return read.Record(key), read.Head, err
}

// links belongs to no one visitor, so that one who leaves fails nobody else.
func (d *database) links(_ int64, keys []link.Key) (read origin.LinkSet, err error) {
	err = d.ask(context.Background(), func(ctx context.Context) (err error) {
		d.queries.Add(1)
		d.lookups.Add(int64(len(keys)))
		read, err = origin.ReadLinks(ctx, d.db, keys)
		return err
	})
	return read, err
}

func (d *database) site(ctx context.Context, domain int64) (*link.Site, error) {
	site := new(link.Site)
	return site, d.ask(ctx, func(ctx context.Context) (err error) {
		*site, err = origin.ReadSite(ctx, d.db, domain)
		return err
	})
}

func (d *database) ask(ctx context.Context, query func(context.Context) error) error {
	_, err := d.breaker.Execute(func() (struct{}, error) {
		ctx, cancel := context.WithTimeout(ctx, databaseTimeout)
		defer cancel()
		return struct{}{}, query(ctx)
	})
	return err
}
