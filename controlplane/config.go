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
	// AdminKey replaces the admin's API key. Without it, the first start makes
	// a key and passes it to Ready.
	AdminKey string
	// AdminTLSDir, if set, is a folder of certificates and keys, with which that port speaks HTTPS.
	AdminTLSDir string
	// MetricsToken is the bearer token for /metrics, which otherwise needs an admin's key.
	MetricsToken string
	// MoreMetrics, if set, is served there too.
	MoreMetrics prometheus.Collector
	// Maintenance, if any of it is set, is done in place of serving.
	Maintenance Maintenance
	// AdminURL is where browsers reach the admin port. Without it, the port's own address
	// stands in, though edges keep any that has been set before.
	AdminURL string
	// OIDCIssuer is the URL of an OpenID Connect provider at which users can sign in.
	OIDCIssuer, OIDCClientID, OIDCClientSecret string

	// MySQL is the DSN of the database.
	MySQL string
	// MySQLReplica is the DSN of a replica to read statistics from, and may be empty.
	MySQLReplica string
	// MySQLConnections is the most connections to each of the two. The default is 20.
	MySQLConnections int
	// SQLite is the path of the database if MySQL is empty. The program must
	// import modernc.org/sqlite.
	SQLite string
	// Redis is the URL of the edges' shared cache, and may be empty.
	Redis string
	// RedisMode is "single", which is the default, "sentinel" or "cluster".
	RedisMode string
	// NATS is the URL of the NATS server, which must have JetStream, or several with commas between them.
	NATS string
	// NATSCredentials is the path of a .creds file, and may be empty.
	NATSCredentials string
	// BackendTLS has the certificates for those of the three that are reached over TLS.
	// Without it, the system's are trusted.
	BackendTLS *tls.Config
	// NATSServer is a server in this process, to use in place of NATS.
	NATSServer nats.InProcessConnProvider

	// Domain is the default short domain, such as "sho.rt".
	Domain string
	// ProvisionalDomain stands in until Domain has been set once. The default
	// is localhost:8080.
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
	// ClickRetention and ClickStreamBytes bound the stream of single clicks. The
	// defaults are 72 hours and 1 GiB.
	ClickRetention   time.Duration
	ClickStreamBytes int64
	// ClickReplicas is how many NATS servers hold it. The default is to leave that as it is.
	ClickReplicas int
	// ClickHouse is the URL of a server that gets every click, and may be empty.
	ClickHouse string

	// TrustedProxies is the addresses and networks that are believed about their clients'
	// addresses, which they put in ClientHeader. Its default is X-Forwarded-For.
	TrustedProxies []string
	ClientHeader   string
	// AllowNetworks is the private networks that checks, feeds, webhooks and purges may reach.
	AllowNetworks []string
	// WebRiskKey has links scanned by Google Web Risk. WebRiskURL stands in for Google's address.
	WebRiskKey, WebRiskURL string
	// ScannerURL is that of a further scanner, and ScannerSecret signs the requests to it.
	ScannerURL, ScannerSecret string
	// RescanEvery is how often the scanners see all links again. The default is 7 days.
	RescanEvery time.Duration
	// CheckEvery is how often some links to each host are checked. The default is never.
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
	// SetupURL is set while there is no user. For an hour, it makes the first.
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
	if s.proxies, err = visitor.ParseProxies(c.TrustedProxies); err != nil {
		return resolvedConfig{}, err
	}
	if s.networks, err = visitor.ParseNetworks(c.AllowNetworks); err != nil {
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
	c.AdminListen = cmp.Or(c.AdminListen, "127.0.0.1:8081")
	c.AdminKey = strings.TrimSpace(c.AdminKey)
	c.ChangeRetention = cmp.Or(c.ChangeRetention, 7*24*time.Hour)
	c.Log = cmp.Or(c.Log, slog.Default())
	if c.Ready == nil {
		c.Ready = func(Started) {}
	}
	c.MinuteRetention, c.HourRetention = cmp.Or(
		c.MinuteRetention,
		24*time.Hour,
	), cmp.Or(
		c.HourRetention,
		400*24*time.Hour,
	)
	c.ClickRetention, c.ClickStreamBytes = cmp.Or(c.ClickRetention, 72*time.Hour), cmp.Or(c.ClickStreamBytes, 1<<30)
	c.AdminURL = strings.TrimRight(strings.TrimSpace(c.AdminURL), "/")
	c.ClientHeader, c.WebRiskURL = cmp.Or(
		c.ClientHeader,
		"X-Forwarded-For",
	), cmp.Or(
		c.WebRiskURL,
		"https://webrisk.googleapis.com",
	)
	c.MySQLConnections = cmp.Or(c.MySQLConnections, 20)
	c.RescanEvery = cmp.Or(c.RescanEvery, 7*24*time.Hour)
}

func (c *Config) check() error {
	switch _, err := link.ParseDomain(c.AdminURL); {
	case c.AdminURL != "" && (err != nil || !strings.Contains(c.AdminURL, "://")):
		return errors.New("the admin URL is a scheme and a host, as in https://admin.example.com")
	case (c.OIDCIssuer == "") != (c.OIDCClientID == ""):
		return errors.New("single sign-on needs both an issuer and a client id")
	case c.OIDCIssuer != "" && !strings.HasPrefix(c.OIDCIssuer, "https://") && !strings.HasPrefix(c.OIDCIssuer, "http://"):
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
