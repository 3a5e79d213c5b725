package edge

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/edge/internal/clicklimit"
	"github.com/edgelink/edgelink/edge/internal/follow"
	"github.com/edgelink/edgelink/edge/internal/hot"
	"github.com/edgelink/edgelink/edge/internal/misses"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/serve"
	"github.com/edgelink/edgelink/edge/internal/ship"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/edge/internal/tiers"
	"github.com/edgelink/edgelink/internal/httpserver"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/metrics"
	"github.com/edgelink/edgelink/internal/password"
	"github.com/edgelink/edgelink/internal/ratelimit"
)

// An agent is the parts of an edge.
type agent struct {
	cfg       Config
	dir       *folder
	visitors  *serve.Visitors
	backends  backends
	limiter   *ratelimit.Limiter
	misses    *misses.Watch
	spender   *clicklimit.Spender
	spool     *spool.Spool
	front     front
	resolver  *resolve.Resolver
	hot       *hot.Set
	follower  *follow.Follower
	shipper   *ship.Shipper
	tiers     *tiers.Watch
	readiness *serve.Readiness
	// countClick is nil without nginx.
	countClick func()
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
	a.misses.Count(line, len(key) > 0)
	if len(key) > 0 {
		a.hot.Count(key)
	}
}

func (a *agent) serve(ctx context.Context, admin net.Listener) error {
	handler := &serve.Handler{
		Resolver:     a.resolver,
		Hot:          a.hot,
		Visitors:     a.visitors,
		Guard:        password.NewVerifier(a.limiter),
		Limiter:      a.limiter,
		Misses:       a.misses,
		Spender:      a.spender,
		NATS:         a.backends.NATS,
		Readiness:    a.readiness,
		DebugHeaders: a.cfg.DebugHeaders,
	}
	if a.cfg.Nginx {
		handler.CanCache = a.front.nginx.CanCache
		handler.CountClick = a.countClick
	} else {
		handler.Spool = a.spool
	}
	open, shut := context.WithCancel(context.WithoutCancel(ctx))
	servers, open := errgroup.WithContext(open)
	servers.Go(func() error { return a.front.serve(open, handler) })
	if admin != nil {
		status := serve.Status(
			a.dir.id,
			a.cfg.Name,
			a.readiness,
			a.spool,
			a.shipper.Stats,
			metrics.Handler(a.backends.Backends, a.note),
		)
		status = requireToken(a.cfg.MetricsToken, status)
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
	a.readiness.Drain()
	if a.cfg.Drain > 0 && a.resolver.Serving() && ctx.Err() == nil {
		a.cfg.Log.Info("draining", "for", a.cfg.Drain)
		loop.Sleep(ctx, a.cfg.Drain)
	}
}

// announce returns when the edge first serves, or stops.
func (a *agent) announce(ctx context.Context) {
	for patience := time.After(3 * time.Second); !a.resolver.Serving(); {
		select {
		case <-ctx.Done():
			return
		case <-patience:
			a.cfg.Log.Warn(
				"answering 503 until the database is reached and, through NATS, a control plane has registered this edge",
			)
		case <-time.After(10 * time.Millisecond):
		}
	}
	if a.cfg.Ready != nil {
		a.cfg.Ready(Started{Addr: a.front.addr})
	}
}
