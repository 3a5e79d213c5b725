package edge

import (
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/metrics"
	"github.com/edgelink/edgelink/internal/wire"
)

// ownConns is the database connections that are kept for the follower and the shipper,
// so that a flood of look-ups cannot starve them. They get half of a small budget.
const ownConns = 5

// backends is an edge's connections, none of which needs its server in order to open.
type backends struct{ metrics.Backends }

// open may leave some of them open after an error.
func (b *backends) open(cfg Config) (err error) {
	if b.Primary, err = (backend.DatabaseConfig{MySQL: cfg.MySQL, SQLite: cfg.SQLite, TLS: cfg.BackendTLS}).Open(
		cfg.MySQLConnections,
		cfg.Log,
	); err != nil {
		return err
	}
	if cfg.MySQLReplica != "" {
		if b.Replica, err = (backend.DatabaseConfig{MySQL: cfg.MySQLReplica, TLS: cfg.BackendTLS}).Open(
			cfg.MySQLConnections,
			cfg.Log,
		); err != nil {
			return err
		}
	}
	if b.Redis, err = (backend.RedisConfig{URL: cfg.Redis, Mode: cfg.RedisMode, TLS: cfg.BackendTLS}).Open(
		resolve.RedisTimeout,
	); err != nil {
		return err
	}
	b.NATS, err = backend.NATSConfig{
		URL:         cfg.NATS,
		InProcess:   cfg.NATSServer,
		Credentials: cfg.NATSCredentials,
		TLS:         cfg.BackendTLS,
	}.
		Connect(
			"edgelink edge "+cfg.Name,
			wire.EdgeInbox,
			cfg.Log,
		)
	return err
}

func (b *backends) resolver(cfg Config) *resolve.Resolver {
	settings := resolve.Config{
		DB: b.Primary, Redis: b.Redis, MaxQueries: cfg.MySQLConnections - min(ownConns, cfg.MySQLConnections/2),
		MemoryBytes: cfg.MemoryBytes, MaxStale: cfg.MaxStale, Log: cfg.Log,
	}
	if b.Replica != nil {
		settings.Replica = b.Replica
	}
	return resolve.New(settings)
}

func (b *backends) close() {
	b.NATS.Close()
	if b.Redis != nil {
		_ = b.Redis.Close() // nothing is left to write
	}
	if b.Replica != nil {
		_ = b.Replica.Close()
	}
	if b.Primary != nil {
		_ = b.Primary.Close()
	}
}
