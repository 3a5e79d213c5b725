package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"runtime"
	"time"

	"github.com/edgelink/edgelink/cmd/internal/cli"
	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/internal/datadir"
)

// controlFlags is the flags of a control plane, alone or in the all-in-one server.
type controlFlags struct {
	Data             string        `default:"edgelink-data" placeholder:"DIR" help:"This server's own folder (${default}). A control plane alone needs it only for the embedded NATS server."`
	AdminListen      string        `default:"127.0.0.1:8081" placeholder:"ADDR" help:"Address for the API and the console (${default})."`
	AdminKey         string        `placeholder:"KEY" help:"The admin's API key, in place of any earlier one. Without it, the first start makes one."`
	AdminURL         string        `name:"admin-url" placeholder:"URL" help:"Where browsers reach the admin port, as https://admin.example.com."`
	AdminTLSDir      string        `name:"admin-tls-dir" placeholder:"DIR" help:"Have the admin port speak HTTPS, with the certificates and keys in this folder."`
	MetricsToken     string        `placeholder:"SECRET" help:"The bearer token for /metrics. Without it, they need an admin's key."`
	OIDCIssuer       string        `name:"oidc-issuer" placeholder:"URL" help:"Let users sign in at this OpenID Connect provider."`
	OIDCClientID     string        `name:"oidc-client-id" placeholder:"ID" help:"The client that is registered there, with ADMIN_URL/sso/callback to redirect to."`
	OIDCClientSecret string        `name:"oidc-client-secret" placeholder:"SECRET" help:"That client's secret."`
	Domain           string        `placeholder:"HOST" help:"The default short domain, as sho.rt or http://host:8080."`
	MySQL            string        `name:"mysql" placeholder:"DSN" help:"The database, as user:password@tcp(host:3306)/edgelink."`
	Redis            string        `placeholder:"URL" help:"The edges' shared cache, as redis://host:6379."`
	AllowScheme      []string      `placeholder:"SCHEME" help:"Schemes that destinations may have besides http and https, as mailto,myapp."`
	Region           int           `help:"A number from 0 to 31, which picks this control plane's range of snowflake worker ids."`
	ExpiredRetention time.Duration `placeholder:"DURATION" help:"Delete links that have been expired for this long, as 2160h (never)."`
	ChangeRetention  time.Duration `default:"168h" help:"How long the change log is kept."`
	MinuteRetention  time.Duration `default:"24h" help:"How long statistics are kept by the minute."`
	HourRetention    time.Duration `default:"9600h" help:"How long they are kept by the hour. Days and totals stay."`
	ClickRetention   time.Duration `default:"72h" help:"How long NATS holds single clicks."`
	ClickStreamMB    int64         `name:"click-stream-mb" default:"1024" help:"How much of them it holds at most, in MiB."`
	ClickReplicas    int           `placeholder:"N" help:"How many servers of a NATS cluster hold them (one, or as the stream has it)."`
	ClickHouse       string        `name:"clickhouse" placeholder:"URL" help:"Copy every click to ClickHouse, as http://user:password@host:8123/database."`
	AllowNetwork     []string      `placeholder:"NETWORK" help:"Private networks that checks, feeds, webhooks and purges may reach, as 10.1.0.0/16."`
	WebRiskKey       string        `placeholder:"KEY" help:"Have links scanned by Google Web Risk, with this API key."`
	WebRiskURL       string        `name:"web-risk-url" placeholder:"URL" help:"A relay that stands in for Google's address."`
	ScannerURL       string        `name:"scanner-url" placeholder:"URL" help:"Have links scanned by this service."`
	ScannerSecret    string        `placeholder:"SECRET" help:"Sign the requests to it, with whsec_ and a key in base64."`
	RescanEvery      time.Duration `default:"168h" help:"How often scanners see all links again."`
	CheckEvery       time.Duration `placeholder:"DURATION" help:"Check a few links to each host so often, as 24h (never)."`
	natsFlags
	cli.Backends
}

