package edge

import (
	"github.com/edgelink/edgelink/edge/internal/direct"
	"github.com/edgelink/edgelink/edge/internal/follow"
	"github.com/edgelink/edgelink/edge/internal/imagecache"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/ship"
	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/metrics"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/wire"
)

// reservedConns is how many database connections look-ups may not use, so that a flood of look-ups cannot starve
// the follower and the shipper. At most half of a small pool is reserved.
const reservedConns = 5

// backends is an edge's connections. Each can be opened while its server is down.
type backends struct{ metrics.Backends }

// open opens the connections. The caller must call close, also after an error.
func (b *backends) open(cfg Config) (err error) {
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

// origins is the edge's origin, as the interfaces that the edge's packages declare.
type origins struct {
	primary interface {
		resolve.Origin
		follow.Origin
		ship.Origin
		imagecache.Origin
	}
	// replica and cache are nil unless they are configured.
	replica resolve.Origin
	cache   resolve.SharedCache
}

// directOrigins returns origins that read the database and Redis over these connections.
func (b *backends) directOrigins() origins {
	o := origins{primary: direct.New(b.Primary)}
	if b.Replica != nil {
		o.replica = direct.New(b.Replica)
	}
	if b.Redis != nil {
		o.cache = origin.NewLinkCache(b.Redis)
	}
	return o
}

func (b *backends) close() {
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
