package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/certs"
	"github.com/edgelink/edgelink/internal/httpserver"
)

// redisTimeout is generous, because each request sets a shorter deadline of its own.
const redisTimeout = 2 * time.Second

// listen opens the admin port.
func (p *plane) listen(ctx context.Context) (net.Listener, error) {
	ln, err := new(net.ListenConfig).Listen(ctx, "tcp", p.cfg.AdminListen)
	if err != nil {
		return nil, fmt.Errorf("open the admin port: %w", err)
	}
	addr := httpserver.DialAddress(ln.Addr().String())
	p.url = cmp.Or(p.cfg.AdminURL, "http://"+addr)
	if p.cfg.AdminTLSDir == "" {
		return ln, nil
	}
	folder, err := certs.Open(p.cfg.AdminTLSDir)
	if err != nil {
		_ = ln.Close() // No connection has been accepted yet.
		return nil, err
	}
	p.url = cmp.Or(p.cfg.AdminURL, "https://"+addr)
	p.addWorkers(func(ctx context.Context) { folder.Watch(ctx, p.cfg.Log, nil) })
	return folder.Listener(ln), nil
}

// connect opens the connections to the backends. It waits only for the database, because Redis and NATS connect in
// the background. The caller must call disconnect even after an error.
func (p *plane) connect(ctx context.Context) (err error) {
	cfg := p.cfg
	redisConfig := backend.RedisConfig{URL: cfg.Redis, Mode: cfg.RedisMode, TLS: cfg.BackendTLS}
	p.redis, err = redisConfig.Open(redisTimeout)
	if err != nil {
		return err
	}
	p.db, err = db.Connect(ctx, cfg.databaseConfig(), cfg.MySQLConnections, cfg.Log)
	if err != nil {
		return err
	}
	if cfg.MySQLReplica != "" {
		replicaConfig := backend.DatabaseConfig{MySQL: cfg.MySQLReplica, TLS: cfg.BackendTLS}
		if err := p.db.OpenReplica(replicaConfig, cfg.MySQLConnections, cfg.Log); err != nil {
			return err
		}
		p.addWorkers(func(ctx context.Context) { p.db.Replica.Watch(ctx, cfg.Log) })
	}
	natsConfig := backend.NATSConfig{
		URL:         cfg.NATS,
		InProcess:   cfg.NATSServer,
		Credentials: cfg.NATSCredentials,
		TLS:         cfg.BackendTLS,
	}
	p.nats, err = natsConfig.Connect("edgelink control", "_INBOX", cfg.Log)
	return err
}

func (p *plane) disconnect() {
	p.nats.Close()
	if p.redis != nil {
		_ = p.redis.Close() // Nothing is left to write.
	}
	if p.db != nil && p.db.Replica != nil {
		_ = p.db.Replica.Close()
	}
	if p.db != nil {
		_ = p.db.Close()
	}
}
