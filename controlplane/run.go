// Package controlplane runs the side of Edgelink that owns the links: the API,
// the console, the change log, the statistics and the background jobs. Any number can share
// one database.
package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/allowance"
	"github.com/edgelink/edgelink/controlplane/internal/api"
	"github.com/edgelink/edgelink/controlplane/internal/bloom"
	"github.com/edgelink/edgelink/controlplane/internal/captcha"
	"github.com/edgelink/edgelink/controlplane/internal/changes"
	"github.com/edgelink/edgelink/controlplane/internal/checks"
	"github.com/edgelink/edgelink/controlplane/internal/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/codes"
	"github.com/edgelink/edgelink/controlplane/internal/console"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/demo"
	"github.com/edgelink/edgelink/controlplane/internal/domains"
	"github.com/edgelink/edgelink/controlplane/internal/fleet"
	"github.com/edgelink/edgelink/controlplane/internal/gate"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/outbound"
	"github.com/edgelink/edgelink/controlplane/internal/sso"
	"github.com/edgelink/edgelink/controlplane/internal/stats"
	"github.com/edgelink/edgelink/controlplane/internal/transfer"
	"github.com/edgelink/edgelink/controlplane/internal/webhooks"
	"github.com/edgelink/edgelink/internal/httpserver"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/password"
	"github.com/edgelink/edgelink/internal/ratelimit"
	"github.com/edgelink/edgelink/internal/wire"
)

// redisTimeout is generous, as requests set their own.
const redisTimeout = 2 * time.Second

// Run serves until ctx ends, and then finishes the requests under way.
func Run(ctx context.Context, config Config) error {
	cfg, err := config.settle()
	if err != nil {
		return err
	}
	if cfg.RecoverAdminKey {
		return recoverAdminKey(ctx, cfg.Config)
	}
	ln, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.AdminListen)
	if err != nil {
		return fmt.Errorf("open the admin port: %w", err)
	}
	defer ln.Close()
	p := &plane{cfg: cfg, url: cmp.Or(cfg.AdminURL, "http://"+httpserver.Reachable(ln.Addr().String()))}
	if p.db, err = db.Open(ctx, origin.Source{MySQL: cfg.MySQL, SQLite: cfg.SQLite}, cfg.Log); errors.Is(err, context.Canceled) {
		return nil
	} else if err != nil {
		return err
	}
	defer p.db.Close()
	if p.nats, err = wire.Connect(cfg.NATS, cfg.NATSServer, "edgelink control", cfg.Log); err != nil {
		return err
	}
	defer p.nats.Close()
	if cfg.Redis != "" {
		if p.redis, err = origin.OpenRedis(cfg.Redis, redisTimeout); err != nil {
			return err
		}
		defer p.redis.Close()
	}
	p.limiter, p.outbound = ratelimit.New(p.redis), outbound.NewGuard(cfg.networks).Client()
	defer p.outbound.CloseIdleConnections()
	for _, open := range []func(context.Context) error{p.openLog, p.openLinks, p.openOutbound, p.openClicks, p.openTransfer, p.openConsole} {
		if err := open(ctx); err != nil {
			return err
		}
	}
	if err := p.Domains.SetDefault(ctx, cfg.domain, cfg.Domain == ""); err != nil {
		return err
	}
	if err := p.Changes.RollCall(ctx); err != nil {
		return err
	}
	started, key := Started{AdminAddr: ln.Addr().String(), ConsoleURL: p.url}, cmp.Or(cfg.AdminKey, accounts.NewSecret())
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

// A plane is the parts of a control plane.
type plane struct {
	cfg settings
	// url is where browsers reach the admin port.
	url   string
	db    *db.DB
	nats  *nats.Conn
	redis *origin.Redis
	// limiter is for all rates, and outbound for all addresses that users supply.
	limiter  *ratelimit.Limiter
	outbound *http.Client
	api.API
	console *console.Console
	// jobs run on one control plane at a time, and workers on each.
	jobs    []jobs.Job
	workers []func(context.Context)
}

func (p *plane) openLog(ctx context.Context) (err error) {
	if p.Changes, err = changes.Open(ctx, p.db, p.cfg.Log); err != nil {
		return err
	}
	p.jobs = append(p.jobs, p.Changes.RegisterJob(), p.Changes.PruneJob(p.cfg.ChangeRetention), bloom.Job(p.db, p.cfg.Log))
	if p.redis != nil {
		p.jobs = append(p.jobs, p.Changes.RedisJob(p.redis))
	}
	if err := p.Changes.Connect(p.nats); err != nil {
		return err
	}
	if p.Fleet, err = fleet.Open(ctx, p.db, p.Changes, p.url, p.cfg.AdminURL != ""); err != nil {
		return err
	}
	p.Fleet.NATS, p.Fleet.Redis = p.nats, p.redis
	return nil
}

func (p *plane) openLinks(ctx context.Context) (err error) {
	if p.Accounts, err = accounts.Open(ctx, p.db, p.Changes, password.NewGuard(p.limiter)); err != nil {
		return err
	}
	generator, err := codes.Open(ctx, p.db, p.redis, p.cfg.Region)
	if err != nil {
		return err
	}
	if p.redis != nil {
		p.jobs = append(p.jobs, generator.PoolJob())
	}
	warden, err := abuse.Open(ctx, p.db, p.Changes, p.limiter, p.cfg.scanners)
	if err != nil {
		return err
	}
	p.Domains, p.Links = domains.New(p.db, p.Changes, warden.ScreenSite), links.New(p.db, p.Changes, generator, warden, p.cfg.AllowSchemes)
	p.Desk, p.Accounts.Screen = abuse.NewDesk(warden, p.Links, p.outbound), warden.RefuseWriter
	takeReports, err := p.Desk.TakeReports(p.nats, p.cfg.Log)
	if err != nil {
		return err
	}
	bank, err := allowance.Open(p.db, p.Links, p.nats, p.cfg.Log)
	p.jobs, p.workers = append(p.jobs, p.Links.Jobs(p.cfg.ExpiredRetention)...), append(p.workers, p.Links.Run, bank.Run, takeReports)
	return err
}

