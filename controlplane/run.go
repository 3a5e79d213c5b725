// Package controlplane runs the side of Edgelink that owns the links: the API,
// the change log, the statistics and the background jobs. Any number can share
// one database.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/api"
	"github.com/edgelink/edgelink/controlplane/internal/bloom"
	"github.com/edgelink/edgelink/controlplane/internal/changes"
	"github.com/edgelink/edgelink/controlplane/internal/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/codes"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/domains"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/stats"
	"github.com/edgelink/edgelink/internal/httpserver"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/wire"
)

// redisTimeout is generous, as no request waits for Redis.
const redisTimeout = 2 * time.Second

// Run serves until ctx ends, and then finishes the requests under way.
func Run(ctx context.Context, cfg Config) error {
	domain, err := cfg.settle()
	if err != nil {
		return err
	}
	ln, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.AdminListen)
	if err != nil {
		return fmt.Errorf("open the admin port: %w", err)
	}
	defer ln.Close()
	database, err := db.Open(ctx, origin.Source{MySQL: cfg.MySQL, SQLite: cfg.SQLite}, cfg.Log)
	if errors.Is(err, context.Canceled) {
		return nil
	}
	if err != nil {
		return err
	}
	defer database.Close()
	nc, err := wire.Connect(cfg.NATS, cfg.NATSServer, "edgelink control", cfg.Log)
	if err != nil {
		return err
	}
	defer nc.Close()

	changeLog, err := changes.Open(ctx, database, nc, cfg.Log)
	if err != nil {
		return err
	}
	background := []jobs.Job{changeLog.RegisterJob(), changeLog.PruneJob(cfg.ChangeRetention), bloom.Job(database, cfg.Log)}
	if cfg.Redis != "" {
		redis, err := origin.OpenRedis(cfg.Redis, redisTimeout)
		if err != nil {
			return err
		}
		defer redis.Close()
		background = append(background, changeLog.RedisJob(redis))
	}
	sequence, err := codes.Open(ctx, database)
	if err != nil {
		return err
	}
	a := &api.API{
		Links:   links.New(database, changeLog, sequence, cfg.AllowSchemes),
		Domains: domains.New(database, changeLog),
		Changes: changeLog,
		Ready:   database.PingContext,
		Serving: ctx,
		Log:     cfg.Log,
	}
	if a.Accounts, err = accounts.Open(ctx, database); err != nil {
		return err
	}
	stream, consumers, err := openClicks(ctx, cfg, database, nc, a)
	if err != nil {
		return err
	}
	background = append(background, a.Stats.Jobs()...)
	if err := a.Domains.SetDefault(ctx, domain, cfg.Domain == ""); err != nil {
		return err
	}
	if err := changeLog.RollCall(ctx); err != nil {
		return err
	}
	// Nothing may fail between making a key and showing it.
	newKey, err := a.Accounts.SetAdminKey(ctx, cfg.AdminKey)
	if err != nil {
		return err
	}
	if cfg.Ready != nil {
		cfg.Ready(Started{AdminAddr: ln.Addr().String(), NewAdminKey: newKey})
	}

	// The writer outlives ctx, for the sake of the last requests.
	var workers sync.WaitGroup
	defer workers.Wait()
	work, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	workers.Go(func() { a.Links.Run(work) })
	workers.Go(func() { jobs.Run(work, database, cfg.Log, background...) })
	for _, c := range consumers {
		workers.Go(func() { stream.Consume(work, c) })
	}
	return httpserver.Serve(ctx, ln, a.Handler(), cfg.Log)
}

// openClicks gives the API its parts for clicks, and returns their stream and
// those who consume it.
func openClicks(ctx context.Context, cfg Config, database *db.DB, nc *nats.Conn, a *api.API) (*clicks.Stream, []clicks.Consumer, error) {
	stream, err := clicks.NewStream(nc, cfg.ClickRetention, cfg.ClickStreamBytes, cfg.Log)
	if err != nil {
		return nil, nil, err
	}
	catalog := clicks.NewCatalog()
	a.Clicks = clicks.NewFeed(stream, catalog, database)
	if a.Visitors, err = clicks.OpenSettings(ctx, database, a.Changes); err != nil {
		return nil, nil, err
	}
	a.Stats, err = stats.Open(ctx, database, a.Links, catalog, stats.Retention{Minutes: cfg.MinuteRetention, Hours: cfg.HourRetention})
	if err != nil {
		return nil, nil, err
	}
	consumers := []clicks.Consumer{a.Stats.Aggregator()}
	if cfg.ClickHouse != "" {
		sink, err := clicks.NewClickHouse(cfg.ClickHouse, catalog, database)
		if err != nil {
			return nil, nil, err
		}
		consumers = append(consumers, sink.Consumer())
	}
	return stream, consumers, nil
}