// runControl keeps the heap from counting as small, as it would then be collected several
// times in each bulk commit. The pages that do so are never touched.
func runControl(ctx context.Context, cfg controlplane.Config) error {
	defer runtime.KeepAlive(make([]byte, 32<<20))
	return controlplane.Run(ctx, cfg)
}

// config returns the settings, with an embedded NATS server if they call for
// one. The caller must call stop.
func (f controlFlags) config(proxies cli.Proxies, log *slog.Logger) (cfg controlplane.Config, stop func(), err error) {
	cfg = controlplane.Config{
		AdminListen:      f.AdminListen,
		AdminKey:         f.AdminKey,
		Domain:           f.Domain,
		MySQL:            f.MySQL,
		Redis:            f.Redis,
		NATS:             f.NATS,
		AdminURL:         f.AdminURL,
		Region:           f.Region,
		ExpiredRetention: f.ExpiredRetention,
		AllowSchemes:     f.AllowScheme,
		ChangeRetention:  f.ChangeRetention,
		MinuteRetention:  f.MinuteRetention,
		HourRetention:    f.HourRetention,
		ClickRetention:   f.ClickRetention,
		ClickStreamBytes: f.ClickStreamMB << 20,
		ClickHouse:       f.ClickHouse,
		TrustedProxies:   proxies.TrustedProxy,
		ClientHeader:     proxies.ClientHeader,
		AllowNetworks:    f.AllowNetwork,
		WebRiskKey:       f.WebRiskKey,
		WebRiskURL:       f.WebRiskURL,
		ScannerURL:       f.ScannerURL,
		ScannerSecret:    f.ScannerSecret,
		OIDCIssuer:       f.OIDCIssuer,
		OIDCClientID:     f.OIDCClientID,
		OIDCClientSecret: f.OIDCClientSecret,
		RescanEvery:      f.RescanEvery,
		CheckEvery:       f.CheckEvery,
		Log:              log,
		AdminTLSDir:      f.AdminTLSDir,
		MetricsToken:     f.MetricsToken,
		ClickReplicas:    f.ClickReplicas,
		MySQLReplica:     f.MySQLReplica,
		MySQLConnections: f.MySQLConnections,
		RedisMode:        f.RedisMode,
		NATSCredentials:  f.NATSCreds,
	}
	if cfg.BackendTLS, err = f.Load(); err != nil {
		return cfg, nil, err
	}
	if f.NATS != "" {
		return cfg, func() {}, nil
	}
	if f.NATSListen != "" && f.MySQL == "" {
		return cfg, nil, errors.New("--nats-listen needs --mysql: other edges cannot read a SQLite file")
	}
	if err := datadir.MakePrivate(f.Data); err != nil {
		return cfg, nil, fmt.Errorf("make the data folder: %w", err)
	}
	server, url, err := f.startNATS(filepath.Join(f.Data, "nats"), log)
	if err != nil {
		return cfg, nil, err
	}
	cfg.NATS, cfg.NATSServer = url, server
	return cfg, server.Shutdown, nil
}

type controlCommand struct {
	controlFlags
	cli.Proxies
}

func (c *controlCommand) Run(ctx context.Context, log *slog.Logger) error {
	if c.MySQL == "" || (c.NATS == "" && c.NATSListen == "") {
		return errors.New(
			`a control plane needs --mysql, and --nats or --nats-listen; "edgelink serve" runs without them`,
		)
	}
	cfg, stop, err := c.config(c.Proxies, log)
	if err != nil {
		return err
	}
	defer stop()
	cfg.Ready = func(s controlplane.Started) {
		log.Info("serving the API and the console", "address", s.AdminAddr)
		showSetup(s)
		if s.NewAdminKey != "" {
			showKey(s.NewAdminKey)
		}
	}
	return runControl(ctx, cfg)
}

// showKey writes to standard output, which is not the log.
func showKey(key string) { fmt.Printf("Admin key, shown only this once: %s\n", key) }

func showSetup(s controlplane.Started) {
	if s.SetupURL != "" {
		fmt.Printf("Make your account, within an hour:\n\n  %s\n\n", s.SetupURL)
	}
}
