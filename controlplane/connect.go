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

// redisTimeout is generous, as requests set their own.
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
		_ = ln.Close() // nobody has been answered
		return nil, err
	}
	p.url, p.workers = cmp.Or(
		p.cfg.AdminURL,
		"https://"+addr,
	), append(
		p.workers,
		func(ctx context.Context) { folder.Watch(ctx, p.cfg.Log, nil) },
	)
	return folder.Listener(ln), nil
}

// connect waits for the database alone. It may leave some connections open after an error.
func (p *plane) connect(ctx context.Context) (err error) {
	cfg := p.cfg
	if p.redis, err = (backend.RedisConfig{URL: cfg.Redis, Mode: cfg.RedisMode, TLS: cfg.BackendTLS}).Open(
		redisTimeout,
	); err != nil {
		return err
	}
	if p.db, err = db.Connect(ctx, cfg.databaseConfig(), cfg.MySQLConnections, cfg.Log); err != nil {
		return err
	}
	if cfg.MySQLReplica != "" {
		if err := p.db.OpenReplica(
			backend.DatabaseConfig{MySQL: cfg.MySQLReplica, TLS: cfg.BackendTLS},
			cfg.MySQLConnections,
			cfg.Log,
		); err != nil {
			return err
		}
		p.workers = append(p.workers, func(ctx context.Context) { p.db.Replica.Watch(ctx, cfg.Log) })
	}
	p.nats, err = backend.NATSConfig{
		URL:         cfg.NATS,
		InProcess:   cfg.NATSServer,
		Credentials: cfg.NATSCredentials,
		TLS:         cfg.BackendTLS,
	}.
		Connect(
			"edgelink control",
			"_INBOX",
			cfg.Log,
		)
	return err
}

func (p *plane) disconnect() {
	p.nats.Close()
	if p.redis != nil {
		_ = p.redis.Close() // nothing is left to write
	}
	if p.db != nil && p.db.Replica != nil {
		_ = p.db.Replica.Close()
	}
	if p.db != nil {
		_ = p.db.Close()
	}
}
