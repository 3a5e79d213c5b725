// Command edgelink-edge runs one edge: the agent and, if asked, its nginx.
package main

import (
	"context"
	"log/slog"
	"os"
	"runtime/debug"
	"time"

	"github.com/edgelink/edgelink/cmd/internal/cli"
	"github.com/edgelink/edgelink/edge"
)

type command struct {
	Data         string        `default:"edgelink-edge-data" placeholder:"DIR" help:"This edge's own folder (${default})."`
	MySQL        string        `name:"mysql" required:"" placeholder:"DSN" help:"The database, as user:password@tcp(host:3306)/edgelink. A read-only account will do."`
	Redis        string        `placeholder:"URL" help:"The edges' shared cache, as redis://host:6379."`
	NATS         string        `name:"nats" required:"" placeholder:"URL" help:"The NATS server, as nats://user:password@host:4222, or several with commas between them."`
	AdminListen  string        `placeholder:"ADDR" help:"Address for /metrics, /status, /healthz and /readyz (none)."`
	MetricsToken string        `placeholder:"SECRET" help:"The bearer token for /metrics and /status. Without it, nobody gets them."`
	Ephemeral    bool          `help:"On stopping, see the clicks counted, wipe the saved links and leave the register of edges."`
	Drain        time.Duration `default:"5s" help:"On stopping, go on serving for so long while /-/ready fails."`
	cli.Backends
	cli.Edge
	cli.Common
}

func main() {
	if os.Getenv("GOGC") == "" { // an agent makes little garbage, and should stay small
		debug.SetGCPercent(60)
	}
	var c command
	cli.Main(cli.Parser("edgelink-edge", "Answer the visitors of short links.", &c), &c.Common)
}

func (c *command) Run(ctx context.Context, log *slog.Logger) (err error) {
	cfg := c.Config(log)
	if cfg.BackendTLS, err = c.Load(); err != nil {
		return err
	}
	cfg.MySQLReplica = c.MySQLReplica
	cfg.MySQLConnections = c.MySQLConnections
	cfg.RedisMode = c.RedisMode
	cfg.NATSCredentials = c.NATSCreds
	cfg.Data = c.Data
	cfg.AdminListen = c.AdminListen
	cfg.Ephemeral = c.Ephemeral
	cfg.Drain = c.Drain
	cfg.MySQL = c.MySQL
	cfg.Redis = c.Redis
	cfg.NATS = c.NATS
	cfg.MetricsToken = c.MetricsToken
	cfg.Ready = func(s edge.Started) { log.Info("serving visitors", "address", s.Addr) }
	return edge.Run(ctx, cfg)
}
