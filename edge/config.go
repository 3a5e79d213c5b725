package edge

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/edgelink/edgelink/edge/internal/joined"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/edge/internal/store"
)

// Config is the settings of an edge.
type Config struct {
	// Data is the edge's own folder, which holds its identity, its link store, its
	// access log and nginx's files.
	Data string
	// Name identifies the edge in receipts. The default is the host's name and the
	// start of the edge's id.
	Name string
	// Listen is the address for visitors. The default is 127.0.0.1:8080.
	Listen string
	// TLSListen is the address for visitors over HTTPS, and may be empty. TLSDir is the
	// folder with its certificates and keys.
	TLSListen, TLSDir string
	// AdminListen is the address of the status page and the metrics, and may be empty.
	AdminListen string
	// MetricsToken is the bearer token for the status page and the metrics. Without it, both are closed.
	MetricsToken string
	// Metrics, if set, also receives the edge's metrics, for a process that serves them itself.
	Metrics prometheus.Registerer
	// Drain is how long the edge goes on serving after it is told to stop, while
	// /-/ready fails.
	Drain time.Duration
	// Ephemeral makes a stopping edge wait until its clicks are counted, delete its saved links and leave
	// the registry.
	Ephemeral bool

	// Join is the address of a control plane, or several with commas between them. The edge then needs only HTTPS to
	// that address, and MySQL, Redis and NATS must be empty.
	Join string
	// JoinToken admits a new edge. An edge that has joined before does not need it.
	JoinToken string

	// MySQL is the DSN of the database. A read-only account will do.
	MySQL string
	// MySQLReplica is the DSN of a replica that serves the look-ups, and may be empty.
	MySQLReplica string
	// MySQLConnections is the most connections to the primary, and again to the replica. The default is 20.
	MySQLConnections int
	// SQLite is the path of the database if MySQL is empty. The program must
	// import modernc.org/sqlite.
	SQLite string
	// Redis is the URL of the edges' shared cache, and may be empty.
	Redis string
	// RedisMode is "single", which is the default, "sentinel" or "cluster".
	RedisMode string
	// NATS is the URL of the NATS server, or several with commas between them.
	NATS string
	// NATSCredentials is the path of a .creds file, and may be empty.
	NATSCredentials string
	// BackendTLS has the certificates for reaching MySQL, Redis and NATS over TLS, or Join.
	// Without it, the system's certificate authorities are trusted.
	BackendTLS *tls.Config
	// NATSServer is a server in this process, to use in place of NATS.
	NATSServer nats.InProcessConnProvider

	// Nginx puts nginx in front. Without it the agent answers visitors itself.
	Nginx bool
	// NginxBinary is the path of nginx, if it is not installed in a usual location.
	NginxBinary string
	// NginxWorkers is the number of worker processes. The default is one for each core.
	NginxWorkers int
	// NginxUser is the account of nginx's workers if the edge runs as root. The default is nobody.
	NginxUser string

	// MaxStale is how long the edge serves without its origin. The default is
	// 24 hours.
	MaxStale time.Duration
	// HotLinks is the size of the hot set. The default is 10,000.
	HotLinks int
	// StoreBytes bounds the link store. The default is 1 GiB. A negative number keeps only the hot set on the disk.
	StoreBytes int64
	// MemoryBytes bounds the agent's cache of links. The default is 16 MiB.
	MemoryBytes int64
	// SpoolBytes bounds the access log. The default is 1 GiB.
	SpoolBytes int64
	// MaxMisses is how many unknown codes an address may request in a minute before it is throttled, if
	// most of its requests are for unknown codes. The default is 300. A negative number means no limit.
	MaxMisses int

	// TrustedProxies is the addresses and networks whose headers are trusted.
	TrustedProxies []string
	// ClientHeader is the header with the visitor's address. The default is X-Forwarded-For.
	ClientHeader string
	// CountryHeader, RegionHeader and CityHeader are the headers with the visitor's location, and
	// may be empty.
	CountryHeader, RegionHeader, CityHeader string
	// GeoIP is the path of a geolocation database in mmdb format, and may be empty.
	GeoIP string

	// DebugHeaders names the tier that answered in X-Edgelink-Tier.
	DebugHeaders bool

	// Log defaults to [slog.Default].
	Log *slog.Logger
	// Ready, if set, is called once, when the edge first serves links.
	Ready func(Started)
}

