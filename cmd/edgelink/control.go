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

// controlFlags holds the flags of a control plane, which "edgelink control" and "edgelink serve" share.
type controlFlags struct {
	Data             string        `default:"edgelink-data" placeholder:"DIR" help:"The server's data folder (${default}). A standalone control plane uses it only for the embedded NATS server."`
	AdminListen      string        `default:"127.0.0.1:8081" placeholder:"ADDR" help:"Address for the API and the console (${default})."`
	AdminKey         string        `placeholder:"KEY" help:"The admin's API key, which replaces any earlier one. By default the first start generates a key."`
	AdminURL         string        `name:"admin-url" placeholder:"URL" help:"The URL at which browsers reach the admin port, as https://admin.example.com."`
	AdminTLSDir      string        `name:"admin-tls-dir" placeholder:"DIR" help:"Serve the admin port over HTTPS, with the certificates and keys in this folder."`
	MetricsToken     string        `placeholder:"SECRET" help:"The bearer token for /metrics. Without a token, /metrics needs an admin's API key."`
	OIDCIssuer       string        `name:"oidc-issuer" placeholder:"URL" help:"Let users sign in through this OpenID Connect provider."`
	OIDCClientID     string        `name:"oidc-client-id" placeholder:"ID" help:"The OpenID Connect client id. Register ADMIN_URL/sso/callback as the client's redirect URL."`
	OIDCClientSecret string        `name:"oidc-client-secret" placeholder:"SECRET" help:"The OpenID Connect client secret."`
	Domain           string        `placeholder:"HOST" help:"The default short domain, as sho.rt or http://host:8080."`
	MySQL            string        `name:"mysql" placeholder:"DSN" help:"The MySQL database, as user:password@tcp(host:3306)/edgelink."`
	Redis            string        `placeholder:"URL" help:"The Redis server that edges share as a cache, as redis://host:6379."`
	AllowScheme      []string      `placeholder:"SCHEME" help:"URL schemes that destinations may use besides http and https, as mailto,myapp."`
	Region           int           `help:"A number from 0 to 31 that selects this control plane's range of snowflake worker ids."`
	ExpiredRetention time.Duration `placeholder:"DURATION" help:"Delete links that have been expired for this long, as 2160h. By default they are kept."`
	ChangeRetention  time.Duration `default:"168h" help:"How long the change log is kept."`
	MinuteRetention  time.Duration `default:"24h" help:"How long per-minute statistics are kept."`
	HourRetention    time.Duration `default:"9600h" help:"How long hourly statistics are kept. Daily statistics and totals are kept forever."`
	ClickRetention   time.Duration `default:"72h" help:"How long NATS keeps individual clicks."`
	ClickStreamMB    int64         `name:"click-stream-mb" default:"1024" help:"The size limit of the click stream in NATS, in MiB."`
	ClickReplicas    int           `placeholder:"N" help:"How many servers of a NATS cluster store the click stream. By default a new stream has one, and an existing stream is left as it is."`
	ClickHouse       string        `name:"clickhouse" placeholder:"URL" help:"Copy every click to ClickHouse, as http://user:password@host:8123/database."`
	AllowNetwork     []string      `placeholder:"NETWORK" help:"Private networks that link checks, feeds, webhooks and CDN purges may connect to, as 10.1.0.0/16."`
	WebRiskKey       string        `placeholder:"KEY" help:"Scan links with Google Web Risk, using this API key."`
	WebRiskURL       string        `name:"web-risk-url" placeholder:"URL" help:"Send Web Risk requests to this relay instead of to Google."`
	ScannerURL       string        `name:"scanner-url" placeholder:"URL" help:"Scan links with the service at this URL."`
	ScannerSecret    string        `placeholder:"SECRET" help:"The secret that signs requests to --scanner-url: whsec_ followed by a key in base64."`
	RescanEvery      time.Duration `default:"168h" help:"How often all links are scanned again."`
	CheckEvery       time.Duration `placeholder:"DURATION" help:"How often a few links to each host are checked for broken destinations, as 24h. By default they are not checked."`
	natsFlags
	cli.Backends
}

// runControl runs a control plane with a memory ballast. Without the ballast the heap is so small that the garbage
// collector runs several times in each bulk commit. The ballast's pages are never touched, so they use no RAM.
func runControl(ctx context.Context, cfg controlplane.Config) error {
	defer runtime.KeepAlive(make([]byte, 32<<20))
	return controlplane.Run(ctx, cfg)
}

// config returns the control plane's settings. It starts an embedded NATS server unless --nats is given. The caller
// must call stop.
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
	cfg.BackendTLS, err = f.LoadTLS()
	if err != nil {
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
	cfg.NATS = url
	cfg.NATSServer = server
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
		printSetupURL(s)
		if s.NewAdminKey != "" {
			printAdminKey(s.NewAdminKey)
		}
	}
	return runControl(ctx, cfg)
}

// printAdminKey prints a new admin key to standard output, so that the key stays out of the log.
func printAdminKey(key string) { fmt.Printf("Admin key, shown only this once: %s\n", key) }

func printSetupURL(s controlplane.Started) {
	if s.SetupURL != "" {
		fmt.Printf("Make your account, within an hour:\n\n  %s\n\n", s.SetupURL)
	}
}
