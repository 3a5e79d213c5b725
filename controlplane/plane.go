package controlplane

import (
	"context"
	"net/http"

	"github.com/nats-io/nats.go"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/feeds"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/policy"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/reports"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/scanners"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/takedown"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/traffic"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/cdnlogs"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/demo"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/ingest"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollupstore"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/staging"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/stats"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/edits"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/exports"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/imports"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/runner"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/bloom"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/jointokens"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/rediscopy"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/registry"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/settings"
	"github.com/edgelink/edgelink/controlplane/internal/erasure"
	"github.com/edgelink/edgelink/controlplane/internal/images"
	"github.com/edgelink/edgelink/controlplane/internal/installation"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/links/checks"
	"github.com/edgelink/edgelink/controlplane/internal/links/clicklimit"
	"github.com/edgelink/edgelink/controlplane/internal/links/codes"
	"github.com/edgelink/edgelink/controlplane/internal/links/domains"
	"github.com/edgelink/edgelink/controlplane/internal/links/qr"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/cdn"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/webhooks"
	"github.com/edgelink/edgelink/controlplane/internal/web"
	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/password"
	"github.com/edgelink/edgelink/internal/ratelimit"
)

// A plane holds the parts of a control plane. Its open methods build the parts in the order of their dependencies, and
// each part gets what it needs through its constructor.
type plane struct {
	cfg resolvedConfig
	// url is where browsers reach the admin port.
	url string

	db    *db.DB
	nats  *nats.Conn
	redis *backend.Redis
	// limiter enforces all rate limits.
	limiter *ratelimit.Limiter
	// outbound makes all requests to addresses that users supply.
	outbound *http.Client

	web.Services
	changes     *changelog.Log
	codes       *codes.Generator
	scanQueue   *scanners.Queue
	clickLimits *clicklimit.Server
	stream      *clicks.Stream
	clickFeed   *clicks.Feed
	clickStores erasure.ClickStores
	cdnLogs     *cdnlogs.Importer

	// jobs run on one control plane at a time, and workers run on every control plane.
	jobs    []jobs.Job
	workers []func(context.Context)
}

func (p *plane) addJobs(more ...jobs.Job) { p.jobs = append(p.jobs, more...) }

func (p *plane) addWorkers(more ...func(context.Context)) { p.workers = append(p.workers, more...) }