func (p *plane) openOutbound(context.Context) error {
	p.Checker = &checks.Checker{DB: p.db, Links: p.Links, Limiter: p.limiter, Client: p.outbound}
	if p.cfg.CheckEvery > 0 {
		p.jobs = append(p.jobs, p.Checker.Job(p.cfg.CheckEvery))
	}
	p.Webhooks = webhooks.New(p.db, p.Changes, p.Links, p.outbound)
	p.jobs = append(p.jobs, p.Webhooks.Jobs()...)
	return nil
}

func (p *plane) openClicks(ctx context.Context) error {
	stream, err := clicks.NewStream(p.nats, p.cfg.ClickRetention, p.cfg.ClickStreamBytes, p.cfg.Log)
	if err != nil {
		return err
	}
	catalog := clicks.NewCatalog()
	p.Clicks = clicks.NewFeed(stream, catalog, p.db)
	if p.Stats, err = stats.Open(ctx, p.db, p.Links, catalog, stats.Retention{Minutes: p.cfg.MinuteRetention, Hours: p.cfg.HourRetention}, p.Webhooks.Milestones); err != nil {
		return err
	}
	consumers := []clicks.Consumer{p.Stats.Aggregator()}
	if p.cfg.ClickHouse != "" {
		sink, err := clicks.NewClickHouse(p.cfg.ClickHouse, catalog, p.db)
		if err != nil {
			return err
		}
		consumers = append(consumers, sink.Consumer())
	}
	for _, c := range consumers {
		p.workers = append(p.workers, func(ctx context.Context) { stream.Consume(ctx, c) })
	}
	p.jobs = slices.Concat(p.jobs, p.Stats.Jobs(), p.Desk.Jobs(stream, p.cfg.RescanEvery))
	return nil
}

func (p *plane) openTransfer(context.Context) error {
	p.Transfer = transfer.New(transfer.Subjects{DB: p.db, Changes: p.Changes, Accounts: p.Accounts, Domains: p.Domains, Links: p.Links, Stats: p.Stats})
	p.jobs = append(p.jobs, p.Transfer.Jobs()...)
	return nil
}

func (p *plane) openConsole(ctx context.Context) error {
	puzzles, err := captcha.Open(ctx, p.db, p.limiter)
	p.Demo, p.jobs = &demo.Filler{Accounts: p.Accounts, Links: p.Links, Stats: p.Stats}, append(p.jobs, puzzles.Job())
	secure := strings.HasPrefix(p.url, "https:")
	p.console = &console.Console{
		Accounts: p.Accounts, Links: p.Links, Domains: p.Domains, Changes: p.Changes, Stats: p.Stats, Fleet: p.Fleet, Transfer: p.Transfer,
		Desk: p.Desk, Checker: p.Checker, Webhooks: p.Webhooks, Demo: p.Demo, Captcha: puzzles, URL: p.cfg.AdminURL, Secure: secure, Log: p.cfg.Log,
	}
	members := &gate.Gate{Accounts: p.Accounts, Links: p.Links, DB: p.db, Secure: secure, Log: p.cfg.Log}
	if c := p.cfg; c.OIDCIssuer != "" {
		p.console.SSO = sso.New(sso.Config{Issuer: c.OIDCIssuer, ClientID: c.OIDCClientID, ClientSecret: c.OIDCClientSecret, RedirectURL: p.url + console.CallbackPath})
		members.SingleSignOn = console.SingleSignOnPath
	}
	p.Gate = members.Handler()
	return err
}

// serve lets the workers outlive ctx, for the sake of the last requests.
func (p *plane) serve(ctx context.Context, ln net.Listener) error {
	var workers sync.WaitGroup
	defer workers.Wait()
	work, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	workers.Go(func() { jobs.Run(work, p.db, p.cfg.Log, p.jobs...) })
	for _, run := range p.workers {
		workers.Go(func() { run(work) })
	}
	p.Ready, p.Serving, p.Log = p.db.PingContext, ctx, p.cfg.Log
	p.Proxies, p.ClientHeader = p.cfg.proxies, p.cfg.ClientHeader
	return httpserver.Serve(ctx, ln, p.Handler(p.console.Handler), p.cfg.Log)
}

func recoverAdminKey(ctx context.Context, cfg Config) error {
	database, err := db.Open(ctx, origin.Source{MySQL: cfg.MySQL, SQLite: cfg.SQLite}, cfg.Log)
	if err != nil {
		return err
	}
	defer database.Close()
	changeLog, err := changes.Open(ctx, database, cfg.Log)
	if err != nil {
		return err
	}
	store, err := accounts.Open(ctx, database, changeLog, nil)
	if err != nil {
		return err
	}
	key := accounts.NewSecret()
	if _, err := store.SetAdminKey(ctx, key, true); err != nil {
		return err
	}
	cfg.Ready(Started{NewAdminKey: key})
	return nil
}