// Started describes an edge that is up.
type Started struct {
	// Addr is the address that visitors reach.
	Addr string
}

// setDefaults fills in the settings that are left empty.
func (c *Config) setDefaults() {
	c.Listen = cmp.Or(c.Listen, "127.0.0.1:8080")
	c.MaxStale = cmp.Or(c.MaxStale, 24*time.Hour)
	c.HotLinks = cmp.Or(c.HotLinks, 10_000)
	c.StoreBytes = cmp.Or(c.StoreBytes, 1<<30)
	c.MemoryBytes = cmp.Or(c.MemoryBytes, 16<<20)
	c.SpoolBytes = cmp.Or(c.SpoolBytes, 1<<30)
	c.MySQLConnections = cmp.Or(c.MySQLConnections, 20)
	c.MaxMisses = cmp.Or(c.MaxMisses, 300)
	c.ClientHeader = cmp.Or(c.ClientHeader, "X-Forwarded-For")
	c.Log = cmp.Or(c.Log, slog.Default())
}

func (c *Config) validate() error {
	switch {
	case c.Data == "":
		return errors.New("an edge needs a data folder")
	case len(c.Name) > 255 || !utf8.ValidString(c.Name) || strings.ContainsFunc(c.Name, unicode.IsControl):
		return errors.New("an edge's name is one line of at most 255 bytes")
	case c.MaxStale < time.Second:
		return errors.New("the time that an edge may be stale must be at least a second")
	case c.HotLinks < 0 || c.HotLinks > 1_000_000:
		return errors.New("the hot set holds between 1 and 1,000,000 links")
	case c.StoreBytes > store.MaxBytes:
		return fmt.Errorf("the link store holds at most %d MiB", store.MaxBytes>>20)
	case c.MemoryBytes < 0 || c.SpoolBytes < 0 || c.Drain < 0 || c.NginxWorkers < 0:
		return errors.New("sizes and counts cannot be negative")
	case c.MySQLConnections < 4:
		return errors.New("an edge needs at least 4 connections to the database")
	case (c.TLSListen == "") != (c.TLSDir == ""):
		return errors.New("HTTPS needs both an address and a folder of certificates")
	case c.CountryHeader+c.RegionHeader+c.CityHeader != "" && len(c.TrustedProxies) == 0:
		return errors.New("headers with a visitor's place are believed only from trusted proxies, and none is set")
	}
	if err := c.validateOrigin(); err != nil {
		return err
	}
	for _, name := range c.headers() {
		if !headerName.MatchString(name) {
			return fmt.Errorf("%.60q is not the name of a header; write it like CF-IPCountry", name)
		}
	}
	return nil
}

// validateOrigin checks that the edge has one way to reach its origin.
func (c *Config) validateOrigin() error {
	switch {
	case c.Join == "" && c.JoinToken != "":
		return errors.New("a join token needs the address of a control plane to join")
	case c.Join == "":
		return nil
	case c.MySQL+c.MySQLReplica+c.SQLite+c.Redis+c.NATS+c.NATSCredentials != "" || c.NATSServer != nil:
		return errors.New("an edge that joins a control plane uses no MySQL, Redis or NATS of its own; leave those out")
	}
	_, err := joined.ParseAddresses(c.Join)
	return err
}

// headerName is strict, because the names are written into nginx's configuration.
var headerName = regexp.MustCompile(`^[A-Za-z0-9-]*$`)

func (c *Config) headers() spool.Headers {
	return spool.Headers{
		spool.ClientHeader:  c.ClientHeader,
		spool.CountryHeader: c.CountryHeader,
		spool.RegionHeader:  c.RegionHeader,
		spool.CityHeader:    c.CityHeader,
	}
}