// open builds all parts. The connections must be open.
func (p *plane) open(ctx context.Context) error {
	steps := []func(context.Context) error{
		p.openEdgeSync,
		p.openPolicy,
		p.openLinks,
		p.openOutbound,
		p.openAnalytics,
		p.openAbuse,
		p.openBulk,
		p.openErasure,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *plane) openEdgeSync(ctx context.Context) (err error) {
	p.changes, err = migrateAndOpenLog(ctx, p.db, p.nats, p.cfg.Config)
	if err != nil {
		return err
	}
	p.addJobs(p.changes.PruneJob(p.cfg.ChangeRetention), bloom.Job(p.db, p.cfg.Log))

	if p.redis != nil {
		linkCache := origin.NewLinkCache(p.redis)
		p.addJobs(rediscopy.Job(p.db, p.changes, linkCache))
		if _, err := rediscopy.Verify(ctx, p.changes, linkCache); err != nil {
			p.cfg.Log.Warn("could not check Redis against the change log, retrying in the background", "error", err)
		}
	}

	p.Registry, err = registry.Open(p.db, p.changes, p.nats, p.redis, p.cfg.Log)
	if err != nil {
		return err
	}
	p.addJobs(p.Registry.Job())
	p.addWorkers(p.Registry.Run)
	p.JoinTokens = jointokens.New(p.db, p.changes, p.limiter, p.url)
	p.addJobs(p.JoinTokens.Job())

	p.Purger = cdn.New(p.db, p.Registry, p.limiter, p.outbound, p.cfg.Log)
	p.addJobs(p.Purger.Jobs()...)

	p.Receipts = receipts.NewIssuer(p.changes, p.Registry, p.Purger.State)
	p.Settings, err = settings.Open(ctx, p.db, p.changes, p.Receipts, p.url, p.cfg.AdminURL != "")
	return err
}

// openPolicy builds what decides who may write what.
func (p *plane) openPolicy(ctx context.Context) (err error) {
	p.scanQueue = scanners.NewQueue(p.db, p.cfg.scanners)
	p.Enforcer, err = policy.Open(ctx, p.db, p.changes, p.limiter, p.scanQueue)
	if err != nil {
		return err
	}
	p.Accounts, err = accounts.Open(ctx, p.db, p.changes, password.NewVerifier(p.limiter), p.Enforcer.RefuseWriter)
	return err
}

func (p *plane) openLinks(ctx context.Context) (err error) {
	p.codes, err = codes.Open(ctx, p.db, p.redis, p.cfg.Region)
	if err != nil {
		return err
	}
	if p.redis != nil {
		p.addJobs(p.codes.PoolJob())
	}

	p.Installation = installation.New(p.db, p.changes, p.cfg.AllowSchemes)
	p.Images = images.New(p.db, p.limiter)
	p.addJobs(p.Images.Job())
	p.QR = qr.New(p.db, p.Images)

	p.Domains = domains.New(p.db, p.changes, p.Receipts, p.Enforcer.CheckDomainURL)
	storeMisses, err := p.Domains.SubscribeToMisses(p.nats, p.cfg.Log)
	if err != nil {
		return err
	}
	p.addWorkers(storeMisses)
	p.addJobs(p.Domains.ExpireMissesJob())

	p.Links = links.New(links.Config{
		DB:       p.db,
		Changes:  p.changes,
		Receipts: p.Receipts,
		Registry: p.Registry,
		Codes:    p.codes,
		Enforcer: p.Enforcer,
		Schemes:  p.Installation.Schemes,
	})
	p.addJobs(p.Links.Jobs(p.cfg.ExpiredRetention)...)
	p.addWorkers(p.Links.Run)

	p.clickLimits, err = clicklimit.Open(p.db, p.Links, p.nats, p.cfg.Log)
	if err != nil {
		return err
	}
	p.addWorkers(p.clickLimits.Run)
	return nil
}

func (p *plane) openOutbound(context.Context) error {
	p.Checker = &checks.Checker{DB: p.db, Links: p.Links, Limiter: p.limiter, Client: p.outbound}
	if p.cfg.CheckEvery > 0 {
		p.addJobs(p.Checker.Job(p.cfg.CheckEvery))
	}
	p.Webhooks = webhooks.New(p.db, p.changes, p.Links, p.outbound)
	p.addJobs(p.Webhooks.Jobs()...)
	return nil
}

func (p *plane) openAnalytics(ctx context.Context) (err error) {
	streamConfig := clicks.StreamConfig{
		Epoch:    p.changes.Epoch,
		MaxAge:   p.cfg.ClickRetention,
		MaxBytes: p.cfg.ClickStreamBytes,
		Replicas: p.cfg.ClickReplicas,
	}
	p.stream, err = clicks.NewStream(p.nats, streamConfig, p.cfg.Log)
	if err != nil {
		return err
	}
	owners := clicks.NewOwnerCache()
	p.clickFeed = clicks.NewFeed(p.stream, owners, p.db)
	p.addJobs(p.clickLimits.ReplayJob(p.stream))

	staged := staging.New(p.db)
	aggregator := ingest.New(p.db, owners, staged, p.Webhooks.QueueMilestones)
	p.consumeClicks(aggregator.Consumer())

	retention := rollupstore.Retention{Minutes: p.cfg.MinuteRetention, Hours: p.cfg.HourRetention}
	rollups, err := rollupstore.Open(ctx, p.db, owners, staged, retention)
	if err != nil {
		return err
	}
	p.addJobs(rollups.Jobs()...)
	p.clickStores = erasure.ClickStores{Owners: owners, Stream: p.stream, Staged: staged, Rollups: rollups}
	p.Stats = stats.New(p.db, p.Links, owners, staged, retention)

	if p.cfg.ClickHouse != "" {
		sink, err := clicks.NewClickHouse(p.cfg.ClickHouse, owners, p.db)
		if err != nil {
			return err
		}
		p.consumeClicks(sink.Consumer())
		p.clickStores.ClickHouse = sink
	}

	p.cdnLogs = &cdnlogs.Importer{DB: p.db, Aggregator: aggregator, Stream: p.stream}
	p.addJobs(p.cdnLogs.Job())
	p.Demo = &demo.Filler{Accounts: p.Accounts, Links: p.Links, Aggregator: aggregator}
	return nil
}

func (p *plane) consumeClicks(c clicks.Consumer) {
	p.addWorkers(func(ctx context.Context) { p.stream.Consume(ctx, c) })
}

// openAbuse builds what acts on links that exist: the cases, the moderators' tools and the detectors.
func (p *plane) openAbuse(context.Context) error {
	p.CaseStore = cases.NewStore(p.db, p.changes, p.Receipts, p.Links)
	p.addJobs(p.CaseStore.Job())

	parties := abuse.NewPartyFinder(p.db, p.Links)
	p.PolicyEditor = policy.NewEditor(p.db, p.Enforcer, parties)
	p.Moderation = takedown.NewModeration(p.db, p.Links, p.CaseStore, p.Enforcer, parties)

	p.FeedManager = feeds.NewManager(p.db, p.changes, p.Links, p.CaseStore, p.Enforcer, p.outbound)
	p.addJobs(p.FeedManager.Job())
	p.addJobs(traffic.NewMonitor(p.db, p.Links, p.CaseStore, p.Enforcer).Job(p.stream))
	p.addJobs(scanners.NewRunner(p.db, p.Links, p.CaseStore, p.Enforcer, p.scanQueue).Jobs(p.cfg.RescanEvery)...)

	p.AbuseReports = reports.NewInbox(p.db, p.Links, p.CaseStore, p.Enforcer)
	storeReports, err := p.AbuseReports.Subscribe(p.nats, p.cfg.Log)
	if err != nil {
		return err
	}
	p.addWorkers(storeReports)
	return nil
}

func (p *plane) openErasure(context.Context) error {
	p.Erasures = erasure.New(erasure.Config{
		DB:       p.db,
		Changes:  p.changes,
		Receipts: p.Receipts,
		Registry: p.Registry,
		Accounts: p.Accounts,
		Links:    p.Links,
		Domains:  p.Domains,
		Webhooks: p.Webhooks,
		Clicks:   p.clickStores,
		Redis:    p.redis,
	})
	p.addJobs(p.Erasures.Jobs()...)
	return nil
}

func (p *plane) openBulk(context.Context) error {
	downloads := bulk.NewDownloadLimiter()
	p.BulkJobs = bulk.NewStore(p.db, p.changes, p.Receipts)
	p.Importer = imports.New(imports.Config{
		DB:        p.db,
		Jobs:      p.BulkJobs,
		Domains:   p.Domains,
		Links:     p.Links,
		Downloads: downloads,
	})
	p.Exporter = exports.New(p.db, p.Links, downloads)
	p.BulkEditor = edits.New(p.db, p.BulkJobs, p.Links)
	p.addJobs(runner.New(p.db, p.BulkJobs, p.Accounts, p.Importer.Step, p.BulkEditor.Step).Jobs()...)
	return nil
}
