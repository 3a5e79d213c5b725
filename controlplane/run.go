// Package controlplane runs the side of Edgelink that owns the links: the API,
// the console, the change log, the statistics and the background jobs. Any number can share
// one database.
package controlplane

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/outbound"
	"github.com/edgelink/edgelink/controlplane/internal/web/console"
	"github.com/edgelink/edgelink/internal/httpserver"
	"github.com/edgelink/edgelink/internal/ratelimit"
)

// Run serves until ctx ends, and then finishes the requests under way.
func Run(ctx context.Context, config Config) error {
	cfg, err := config.settle()
	if err != nil {
		return err
	}
	if cfg.Maintenance != (Maintenance{}) {
		return maintain(ctx, cfg.Config)
	}
	p := &plane{cfg: cfg}
	ln, err := p.listen(ctx)
	if err != nil {
		return err
	}
	defer ln.Close()
	defer p.disconnect()
	if err := p.connect(ctx); errors.Is(err, context.Canceled) {
		return nil
	} else if err != nil {
		return err
	}
	p.limiter = ratelimit.New(p.redis)
	p.outbound = outbound.NewGuard(cfg.networks).Client()
	defer p.outbound.CloseIdleConnections()
	for _, open := range []func(context.Context) error{p.openLog, p.openLinks, p.openOutbound, p.openClicks, p.openTransfer, p.openConsole, p.openHealth} {
		if err := open(ctx); err != nil {
			return err
		}
	}
	if err := p.Domains.SetDefault(ctx, cfg.domain, cfg.Domain == ""); err != nil {
		return err
	}
	if err := p.Changes.AwaitEdges(ctx); err != nil {
		return err
	}
	started := Started{AdminAddr: ln.Addr().String(), ConsoleURL: p.url}
	key := cmp.Or(cfg.AdminKey, accounts.NewSecret())
	if token, err := p.Accounts.OfferSetup(ctx); err != nil {
		return err
	} else if token != "" {
		started.SetupURL = p.url + console.SetupPath + token
	}
	// Nothing may fail between making a key and showing it.
	if made, err := p.Accounts.SetAdminKey(ctx, key, cfg.AdminKey != ""); err != nil {
		return err
	} else if made && cfg.AdminKey == "" {
		started.NewAdminKey = key
	}
	cfg.Ready(started)
	return p.serve(ctx, ln)
}

// serve lets the workers outlive ctx, for the sake of the last requests.
func (p *plane) serve(ctx context.Context, ln net.Listener) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	work, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	workers.Go(func() { jobs.Run(work, p.db, p.cfg.Log, p.jobs...) })
	workers.Go(func() { p.stopWorkOnNewerSchema(work, stop) })
	for _, run := range p.workers {
		workers.Go(func() { run(work) })
	}
	p.Serving, p.Log = ctx, p.cfg.Log
	p.Proxies, p.ClientHeader = p.cfg.proxies, p.cfg.ClientHeader
	return httpserver.Serve(ctx, ln, p.refuseOnNewerSchema(p.Handler(p.console.Handler)), p.cfg.Log)
}
