package controlplane

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/scanners"
	"github.com/edgelink/edgelink/controlplane/internal/links/codes"
	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/visitor"
)

// Config is the settings of a control plane.
type Config struct {
	// AdminListen is the address of the API and the console. The default is 127.0.0.1:8081.
	AdminListen string
	// AdminKey replaces the admin's API key. If it is empty, the first start generates a key and passes it to Ready.
	AdminKey string
	// AdminTLSDir, if set, is a folder of certificates and keys with which the admin port serves HTTPS.
	AdminTLSDir string
	// MetricsToken is the bearer token for /metrics, which otherwise needs an admin's key.
	MetricsToken string
	// MoreMetrics, if set, is served at /metrics together with the control plane's own metrics.
	MoreMetrics prometheus.Collector
	// Maintenance, if any of its fields is set, is a task that Run does instead of serving.
	Maintenance Maintenance
	// AdminURL is where browsers reach the admin port. The default is the port's own address, but edges keep an
	// AdminURL that has been set before.
	AdminURL string
	// OIDCIssuer is the URL of an OpenID Connect provider at which users can sign in.
	OIDCIssuer, OIDCClientID, OIDCClientSecret string

	// MySQL is the DSN of the database.
	MySQL string
	// MySQLReplica is the DSN of a replica to read statistics from, and may be empty.
	MySQLReplica string
	// MySQLConnections is the most connections to the database, and also to the replica. The default is 20.
	MySQLConnections int
	// SQLite is the path of the database if MySQL is empty. The program must
	// import modernc.org/sqlite.
	SQLite string
	// Redis is the URL of the edges' shared cache, and may be empty.
	Redis string
	// RedisMode is "single", which is the default, "sentinel" or "cluster".
	RedisMode string
	// NATS is the URL of the NATS server, or a comma-separated list of URLs. The servers must have JetStream.
	NATS string
	// NATSCredentials is the path of a .creds file, and may be empty.
	NATSCredentials string
	// BackendTLS has the certificates for TLS connections to MySQL, Redis and NATS. If it is nil, the system's root
	// certificates are trusted.
	BackendTLS *tls.Config
	// NATSServer is a server in this process, to use in place of NATS.
	NATSServer nats.InProcessConnProvider

	// Domain is the default short domain, such as "sho.rt".
	Domain string
	// ProvisionalDomain is the default short domain until Domain has been set once. The default is localhost:8080.
	ProvisionalDomain string
	// AllowSchemes lists the schemes that destinations may have besides http
	// and https.
	AllowSchemes []string
	// Region, from 0 to 31, picks the range of worker ids for snowflake codes.
	Region int
	// ExpiredRetention is how long after its expiry a link is deleted. The default
	// is never.
	ExpiredRetention time.Duration
	// ChangeRetention is how long the change log is kept. The default is 7 days.
	ChangeRetention time.Duration

	// MinuteRetention and HourRetention are how long statistics are kept by the
	// minute and by the hour. The defaults are 24 hours and 400 days.
	MinuteRetention, HourRetention time.Duration
	// ClickRetention and ClickStreamBytes bound the JetStream stream of individual clicks. The defaults are 72 hours
	// and 1 GiB.
	ClickRetention   time.Duration
	ClickStreamBytes int64
	// ClickReplicas is how many NATS servers hold the stream of clicks. The default keeps the stream's present number.
	ClickReplicas int
	// ClickHouse is the URL of a server that gets every click, and may be empty.
	ClickHouse string

	// TrustedProxies lists the addresses and networks of the proxies that are trusted to pass on a client's address.
	// They pass it in ClientHeader, whose default is X-Forwarded-For.
	TrustedProxies []string
	ClientHeader   string
	// AllowNetworks lists the private networks that checks, feeds, webhooks and purges may reach.
	AllowNetworks []string
	// WebRiskKey, if set, is the API key with which Google Web Risk scans links. WebRiskURL replaces Google's address.
	WebRiskKey, WebRiskURL string
	// ScannerURL is the URL of an additional scanner, and ScannerSecret signs the requests to that scanner.
	ScannerURL, ScannerSecret string
	// RescanEvery is how often all links are scanned again. The default is 7 days.
	RescanEvery time.Duration
	// CheckEvery is how often a sample of the links to each host is checked for broken destinations. The default is
	// never.
	CheckEvery time.Duration

	// Log defaults to [slog.Default].
	Log *slog.Logger
	// Ready, if set, is called once, when the API answers.
	Ready func(Started)
}

// Started describes a control plane that is up.
type Started struct {
	// AdminAddr is the address that the API is bound to.
	AdminAddr string
	// NewAdminKey is set if this start made the key. It is never shown again.
	NewAdminKey string
	// ConsoleURL is where the console is.
	ConsoleURL string
	// SetupURL is set while the installation has no user. It is a link that creates the first user, and is valid for an
	// hour.
	SetupURL string
}

// A resolvedConfig is a [Config] that has been validated, parsed and given its defaults.
type resolvedConfig struct {
	Config
	domain   link.Domain
	proxies  visitor.Proxies
	networks []netip.Prefix
	scanners []scanners.Scanner
}

