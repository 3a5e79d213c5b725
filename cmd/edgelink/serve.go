package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/cmd/internal/cli"
	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/edge"
	"github.com/edgelink/edgelink/internal/datadir"
	"github.com/edgelink/edgelink/internal/httpserver"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/retrylog"
)

type serveCommand struct {
	controlFlags
	cli.Edge
	Drain time.Duration `placeholder:"DURATION" help:"On stopping, go on serving visitors for so long while /-/ready fails (not at all)."`
}

func (c *serveCommand) Run(ctx context.Context, log *slog.Logger) error {
	lock, err := lockData(c.Data)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := datadir.MakePrivate(c.Data); err != nil {
		return fmt.Errorf("make the data folder private: %w", err)
	}
	reserve := datadir.OpenReserve(c.Data)
	defer reserve.Close()
	if _, port, err := net.SplitHostPort(c.Listen); err != nil || port == "0" {
		return fmt.Errorf("--listen needs a host and a port, as in 127.0.0.1:8080, and not %q", c.Listen)
	}
	control, stop, err := c.config(c.Proxies, log)
	if err != nil {
		return err
	}
	defer stop()
	control.SQLite = filepath.Join(c.Data, sqliteFile)
	control.ProvisionalDomain = httpserver.DialAddress(c.Listen)

	agent := c.Config(log)
	agent.Data = filepath.Join(c.Data, "edge")
	agent.MySQL = control.MySQL
	agent.SQLite = control.SQLite
	agent.Redis = control.Redis
	agent.NATS, agent.NATSServer, agent.NATSCredentials = control.NATS, control.NATSServer, control.NATSCredentials
	agent.MySQLReplica = control.MySQLReplica
	agent.MySQLConnections = control.MySQLConnections
	agent.RedisMode = control.RedisMode
	agent.BackendTLS = control.BackendTLS
	agent.Drain = c.Drain
	ofEdge := prometheus.NewRegistry()
	agent.Metrics = ofEdge
	control.MoreMetrics = ofEdge
	return runBoth(ctx, control, agent, c.Data)
}

// runBoth runs the two until either ends. A new edge waits for the control plane
// to set up the database. One that has run before has links to serve without it.
func runBoth(ctx context.Context, control controlplane.Config, agent edge.Config, dir string) error {
	both, ctx := errgroup.WithContext(ctx)
	var (
		api           controlplane.Started
		visitors      edge.Started
		apiUp, edgeUp = make(chan struct{}), make(chan struct{})
	)
	control.Ready = func(s controlplane.Started) { api = s; close(apiUp) }
	agent.Ready = func(s edge.Started) { visitors = s; close(edgeUp) }
	comes := func(up <-chan struct{}) bool {
		select {
		case <-up:
			return true
		case <-ctx.Done():
			return false
		}
	}

	both.Go(func() error { return runControlOnceItFits(ctx, control, dir) })
	if _, err := os.Stat(agent.Data); err == nil || comes(apiUp) {
		both.Go(func() error { return edge.Run(ctx, agent) })
	}
	if comes(apiUp) && comes(edgeUp) {
		welcome(visitors, api, control.AdminTLSDir != "")
		return both.Wait()
	}
	err := both.Wait()
	if api.NewAdminKey != "" {
		showKey(api.NewAdminKey)
	}
	return err
}

// runControlOnceItFits tries again while a start fails on a full disk, so that the edge goes on serving.
func runControlOnceItFits(ctx context.Context, cfg controlplane.Config, dir string) error {
	started := false
	ready := cfg.Ready
	cfg.Ready = func(s controlplane.Started) {
		started = true
		ready(s)
	}
	report := retrylog.New(cfg.Log, "start the control plane on a full disk")
	for {
		// A failed start frees some room itself, so the disk is also looked at before it.
		wasFull := datadir.TooFullToStart(dir)
		err := runControl(ctx, cfg)
		if err == nil || started || !wasFull && !datadir.TooFullToStart(dir) {
			return err
		}
		report.Record(ctx, err)
		if !loop.Sleep(ctx, 2*time.Second) {
			return nil
		}
	}
}

func welcome(visitors edge.Started, api controlplane.Started, secure bool) {
	scheme := "http://"
	if secure {
		scheme = "https://"
	}
	key := api.NewAdminKey
	note := api.NewAdminKey + "  (shown only this once)"
	if key == "" {
		key = "$EDGELINK_ADMIN_KEY"
		note = "as set in EDGELINK_ADMIN_KEY, or as shown at the first start"
	}
	fmt.Printf(`Edgelink is running.

  Short links  http://%[1]s
  Console      %[5]s
  API          %[2]s/api/v1
  Admin key    %[3]s

Shorten a link:

  curl %[2]s/api/v1/links -H "Authorization: Bearer %[4]s" -d '{"url": "https://example.com/hello"}'

`, httpserver.DialAddress(visitors.Addr), scheme+httpserver.DialAddress(api.AdminAddr), note, key, api.ConsoleURL)
	showSetup(api)
}
