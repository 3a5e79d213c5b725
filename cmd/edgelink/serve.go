package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"

	"github.com/edgelink/edgelink/cmd/internal/cli"
	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/edge"
)

type serveCommand struct {
	controlFlags
	cli.Edge
}

func (c *serveCommand) Run(ctx context.Context, log *slog.Logger) error {
	if err := os.MkdirAll(c.Data, 0o700); err != nil {
		return fmt.Errorf("make the data folder: %w", err)
	}
	if _, port, err := net.SplitHostPort(c.Listen); err != nil || port == "0" {
		return fmt.Errorf("--listen needs a host and a port, as in 127.0.0.1:8080, and not %q", c.Listen)
	}
	control, stop, err := c.config(log)
	if err != nil {
		return err
	}
	defer stop()
	control.SQLite = filepath.Join(c.Data, "edgelink.db")
	control.ProvisionalDomain = reachable(c.Listen)

	agent := c.Config(log)
	agent.Data = filepath.Join(c.Data, "edge")
	agent.MySQL, agent.SQLite, agent.Redis = control.MySQL, control.SQLite, control.Redis
	agent.NATS, agent.NATSServer = control.NATS, control.NATSServer
	return runBoth(ctx, control, agent)
}

// runBoth starts the edge once the database is set up. Whichever of the two ends
// first takes the other with it.
func runBoth(ctx context.Context, control controlplane.Config, agent edge.Config) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	started, ended := make(chan controlplane.Started, 1), make(chan error, 1)
	control.Ready = func(s controlplane.Started) { started <- s }
	go func() {
		defer cancel()
		ended <- controlplane.Run(ctx, control)
	}()

	var api controlplane.Started
	select {
	case api = <-started:
	case err := <-ended:
		return err
	}
	welcomed := false
	agent.Ready = func(s edge.Started) {
		welcome(s, api)
		welcomed = true
	}
	err := edge.Run(ctx, agent)
	if !welcomed && api.NewAdminKey != "" {
		showKey(api.NewAdminKey)
	}
	cancel()
	return errors.Join(err, <-ended)
}

func welcome(visitors edge.Started, api controlplane.Started) {
	key, note := api.NewAdminKey, api.NewAdminKey+"  (shown only this once)"
	if key == "" {
		key, note = "$EDGELINK_ADMIN_KEY", "as set in EDGELINK_ADMIN_KEY, or as shown at the first start"
	}
	fmt.Printf(`Edgelink is running.

  Short links  http://%[1]s
  API          http://%[2]s/api/v1
  Admin key    %[3]s

Shorten a link:

  curl http://%[2]s/api/v1/links -H "Authorization: Bearer %[4]s" -d '{"url": "https://example.com/hello"}'

`, reachable(visitors.Addr), reachable(api.AdminAddr), note, key)
}

// reachable turns an address to listen on into one to connect to.
func reachable(listen string) string {
	host, port, _ := net.SplitHostPort(listen)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	return net.JoinHostPort(host, port)
}
