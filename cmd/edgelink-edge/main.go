// Command edgelink-edge runs one edge: the agent and, if asked, its nginx.
package main

import (
	"context"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/edgelink/edgelink/cmd/internal/cli"
	"github.com/edgelink/edgelink/edge"
)

type command struct {
	Data        string `default:"edgelink-edge-data" placeholder:"DIR" help:"This edge's own folder (${default})."`
	MySQL       string `name:"mysql" required:"" placeholder:"DSN" help:"The database, as user:password@tcp(host:3306)/edgelink. A read-only account will do."`
	Redis       string `placeholder:"URL" help:"The edges' shared cache, as redis://host:6379."`
	NATS        string `name:"nats" required:"" placeholder:"URL" help:"The NATS server, as nats://user:password@host:4222."`
	AdminListen string `placeholder:"ADDR" help:"Address for /status, /healthz and /readyz (none)."`
	Ephemeral   bool   `help:"On stopping, see the clicks counted, wipe the saved links and leave the register of edges."`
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

func (c *command) Run(ctx context.Context, log *slog.Logger) error {
	cfg := c.Config(log)
	cfg.Data, cfg.AdminListen, cfg.Ephemeral = c.Data, c.AdminListen, c.Ephemeral
	cfg.MySQL, cfg.Redis, cfg.NATS = c.MySQL, c.Redis, c.NATS
	cfg.Ready = func(s edge.Started) { log.Info("serving visitors", "address", s.Addr) }
	return edge.Run(ctx, cfg)
}
