// Package controlplane runs the side of Edgelink that owns the links: the API,
// the console, the change log, the statistics and the background jobs. Any number can share
// one database.
package controlplane

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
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
	cfg, err := config.resolve()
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
	err = p.connect(ctx)
	if errors.Is(err, context.Canceled) {
		return nil
	}
	if err != nil {
		return err
	}
	p.limiter = ratelimit.New(ratelimit.InRedis(p.redis))
	p.outbound = outbound.NewGuard(cfg.networks).Client()
	defer p.outbound.CloseIdleConnections()

	if err := p.open(ctx); err != nil {
		return err
	}
	handler, err := p.newHandler(ctx)
	if err != nil {
		return err
	}
	if err := p.Domains.SetDefault(ctx, cfg.domain, cfg.Domain == ""); err != nil {
		return err
	}
	if err := p.Registry.AwaitEdges(ctx); err != nil {
		return err
	}
	started, err := p.grantFirstAccess(ctx, ln.Addr())
	if err != nil {
		return err
	}
	// Nothing may fail between making an admin key and showing it.
	cfg.Ready(started)
	return p.serve(ctx, ln, handler)
}

// grantFirstAccess makes the set-up link and the admin key, where the installation has no user or no key yet.
func (p *plane) grantFirstAccess(ctx context.Context, addr net.Addr) (Started, error) {
	started := Started{AdminAddr: addr.String(), ConsoleURL: p.url}
	token, err := p.Accounts.NewSetupToken(ctx)
	if err != nil {
		return Started{}, err
	}
	if token != "" {
		started.SetupURL = p.url + console.SetupPath + token
	}

	configured := p.cfg.AdminKey != ""
	key := cmp.Or(p.cfg.AdminKey, accounts.NewSecret())
	made, err := p.Accounts.SetAdminKey(ctx, key, configured)
	if err != nil {
		return Started{}, err
	}
	if made && !configured {
		started.NewAdminKey = key
	}
	return started, nil
}

// serve runs the admin port and the background work. The workers outlive ctx, because the last requests need them.
func (p *plane) serve(ctx context.Context, ln net.Listener, handler http.Handler) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	work, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	workers.Go(func() { jobs.Run(work, p.db, p.cfg.Log, p.jobs...) })
	workers.Go(func() { p.stopWorkOnNewerSchema(work, stop) })
	for _, run := range p.workers {
		workers.Go(func() { run(work) })
	}
	return httpserver.Serve(ctx, ln, handler, p.cfg.Log)
}