func (c Config) resolve() (s resolvedConfig, err error) {
	c.setDefaults()
	if err := c.check(); err != nil {
		return resolvedConfig{}, err
	}
	s.Config = c
	s.AllowSchemes = nil
	for _, given := range c.AllowSchemes {
		scheme := strings.ToLower(strings.Trim(given, " :/"))
		if link.IsUnsafeScheme(scheme) {
			return resolvedConfig{}, fmt.Errorf("the scheme %s can never be allowed", scheme)
		}
		if scheme != "" {
			s.AllowSchemes = append(s.AllowSchemes, scheme)
		}
	}
	s.proxies, err = visitor.ParseProxies(c.TrustedProxies)
	if err != nil {
		return resolvedConfig{}, err
	}
	s.networks, err = visitor.ParseNetworks(c.AllowNetworks)
	if err != nil {
		return resolvedConfig{}, fmt.Errorf("an allowed network: %w", err)
	}
	if c.WebRiskKey != "" {
		s.scanners = append(s.scanners, scanners.WebRisk(c.WebRiskURL, c.WebRiskKey))
	}
	if c.ScannerURL != "" {
		hook, err := scanners.Hook(c.ScannerURL, c.ScannerSecret)
		if err != nil {
			return resolvedConfig{}, err
		}
		s.scanners = append(s.scanners, hook)
	}
	s.domain, err = link.ParseDomain(cmp.Or(c.Domain, c.ProvisionalDomain, "localhost:8080"))
	return s, err
}

func (c *Config) databaseConfig() backend.DatabaseConfig {
	return backend.DatabaseConfig{MySQL: c.MySQL, SQLite: c.SQLite, TLS: c.BackendTLS}
}

func (c *Config) setDefaults() {
	const day = 24 * time.Hour
	c.AdminListen = cmp.Or(c.AdminListen, "127.0.0.1:8081")
	c.AdminKey = strings.TrimSpace(c.AdminKey)
	c.AdminURL = strings.TrimRight(strings.TrimSpace(c.AdminURL), "/")
	c.MySQLConnections = cmp.Or(c.MySQLConnections, 20)
	c.ChangeRetention = cmp.Or(c.ChangeRetention, 7*day)
	c.MinuteRetention = cmp.Or(c.MinuteRetention, day)
	c.HourRetention = cmp.Or(c.HourRetention, 400*day)
	c.ClickRetention = cmp.Or(c.ClickRetention, 3*day)
	c.ClickStreamBytes = cmp.Or(c.ClickStreamBytes, 1<<30)
	c.ClientHeader = cmp.Or(c.ClientHeader, "X-Forwarded-For")
	c.WebRiskURL = cmp.Or(c.WebRiskURL, "https://webrisk.googleapis.com")
	c.RescanEvery = cmp.Or(c.RescanEvery, 7*day)
	c.Log = cmp.Or(c.Log, slog.Default())
	if c.Ready == nil {
		c.Ready = func(Started) {}
	}
}

func (c *Config) check() error {
	_, err := link.ParseDomain(c.AdminURL)
	adminURLValid := err == nil && strings.Contains(c.AdminURL, "://")
	issuerIsURL := strings.HasPrefix(c.OIDCIssuer, "https://") || strings.HasPrefix(c.OIDCIssuer, "http://")
	switch {
	case c.AdminURL != "" && !adminURLValid:
		return errors.New("the admin URL is a scheme and a host, as in https://admin.example.com")
	case (c.OIDCIssuer == "") != (c.OIDCClientID == ""):
		return errors.New("single sign-on needs both an issuer and a client id")
	case c.OIDCIssuer != "" && !issuerIsURL:
		return errors.New("the issuer is a URL, as in https://id.example.com")
	case c.MySQLConnections < 8:
		return errors.New("a control plane needs at least 8 connections to the database")
	case c.MySQLReplica != "" && c.MySQL == "":
		return errors.New("a replica needs a MySQL database that it is a copy of")
	case c.ClickReplicas < 0 || c.ClickReplicas > 5:
		return errors.New("the stream of clicks has 1 to 5 replicas")
	case c.Region < 0 || c.Region >= codes.Regions:
		return fmt.Errorf("the region is a number from 0 to %d", codes.Regions-1)
	case c.ExpiredRetention != 0 && c.ExpiredRetention < time.Second:
		return errors.New("expired links must be kept for at least a second")
	case c.ChangeRetention < time.Second:
		return errors.New("the change log must be kept for at least a second")
	case c.MinuteRetention < 2*time.Hour || c.HourRetention < c.MinuteRetention:
		return errors.New(
			"statistics must be kept by the minute for at least 2 hours, and by the hour no shorter than that",
		)
	case c.RescanEvery < time.Second || c.CheckEvery != 0 && c.CheckEvery < time.Second:
		return errors.New("rescans and checks must be at least a second apart")
	case c.ClickRetention < time.Minute || c.ClickStreamBytes < 8<<20:
		return errors.New("the stream of clicks needs at least a minute and 8 MiB")
	}
	return nil
}
