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
	"github.com/edgelink/edgelink/edge/internal/edgestate"
	"github.com/edgelink/edgelink/edge/internal/erase"
	"github.com/edgelink/edgelink/edge/internal/follow"
	"github.com/edgelink/edgelink/edge/internal/hot"
	"github.com/edgelink/edgelink/edge/internal/imagecache"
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

// An agent is the Go process of an edge. It holds the edge's components, and starts and stops them.
type agent struct {
	cfg         Config
	dir         *dataFolder
	visitors    *serve.Visitors
	backends    backends
	limiter     *ratelimit.Limiter
	misses      *misses.Throttle
	clickLimits *clicklimit.Client
	spool       *spool.Spool
	front       frontend
	resolver    *resolve.Resolver
	ranking     *hot.Ranking
	writer      *edgestate.Writer
	images      *imagecache.Cache
	follower    *follow.Follower
	shipper     *ship.Shipper
	eraser      *erase.Eraser
	tiers       *tiers.Monitor
	readiness   *serve.Readiness
	// countClick is nil without nginx.
	countClick func()
}

// run starts the workers, serves until ctx ends, and then shuts down.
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
	a.writer.Reconcile(ctx)

	// The workers outlive ctx, because the edge must follow the log for as long as it answers anyone.
	detached := context.WithoutCancel(ctx)
	workCtx, stop := context.WithCancel(detached)
	var workers sync.WaitGroup
	workers.Go(func() { a.resolver.Run(workCtx) })
	workers.Go(func() { a.writer.Run(workCtx) })
	workers.Go(func() { a.follower.Run(workCtx) })
	workers.Go(func() { a.spool.Run(workCtx, a.countLogLine, a.front.reopenLog) })
	workers.Go(func() { a.shipper.Run(workCtx) })
	workers.Go(func() { a.eraser.Run(workCtx) })
	workers.Go(func() { a.clickLimits.Run(workCtx) })
	workers.Go(func() { a.front.watchCertificates(workCtx) })
	running, refuse := context.WithCancelCause(ctx)
	defer refuse(nil)
	if gateway := a.backends.gateway; gateway != nil {
		workers.Go(func() { gateway.Run(workCtx) })
		workers.Go(func() { a.watchRefusals(workCtx, refuse) })
	}
	err := a.serve(running, admin)
	stop()
	workers.Wait()
	if refusal := context.Cause(running); isRefusal(refusal) {
		return errors.Join(refusal, err, a.wipe(detached))
	}
	return a.shutDown(detached, err)
}

// shutDown ships the last clicks and commits the link store. An ephemeral edge deletes its store instead and, if
// nothing has failed, leaves the registry. The returned error includes serveErr.
func (a *agent) shutDown(ctx context.Context, serveErr error) error {
	keepState := !a.cfg.Ephemeral
	spoolErr := a.spool.Finish()
	shipErr := a.shipper.Drain(ctx, keepState)
	if err := errors.Join(spoolErr, shipErr); err != nil {
		a.cfg.Log.Warn("clicks stay in the spool until this edge starts again", "error", err)
	}
	storeErr := a.writer.Close(ctx, keepState)
	err := errors.Join(serveErr, storeErr)
	if err != nil || keepState {
		return err
	}
	if err := a.follower.Leave(ctx); err != nil {
		a.cfg.Log.Warn("the edge stays registered until it is removed or --max-stale has passed", "error", err)
		return nil
	}
	return a.dir.deleteID()
}

// countLogLine passes a line of the access log to the components that count requests.
func (a *agent) countLogLine(line []byte, o spool.Outcome) {
	a.tiers.Count(o)
	a.misses.Count(line, len(o.Key) > 0)
	if len(o.Key) > 0 {
		a.ranking.Count(o.Key)
	}
}

// serve answers on the public and admin ports until ctx has ended and the drain is over, or a server fails.
func (a *agent) serve(ctx context.Context, admin net.Listener) error {
	handler := &serve.Handler{
		Resolver:     a.resolver,
		Images:       a.images,
		Visitors:     a.visitors,
		Passwords:    password.NewVerifier(a.limiter),
		Limiter:      a.limiter,
		Misses:       a.misses,
		ClickLimits:  a.clickLimits,
		Bus:          a.backends.bus,
		RoundTrip:    a.backends.roundTrip,
		Readiness:    a.readiness,
		DebugHeaders: a.cfg.DebugHeaders,
	}
	if a.cfg.Nginx {
		handler.CanCache = a.front.nginx.CanCache
		handler.CountClick = a.countClick
	} else {
		handler.Spool = a.spool
	}
	serveCtx, stopServers := context.WithCancel(context.WithoutCancel(ctx))
	servers, serveCtx := errgroup.WithContext(serveCtx)
	servers.Go(func() error { return a.front.serve(serveCtx, handler) })
	servers.Go(func() error {
		handler.MissedCodes.Run(serveCtx, a.backends.bus, a.cfg.Log)
		return nil
	})
	if admin != nil {
		scrape := metrics.Handler(a.backends.Backends, a.collectMetrics)
		status := serve.AdminHandler(a.dir.id, a.cfg.Name, a.readiness, a.spool, a.shipper.Stats, scrape)
		status = requireToken(a.cfg.MetricsToken, status)
		servers.Go(func() error { return httpserver.Serve(serveCtx, admin, status, a.cfg.Log) })
	}
	running, stop := context.WithCancel(serveCtx)
	unregister := context.AfterFunc(ctx, stop)
	defer unregister()
	a.awaitServing(running)
	<-running.Done()
	if !isRefusal(context.Cause(ctx)) {
		a.drain(serveCtx)
	}
	stopServers()
	return servers.Wait()
}

// drain fails the readiness check and keeps serving, so that a load balancer has time to take the edge out.
func (a *agent) drain(ctx context.Context) {
	a.readiness.Drain()
	if a.cfg.Drain > 0 && a.resolver.Serving() && ctx.Err() == nil {
		a.cfg.Log.Info("draining", "for", a.cfg.Drain)
		loop.Sleep(ctx, a.cfg.Drain)
	}
}

// awaitServing waits until the edge first serves links, and then calls [Config.Ready]. It gives up when ctx ends.
func (a *agent) awaitServing(ctx context.Context) {
	warning := "answering 503 until the database is reached and a control plane has registered this edge over NATS"
	if a.cfg.Join != "" {
		warning = "answering 503 until a control plane is reached and has registered this edge"
	}
	slow := time.After(3 * time.Second)
	for !a.resolver.Serving() {
		select {
		case <-ctx.Done():
			return
		case <-slow:
			a.cfg.Log.Warn(warning)
		case <-time.After(10 * time.Millisecond):
		}
	}
	if a.cfg.Ready != nil {
		a.cfg.Ready(Started{Addr: a.front.addr})
	}
}
