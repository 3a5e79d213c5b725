// Package edge runs the side of Edgelink that answers visitors: the agent and,
// if asked, the nginx in front of it.
package edge

import (
	"cmp"
	"context"
	"time"

	"github.com/edgelink/edgelink/edge/internal/clicklimit"
	"github.com/edgelink/edgelink/edge/internal/follow"
	"github.com/edgelink/edgelink/edge/internal/geo"
	"github.com/edgelink/edgelink/edge/internal/hot"
	"github.com/edgelink/edgelink/edge/internal/misses"
	"github.com/edgelink/edgelink/edge/internal/serve"
	"github.com/edgelink/edgelink/edge/internal/ship"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/edge/internal/tiers"
	"github.com/edgelink/edgelink/internal/metrics"
	"github.com/edgelink/edgelink/internal/ratelimit"
	"github.com/edgelink/edgelink/internal/visitor"
)

// Run serves until ctx ends, and then finishes the requests under way. It needs
// none of its backends in order to start.
func Run(ctx context.Context, cfg Config) error {
	if err := cfg.settle(); err != nil {
		return err
	}
	proxies, err := visitor.ParseProxies(cfg.TrustedProxies)
	if err != nil {
		return err
	}
	dir, err := openFolder(cfg.Data)
	if err != nil {
		return err
	}
	defer dir.close()
	atlas, err := geo.Open(cfg.GeoIP, dir.path("places.mmdb"))
	if err != nil {
		return err
	}
	defer atlas.Close()
	cfg.Name = cmp.Or(cfg.Name, dir.name())
	var conns backends
	defer conns.close()
	if err := conns.open(cfg); err != nil {
		return err
	}
	db := conns.Primary
	nc := conns.NATS

	a := &agent{
		cfg:      cfg,
		dir:      dir,
		backends: conns,
		spender:  clicklimit.New(nc, cfg.Log),
		limiter:  ratelimit.New(conns.Redis),
		misses:   misses.New(cfg.MaxMisses, proxies),
		visitors: serve.NewVisitors(proxies, cfg.headers(), atlas, cfg.Nginx),
	}
	a.spool, err = spool.Open(
		spool.Config{Dir: dir.path(spoolFolder), MaxBytes: cfg.SpoolBytes, Headers: cfg.headers(), Log: cfg.Log},
	)
	if err != nil {
		return err
	}
	defer a.spool.Close()
	defer a.front.close()
	if err := a.front.open(ctx, cfg, dir); err != nil {
		return err
	}
	if cfg.Nginx {
		a.countClick = a.spool.AuditNginx(a.front.nginx.HotClicks)
	}
	a.resolver = conns.resolver(cfg)
	a.hot = hot.Open(hot.Config{
		Path: dir.hotSet(), Size: cfg.HotLinks, Resolver: a.resolver, Dict: a.front.dict,
		SaveEvery: min(10*time.Second, cfg.MaxStale/10), Log: cfg.Log,
	})
	a.readiness = serve.NewReadiness(a.resolver, a.hot)
	a.shipper, err = ship.New(ship.Config{
		Name:     cfg.Name,
		Spool:    a.spool,
		Resolver: a.resolver,
		Proxies:  proxies,
		Atlas:    atlas,
		DB:       db,
		NATS:     nc,
		Log:      cfg.Log,
	})
	if err != nil {
		return err
	}
	a.tiers = &tiers.Watch{Edge: dir.id, Resolver: a.resolver, Nginx: a.front.nginx, Log: cfg.Log}
	if err := a.tiers.Listen(nc); err != nil {
		return err
	}
	a.follower, err = follow.New(follow.Config{
		ID:          dir.id,
		Name:        cfg.Name,
		MaxStale:    cfg.MaxStale,
		DB:          db,
		NATS:        nc,
		Locates:     cfg.GeoIP != "",
		Resolver:    a.resolver,
		Hot:         a.hot,
		Connections: cfg.MySQLConnections,
		Shipping:    a.shipper.Stats,
		Answers:     a.tiers.Answers,
		Log:         cfg.Log,
	})
	if err != nil {
		return err
	}
	if cfg.Metrics != nil {
		if err := cfg.Metrics.Register(metrics.EmbeddedCollector("edge-", conns.Backends, a.note)); err != nil {
			return err
		}
	}
	return a.run(ctx)
}
