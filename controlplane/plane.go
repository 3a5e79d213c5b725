package controlplane

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/cdnlogs"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/demo"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/stats"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/bloom"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/registry"
	"github.com/edgelink/edgelink/controlplane/internal/health"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/links/checks"
	"github.com/edgelink/edgelink/controlplane/internal/links/clicklimit"
	"github.com/edgelink/edgelink/controlplane/internal/links/codes"
	"github.com/edgelink/edgelink/controlplane/internal/links/domains"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/cdn"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/webhooks"
	"github.com/edgelink/edgelink/controlplane/internal/web/api"
	"github.com/edgelink/edgelink/controlplane/internal/web/captcha"
	"github.com/edgelink/edgelink/controlplane/internal/web/console"
	"github.com/edgelink/edgelink/controlplane/internal/web/signin"
	"github.com/edgelink/edgelink/controlplane/internal/web/sso"
	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/password"
	"github.com/edgelink/edgelink/internal/ratelimit"
)

// A plane is the parts of a control plane.
type plane struct {
	cfg settings
	// url is where browsers reach the admin port.
	url   string
	db    *db.DB
	nats  *nats.Conn
	redis *backend.Redis
	// limiter is for all rates, and outbound for all addresses that users supply.
	limiter  *ratelimit.Limiter
	outbound *http.Client
	api.API
	console *console.Console
	codes   *codes.Generator
	stream  *clicks.Stream
	bank    *clicklimit.Server
	// jobs run on one control plane at a time, and workers on each.
	jobs    []jobs.Job
	workers []func(context.Context)
}

func (p *plane) openLog(ctx context.Context) (err error) {
	if p.Changes, err = prepare(ctx, p.db, p.cfg.Config); err != nil {
		return err
	}
	p.jobs = append(
		p.jobs,
		p.Changes.RegisterJob(),
		p.Changes.PruneJob(p.cfg.ChangeRetention),
		bloom.Job(p.db, p.cfg.Log),
	)
	if p.redis != nil {
		linkCache := origin.NewLinkCache(p.redis)
		p.jobs = append(p.jobs, p.Changes.RedisJob(linkCache))
		if _, err := p.Changes.VerifyRedis(ctx, linkCache); err != nil {
			p.cfg.Log.Warn("Redis is checked against the change log once it answers", "error", err)
		}
	}
	p.workers = append(p.workers, p.Changes.Run)
	if err := p.Changes.Connect(p.nats); err != nil {
		return err
	}
	if p.Fleet, err = registry.Open(ctx, p.db, p.Changes, p.url, p.cfg.AdminURL != ""); err != nil {
		return err
	}
	p.Fleet.NATS, p.Fleet.Redis = p.nats, p.redis
	return nil
}

func (p *plane) openLinks(ctx context.Context) (err error) {
	if p.Accounts, err = accounts.Open(ctx, p.db, p.Changes, password.NewVerifier(p.limiter)); err != nil {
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
	p.Domains, p.Links = domains.New(
		p.db,
		p.Changes,
		warden.ScreenSite,
		cdn.Done,
	), links.New(
		p.db,
		p.Changes,
		p.codes,
		warden,
		p.cfg.AllowSchemes,
	)
	p.Desk = abuse.NewDesk(warden, p.Links, p.outbound)
	p.Accounts.Screen = warden.RefuseWriter
	takeReports, err := p.Desk.TakeReports(p.nats, p.cfg.Log)
	if err != nil {
		return err
	}
	p.bank, err = clicklimit.Open(p.db, p.Links, p.nats, p.cfg.Log)
	p.jobs, p.workers = append(
		p.jobs,
		p.Links.Jobs(p.cfg.ExpiredRetention)...), append(
		p.workers,
		p.Links.Run,
		p.bank.Run,
		takeReports,
	)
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
	stream, err := clicks.NewStream(p.nats, clicks.StreamConfig{
		Epoch:    p.Changes.Epoch,
		MaxAge:   p.cfg.ClickRetention,
		MaxBytes: p.cfg.ClickStreamBytes,
		Replicas: p.cfg.ClickReplicas,
	}, p.cfg.Log)
	if err != nil {
		return err
	}
	catalog := clicks.NewCatalog()
	p.Clicks = clicks.NewFeed(stream, catalog, p.db)
	if p.Stats, err = stats.Open(
		ctx,
		p.db,
		p.Links,
		catalog,
		stats.Retention{Minutes: p.cfg.MinuteRetention, Hours: p.cfg.HourRetention},
		p.Webhooks.Milestones,
	); err != nil {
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
	p.jobs = slices.Concat(
		p.jobs,
		p.Stats.Jobs(),
		[]jobs.Job{p.Logs.Job(), p.bank.ReplayJob(stream)},
		p.Desk.Jobs(stream, p.cfg.RescanEvery),
	)
	return nil
}

func (p *plane) openTransfer(context.Context) error {
	p.Transfer = bulk.New(
		bulk.Subjects{
			DB:       p.db,
			Changes:  p.Changes,
			Accounts: p.Accounts,
			Domains:  p.Domains,
			Links:    p.Links,
			Stats:    p.Stats,
		},
	)
	p.jobs = append(p.jobs, p.Transfer.Jobs()...)
	return nil
}

func (p *plane) openConsole(ctx context.Context) error {
	puzzles, err := captcha.Open(ctx, p.db, p.limiter)
	p.Demo, p.jobs = &demo.Filler{Accounts: p.Accounts, Links: p.Links, Stats: p.Stats}, append(p.jobs, puzzles.Job())
	secure := strings.HasPrefix(p.url, "https:")
	p.console = &console.Console{
		Accounts: p.Accounts,
		Links:    p.Links,
		Domains:  p.Domains,
		Changes:  p.Changes,
		Stats:    p.Stats,
		Fleet:    p.Fleet,
		Transfer: p.Transfer,
		Desk:     p.Desk,
		Checker:  p.Checker,
		Webhooks: p.Webhooks,
		Demo:     p.Demo,
		Purger:   p.Purger,
		Captcha:  puzzles,
		URL:      p.cfg.AdminURL,
		Secure:   secure,
		Log:      p.cfg.Log,
	}
	p.console.Proxies = p.cfg.proxies
	members := &signin.Gate{Accounts: p.Accounts, Links: p.Links, DB: p.db, Secure: secure, Log: p.cfg.Log}
	if c := p.cfg; c.OIDCIssuer != "" {
		p.console.SSO = sso.New(
			sso.Config{
				Issuer:       c.OIDCIssuer,
				ClientID:     c.OIDCClientID,
				ClientSecret: c.OIDCClientSecret,
				RedirectURL:  p.url + console.CallbackPath,
			},
		)
		members.SingleSignOn = console.SingleSignOnPath
	}
	p.Gate = members.Handler()
	return err
}

func (p *plane) openHealth(context.Context) error {
	p.Health = &health.Watch{
		DB:       p.db,
		Redis:    p.redis,
		NATS:     p.nats,
		Changes:  p.Changes,
		Codes:    p.codes,
		Links:    p.Links,
		Stream:   p.stream,
		Purger:   p.Purger,
		AdminURL: p.url,
		Proxies:  p.cfg.proxies,
	}
	p.Meters, p.MetricsToken = p.Health.Meters(p.cfg.MoreMetrics), p.cfg.MetricsToken
	p.Changes.Timed = p.Meters.Receipt
	return nil
}
