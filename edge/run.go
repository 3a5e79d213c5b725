// Package edge runs the side of Edgelink that answers visitors: the agent and, optionally, the nginx in front of
// it. It owns the edge's settings, data folder, connections and listeners, wires the packages under internal/
// together, and starts and stops them in order.
package edge

import (
	"cmp"
	"context"
	"time"

	"github.com/edgelink/edgelink/edge/internal/clicklimit"
	"github.com/edgelink/edgelink/edge/internal/edgestate"
	"github.com/edgelink/edgelink/edge/internal/erase"
	"github.com/edgelink/edgelink/edge/internal/follow"
	"github.com/edgelink/edgelink/edge/internal/geo"
	"github.com/edgelink/edgelink/edge/internal/hot"
	"github.com/edgelink/edgelink/edge/internal/imagecache"
	"github.com/edgelink/edgelink/edge/internal/misses"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/serve"
	"github.com/edgelink/edgelink/edge/internal/ship"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/edge/internal/store"
	"github.com/edgelink/edgelink/edge/internal/tiers"
	"github.com/edgelink/edgelink/internal/metrics"
	"github.com/edgelink/edgelink/internal/ratelimit"
	"github.com/edgelink/edgelink/internal/visitor"
)

// Run serves until ctx ends, and then finishes the requests in flight. It starts even if all its backends are down.
// It returns [ErrRevoked] if the edge has joined with a token and is then revoked.
func Run(ctx context.Context, cfg Config) error {
	cfg.setDefaults()
	if err := cfg.validate(); err != nil {
		return err
	}
	proxies, err := visitor.ParseProxies(cfg.TrustedProxies)
	if err != nil {
		return err
	}
	dir, err := openDataFolder(cfg)
	if err != nil {
		return err
	}
	defer dir.close()
	geoDB, err := geo.Open(cfg.GeoIP, dir.path("places.mmdb"))
	if err != nil {
		return err
	}
	defer geoDB.Close()
	cfg.Name = cmp.Or(cfg.Name, dir.defaultName())
	var conns backends
	defer conns.close()
	if err := conns.open(cfg, dir); err != nil {
		return err
	}

	a := &agent{
		cfg:         cfg,
		dir:         dir,
		backends:    conns,
		clickLimits: clicklimit.New(conns.bus, conns.roundTrip, cfg.Log),
		limiter:     ratelimit.New(conns.rateLimits),
		misses:      misses.New(cfg.MaxMisses, proxies),
		visitors:    serve.NewVisitors(proxies, cfg.headers(), geoDB, cfg.Nginx),
		images:      imagecache.New(conns.primary, conns.roundTrip, cfg.Log),
	}
	defer a.images.Close()
	a.spool, err = spool.Open(spool.Config{
		Dir:      dir.path(spoolFolder),
		MaxBytes: cfg.SpoolBytes,
		Headers:  cfg.headers(),
		Log:      cfg.Log,
	})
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
	links, saved := store.Open(store.Config{Dir: dir.path(storeFolder), MaxBytes: max(0, cfg.StoreBytes), Log: cfg.Log})
	defer links.Close()
	a.resolver = resolve.New(resolve.Config{
		Store:       links,
		Primary:     conns.primary,
		Replica:     conns.replica,
		Redis:       conns.cache,
		RoundTrip:   conns.roundTrip,
		MaxQueries:  cfg.MySQLConnections - min(reservedConns, cfg.MySQLConnections/2),
		MemoryBytes: cfg.MemoryBytes,
		MaxStale:    cfg.MaxStale,
		Log:         cfg.Log,
	})
	a.ranking = hot.NewRanking(cfg.HotLinks, time.Now())
	a.writer = edgestate.Open(edgestate.Config{
		Ranking:  a.ranking,
		Resolver: a.resolver,
		Dict:     a.front.dict,
		Store:    links,
		Saved:    saved,
		Misses:   a.misses,
		Log:      cfg.Log,
	})
	a.readiness = serve.NewReadiness(a.resolver, a.writer)
	a.shipper = ship.New(ship.Config{
		Name:      cfg.Name,
		Spool:     a.spool,
		Resolver:  a.resolver,
		Proxies:   proxies,
		GeoDB:     geoDB,
		Origin:    conns.primary,
		Bus:       conns.bus,
		RoundTrip: conns.roundTrip,
		Log:       cfg.Log,
	})
	a.tiers = &tiers.Monitor{Edge: dir.id, Resolver: a.resolver, Nginx: a.front.nginx, Log: cfg.Log}
	if err := a.tiers.Listen(conns.bus); err != nil {
		return err
	}
	a.eraser = &erase.Eraser{
		Resolver: a.resolver,
		Writer:   a.writer,
		Spool:    a.spool,
		NginxDir: dir.path(nginxFolder),
		Log:      cfg.Log,
	}
	a.follower, err = follow.New(follow.Config{
		ID:               dir.id,
		Name:             cfg.Name,
		MaxStale:         cfg.MaxStale,
		Origin:           conns.primary,
		Invalidations:    conns.invalidations,
		Bus:              conns.bus,
		RoundTrip:        conns.roundTrip,
		HasGeoDB:         cfg.GeoIP != "",
		Resolver:         a.resolver,
		Writer:           a.writer,
		Ranking:          a.ranking,
		MaxDBConnections: conns.maxDBConnections(),
		ShippingStats:    a.eraser.Report(a.shipper.Stats),
		TierCounts:       a.tiers.Counts,
		Log:              cfg.Log,
	})
	if err != nil {
		return err
	}
	if cfg.Metrics != nil {
		collector := metrics.EmbeddedCollector("edge-", conns.Backends, a.collectMetrics)
		if err := cfg.Metrics.Register(collector); err != nil {
			return err
		}
	}
	return a.run(ctx)
}
