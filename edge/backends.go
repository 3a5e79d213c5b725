package edge

import (
	"github.com/edgelink/edgelink/edge/internal/bus"
	"github.com/edgelink/edgelink/edge/internal/direct"
	"github.com/edgelink/edgelink/edge/internal/follow"
	"github.com/edgelink/edgelink/edge/internal/imagecache"
	"github.com/edgelink/edgelink/edge/internal/joined"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/roundtrip"
	"github.com/edgelink/edgelink/edge/internal/ship"
	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/metrics"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/ratelimit"
	"github.com/edgelink/edgelink/internal/wire"
)

// reservedConns is how many database connections look-ups may not use, so that a flood of look-ups cannot starve
// the follower and the shipper. At most half of a small pool is reserved.
const reservedConns = 5

// backends is an edge's connections: either to MySQL, Redis and NATS, or to a gateway. Each can be opened while its
// server is down.
type backends struct {
	metrics.Backends
	gateway *joined.Client

	// The remaining fields are the connections as the interfaces that the edge's packages declare.
	primary interface {
		resolve.Origin
		follow.Origin
		ship.Origin
		imagecache.Origin
	}
	bus bus.Bus
	// These are nil on an edge that has no use for them.
	replica       resolve.Origin
	cache         resolve.SharedCache
	invalidations follow.InvalidationReader
	rateLimits    ratelimit.Shared
	roundTrip     *roundtrip.Estimator
}

// open opens the connections. The caller must call close, also after an error.
func (b *backends) open(cfg Config, dir *dataFolder) error {
	if cfg.Join != "" {
		return b.openGateway(cfg, dir.credential)
	}
	if err := b.connect(cfg); err != nil {
		return err
	}
	primary := direct.New(b.Primary)
	b.primary = primary
	b.invalidations = primary
	b.rateLimits = ratelimit.InRedis(b.Redis)
	if b.Replica != nil {
		b.replica = direct.New(b.Replica)
	}
	if b.Redis != nil {
		b.cache = origin.NewLinkCache(b.Redis)
	}
	var err error
	b.bus, err = bus.NewNATS(b.NATS)
	return err
}

func (b *backends) openGateway(cfg Config, credential string) error {
	addresses, err := joined.ParseAddresses(cfg.Join)
	if err != nil {
		return err
	}
	b.gateway = joined.New(joined.Config{
		Addresses:  addresses,
		Token:      cfg.JoinToken,
		Credential: credential,
		Name:       cfg.Name,
		Ephemeral:  cfg.Ephemeral,
		TLS:        cfg.BackendTLS,
		Log:        cfg.Log,
	})
	b.primary = b.gateway
	b.bus = b.gateway
	b.rateLimits = b.gateway
	b.roundTrip = &b.gateway.RoundTrip
	return nil
}

// connect opens the connections to MySQL, Redis and NATS.
func (b *backends) connect(cfg Config) (err error) {
	primary := backend.DatabaseConfig{MySQL: cfg.MySQL, SQLite: cfg.SQLite, TLS: cfg.BackendTLS}
	b.Primary, err = primary.Open(cfg.MySQLConnections, cfg.Log)
	if err != nil {
		return err
	}
	if cfg.MySQLReplica != "" {
		replica := backend.DatabaseConfig{MySQL: cfg.MySQLReplica, TLS: cfg.BackendTLS}
		b.Replica, err = replica.Open(cfg.MySQLConnections, cfg.Log)
		if err != nil {
			return err
		}
	}
	redis := backend.RedisConfig{URL: cfg.Redis, Mode: cfg.RedisMode, TLS: cfg.BackendTLS}
	b.Redis, err = redis.Open(resolve.RedisTimeout)
	if err != nil {
		return err
	}
	nats := backend.NATSConfig{
		URL:         cfg.NATS,
		InProcess:   cfg.NATSServer,
		Credentials: cfg.NATSCredentials,
		TLS:         cfg.BackendTLS,
	}
	b.NATS, err = nats.Connect("edgelink edge "+cfg.Name, wire.EdgeInbox, cfg.Log)
	return err
}

// maxDBConnections returns the most connections that the edge itself opens to the database.
func (b *backends) maxDBConnections() int {
	if b.Primary == nil {
		return 0
	}
	return b.Primary.Stats().MaxOpenConnections
}

func (b *backends) close() {
	if b.gateway != nil {
		b.gateway.Close()
	}
	b.NATS.Close()
	if b.Redis != nil {
		_ = b.Redis.Close() // Nothing is left to write.
	}
	if b.Replica != nil {
		_ = b.Replica.Close()
	}
	if b.Primary != nil {
		_ = b.Primary.Close()
	}
}
