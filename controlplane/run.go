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
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/allowance"
	"github.com/edgelink/edgelink/controlplane/internal/api"
	"github.com/edgelink/edgelink/controlplane/internal/bloom"
	"github.com/edgelink/edgelink/controlplane/internal/captcha"
	"github.com/edgelink/edgelink/controlplane/internal/cdn"
	"github.com/edgelink/edgelink/controlplane/internal/cdnlogs"
	"github.com/edgelink/edgelink/controlplane/internal/checks"
	"github.com/edgelink/edgelink/controlplane/internal/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/codes"
	"github.com/edgelink/edgelink/controlplane/internal/console"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/demo"
	"github.com/edgelink/edgelink/controlplane/internal/domains"
	"github.com/edgelink/edgelink/controlplane/internal/fleet"
	"github.com/edgelink/edgelink/controlplane/internal/gate"
	"github.com/edgelink/edgelink/controlplane/internal/health"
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
	p.limiter, p.outbound = ratelimit.New(p.redis), outbound.NewGuard(cfg.networks).Client()
	defer p.outbound.CloseIdleConnections()
	for _, open := range []func(context.Context) error{p.openLog, p.openLinks, p.openOutbound, p.openClicks, p.openTransfer, p.openConsole, p.openHealth} {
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
	codes   *codes.Generator
	stream  *clicks.Stream
	// jobs run on one control plane at a time, and workers on each.
	jobs    []jobs.Job
	workers []func(context.Context)
}

func (p *plane) openLog(ctx context.Context) (err error) {
	if p.Changes, err = prepare(ctx, p.db, p.cfg.Config); err != nil {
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
	if p.codes, err = codes.Open(ctx, p.db, p.redis, p.cfg.Region); err != nil {
		return err
	}
	if p.redis != nil {
		p.jobs = append(p.jobs, p.codes.PoolJob())
	}
	warden, err := abuse.Open(ctx, p.db, p.Changes, p.limiter, p.cfg.scanners)
	if err != nil {
		return err
	}
	p.Domains, p.Links = domains.New(p.db, p.Changes, warden.ScreenSite, cdn.Done), links.New(p.db, p.Changes, p.codes, warden, p.cfg.AllowSchemes)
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
	p.Purger = cdn.New(p.db, p.Changes, p.limiter, p.outbound, p.cfg.Log)
	p.jobs, p.Changes.CDN = slices.Concat(p.jobs, p.Webhooks.Jobs(), p.Purger.Jobs()), p.Purger.State
	return nil
}

func (p *plane) openClicks(ctx context.Context) error {
	head, err := origin.ReadHead(ctx, p.db)
	if err != nil {
		return err
	}
	stream, err := clicks.NewStream(p.nats, clicks.StreamConfig{
		Epoch: head.Epoch, MaxAge: p.cfg.ClickRetention, MaxBytes: p.cfg.ClickStreamBytes, Replicas: p.cfg.ClickReplicas,
	}, p.cfg.Log)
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
	p.stream, p.Logs = stream, &cdnlogs.Intake{DB: p.db, Stats: p.Stats, Stream: stream}
	p.jobs = slices.Concat(p.jobs, p.Stats.Jobs(), []jobs.Job{p.Logs.Job()}, p.Desk.Jobs(stream, p.cfg.RescanEvery))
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
		Desk: p.Desk, Checker: p.Checker, Webhooks: p.Webhooks, Demo: p.Demo, Purger: p.Purger, Captcha: puzzles, URL: p.cfg.AdminURL, Secure: secure, Log: p.cfg.Log,
	}
	members := &gate.Gate{Accounts: p.Accounts, Links: p.Links, DB: p.db, Secure: secure, Log: p.cfg.Log}
	if c := p.cfg; c.OIDCIssuer != "" {
		p.console.SSO = sso.New(sso.Config{Issuer: c.OIDCIssuer, ClientID: c.OIDCClientID, ClientSecret: c.OIDCClientSecret, RedirectURL: p.url + console.CallbackPath})
		members.SingleSignOn = console.SingleSignOnPath
	}
	p.Gate = members.Handler()
	return err
}

func (p *plane) openHealth(context.Context) error {
	p.Health = &health.Watch{
		DB: p.db, Redis: p.redis, NATS: p.nats, Changes: p.Changes, Codes: p.codes, Links: p.Links, Stream: p.stream, Purger: p.Purger, AdminURL: p.url,
	}
	p.Meters, p.MetricsToken = p.Health.Meters(p.cfg.MoreMetrics), p.cfg.MetricsToken
	p.Changes.Timed = p.Meters.Receipt
	return nil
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
