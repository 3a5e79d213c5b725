// Package edge runs the side of Edgelink that answers visitors: the agent and,
// if asked, the nginx in front of it.
package edge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/edge/internal/follow"
	"github.com/edgelink/edgelink/edge/internal/geo"
	"github.com/edgelink/edgelink/edge/internal/hot"
	"github.com/edgelink/edgelink/edge/internal/misses"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/serve"
	"github.com/edgelink/edgelink/edge/internal/ship"
	"github.com/edgelink/edgelink/edge/internal/spend"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/edge/internal/tiers"
	"github.com/edgelink/edgelink/internal/httpserver"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/metrics"
	"github.com/edgelink/edgelink/internal/password"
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
	var behind backends
	defer behind.close()
	if err := behind.open(cfg); err != nil {
		return err
	}
	db, nc := behind.Primary, behind.NATS

	a := &agent{
		cfg: cfg, dir: dir, behind: behind, spender: spend.New(nc, cfg.Log), limiter: ratelimit.New(behind.Redis), misses: misses.New(cfg.MaxMisses, proxies),
		visitors: serve.NewVisitors(proxies, cfg.headers(), atlas, cfg.Nginx),
	}
	a.spool, err = spool.Open(spool.Config{Dir: dir.path(spoolFolder), MaxBytes: cfg.SpoolBytes, Headers: cfg.headers(), Log: cfg.Log})
	if err != nil {
		return err
	}
	defer a.spool.Close()
	defer a.front.close()
	if err := a.front.open(ctx, cfg, dir); err != nil {
		return err
	}
	a.resolver = behind.resolver(cfg)
	a.hot = hot.Open(hot.Config{
		Path: dir.hotSet(), Size: cfg.HotLinks, Resolver: a.resolver, Dict: a.front.dict,
		SaveEvery: min(10*time.Second, cfg.MaxStale/10), Log: cfg.Log,
	})
	a.readiness = serve.NewReadiness(a.resolver, a.hot)
	a.shipper, err = ship.New(ship.Config{
		Name: cfg.Name, Spool: a.spool, Resolver: a.resolver, Proxies: proxies, Atlas: atlas, DB: db, NATS: nc, Log: cfg.Log,
	})
	if err != nil {
		return err
	}
	a.tiers = &tiers.Watch{Edge: dir.id, Resolver: a.resolver, Hot: a.hot, Nginx: a.front.nginx, Log: cfg.Log}
	if err := a.tiers.Listen(nc); err != nil {
		return err
	}
	a.follower, err = follow.New(follow.Config{
		ID: dir.id, Name: cfg.Name, MaxStale: cfg.MaxStale, DB: db, NATS: nc,
		Resolver: a.resolver, Hot: a.hot, Connections: cfg.MySQLConnections, Shipping: a.shipper.Stats, Answers: a.tiers.Answers, Log: cfg.Log,
	})
	if err != nil {
		return err
	}
	if cfg.Metrics != nil {
		if err := cfg.Metrics.Register(metrics.Guest("edge-", behind.Backends, a.note)); err != nil {
			return err
		}
	}
	return a.run(ctx)
}

type agent struct {
	cfg       Config
	dir       *folder
	visitors  *serve.Visitors
	behind    backends
	limiter   *ratelimit.Limiter
	misses    *misses.Watch
	spender   *spend.Spender
	spool     *spool.Spool
	front     front
	resolver  *resolve.Resolver
	hot       *hot.Set
	follower  *follow.Follower
	shipper   *ship.Shipper
	tiers     *tiers.Watch
	readiness *serve.Readiness
}

func (a *agent) run(ctx context.Context) error {
	var admin net.Listener
	if a.cfg.AdminListen != "" {
		ln, err := new(net.ListenConfig).Listen(ctx, "tcp", a.cfg.AdminListen)
		if err != nil {
			return fmt.Errorf("open the admin port: %w", err)
		}
		defer ln.Close()
		admin = ln
	}
	if err := a.front.start(ctx); err != nil {
		return err
	}
	a.hot.Tend(ctx)

	// Changes are followed for as long as anyone is answered.
	after := context.WithoutCancel(ctx)
	work, stop := context.WithCancel(after)
	var workers sync.WaitGroup
	workers.Go(func() { a.resolver.Run(work) })
	workers.Go(func() { a.hot.Run(work) })
	workers.Go(func() { a.follower.Run(work) })
	workers.Go(func() { a.spool.Run(work, a.count, a.front.reopenLog) })
	workers.Go(func() { a.shipper.Run(work) })
	workers.Go(func() { a.spender.Run(work) })
	workers.Go(func() { a.front.renew(work) })
	err := a.serve(ctx, admin)
	stop()
	workers.Wait()

	if err := errors.Join(a.spool.Finish(), a.shipper.Drain(after, !a.cfg.Ephemeral)); err != nil {
		a.cfg.Log.Warn("clicks stay in the spool until this edge starts again", "error", err)
	}
	err = errors.Join(err, a.hot.Close(after, !a.cfg.Ephemeral))
	if a.cfg.Ephemeral && err == nil {
		if err := a.follower.Leave(after); err != nil {
			a.cfg.Log.Warn("the edge stays registered until it is removed or --max-stale has passed", "error", err)
			return nil
		}
		return a.dir.forget()
	}
	return err
}

func (a *agent) count(line, key []byte) {
	a.tiers.Count(line, len(key) > 0)
	if a.misses.Count(line, len(key) > 0); len(key) > 0 {
		a.hot.Count(key)
	}
}

func (a *agent) serve(ctx context.Context, admin net.Listener) error {
	handler := &serve.Handler{
		Resolver: a.resolver, Hot: a.hot, Visitors: a.visitors, Guard: password.NewGuard(a.limiter), Limiter: a.limiter,
		Misses: a.misses, Spender: a.spender, NATS: a.behind.NATS, Readiness: a.readiness, DebugHeaders: a.cfg.DebugHeaders,
	}
	if a.cfg.Nginx {
		handler.CanCache = a.front.nginx.CanCache
	} else {
		handler.Spool = a.spool
	}
	open, shut := context.WithCancel(context.WithoutCancel(ctx))
	servers, open := errgroup.WithContext(open)
	servers.Go(func() error { return a.front.serve(open, handler) })
	if admin != nil {
		status := serve.Status(a.dir.id, a.cfg.Name, a.readiness, a.spool, a.shipper.Stats, metrics.Handler(a.behind.Backends, a.note))
		servers.Go(func() error { return httpserver.Serve(open, admin, status, a.cfg.Log) })
	}
	running, stop := context.WithCancel(open)
	defer context.AfterFunc(ctx, stop)()
	a.announce(running)
	<-running.Done()
	a.drain(open)
	shut()
	return servers.Wait()
}

// drain gives a load balancer the time to notice that the edge is going.
func (a *agent) drain(ctx context.Context) {
	if a.readiness.Drain(); a.cfg.Drain > 0 && a.resolver.Serving() && ctx.Err() == nil {
		a.cfg.Log.Info("draining", "for", a.cfg.Drain)
		loop.Pause(ctx, a.cfg.Drain)
	}
}

// announce returns when the edge first serves, or stops.
func (a *agent) announce(ctx context.Context) {
	for patience := time.After(3 * time.Second); !a.resolver.Serving(); {
		select {
		case <-ctx.Done():
			return
		case <-patience:
			a.cfg.Log.Warn("answering 503 until the database is reached and, through NATS, a control plane has registered this edge")
		case <-time.After(10 * time.Millisecond):
		}
	}
	if a.cfg.Ready != nil {
		a.cfg.Ready(Started{Addr: a.front.addr})
	}
}
