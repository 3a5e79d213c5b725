// Command edgelink-edge runs one edge: the agent and, with --nginx, the nginx in front of it.
package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/edgelink/edgelink/cmd/internal/cli"
	"github.com/edgelink/edgelink/edge"
)

type command struct {
	Data         string        `default:"edgelink-edge-data" placeholder:"DIR" help:"The edge's data folder (${default})."`
	Join         string        `placeholder:"URL" help:"The control plane to join over HTTPS, in place of --mysql, --redis and --nats. Separate several with commas."`
	JoinToken    string        `placeholder:"SECRET" help:"The token from 'edgelink edges token', which a new edge needs for --join."`
	MySQL        string        `name:"mysql" placeholder:"DSN" help:"The MySQL database, as user:password@tcp(host:3306)/edgelink. A read-only account is enough."`
	Redis        string        `placeholder:"URL" help:"The Redis server that edges share as a cache, as redis://host:6379."`
	NATS         string        `name:"nats" placeholder:"URL" help:"The NATS server, as nats://user:password@host:4222. Separate several servers with commas."`
	AdminListen  string        `placeholder:"ADDR" help:"Address for /metrics, /status, /healthz and /readyz. By default they are not served."`
	MetricsToken string        `placeholder:"SECRET" help:"The bearer token for /metrics and /status. Without a token, both refuse every request."`
	Ephemeral    bool          `help:"At shutdown, wait until all clicks are counted, delete the saved links, and unregister the edge."`
	Drain        time.Duration `default:"5s" help:"How long to keep serving at shutdown while /-/ready fails, so that load balancers can react."`
	cli.Backends
	cli.Edge
	cli.Common
}

func main() {
	if os.Getenv("GOGC") == "" { // The agent allocates little, so frequent collection keeps it small cheaply.
		debug.SetGCPercent(60)
	}
	var c command
	cli.Main(cli.Parser("edgelink-edge", "Answer the visitors of short links.", &c), &c.Common)
}

func (c *command) Run(ctx context.Context, log *slog.Logger) error {
	if c.Join == "" && (c.MySQL == "" || c.NATS == "") {
		return errors.New("an edge needs either --join, or both --mysql and --nats")
	}
	backendTLS, err := c.LoadTLS()
	if err != nil {
		return err
	}
	cfg := c.Config(log)
	cfg.BackendTLS = backendTLS
	cfg.MySQLReplica = c.MySQLReplica
	cfg.MySQLConnections = c.MySQLConnections
	cfg.RedisMode = c.RedisMode
	cfg.NATSCredentials = c.NATSCreds
	cfg.Data = c.Data
	cfg.AdminListen = c.AdminListen
	cfg.Ephemeral = c.Ephemeral
	cfg.Drain = c.Drain
	cfg.Join = c.Join
	cfg.JoinToken = strings.TrimSpace(c.JoinToken)
	cfg.MySQL = c.MySQL
	cfg.Redis = c.Redis
	cfg.NATS = c.NATS
	cfg.MetricsToken = c.MetricsToken
	cfg.Ready = func(s edge.Started) { log.Info("serving visitors", "address", s.Addr) }
	return edge.Run(ctx, cfg)
}
