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
	Drain time.Duration `placeholder:"DURATION" help:"How long to keep serving visitors at shutdown while /-/ready fails. By default the server stops at once."`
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
	agent.NATS = control.NATS
	agent.NATSServer = control.NATSServer
	agent.NATSCredentials = control.NATSCredentials
	agent.MySQLReplica = control.MySQLReplica
	agent.MySQLConnections = control.MySQLConnections
	agent.RedisMode = control.RedisMode
	agent.BackendTLS = control.BackendTLS
	agent.Drain = c.Drain
	edgeMetrics := prometheus.NewRegistry()
	agent.Metrics = edgeMetrics
	control.MoreMetrics = edgeMetrics
	return runControlAndEdge(ctx, control, agent, c.Data)
}

// runControlAndEdge runs a control plane and an edge until either stops. A new edge waits for the control plane to
// create the schema. An edge that has run before starts at once, because it can serve its saved links.
func runControlAndEdge(ctx context.Context, control controlplane.Config, agent edge.Config, dir string) error {
	group, ctx := errgroup.WithContext(ctx)
	var (
		controlInfo controlplane.Started
		edgeInfo    edge.Started
	)
	controlUp := make(chan struct{})
	edgeUp := make(chan struct{})
	control.Ready = func(s controlplane.Started) {
		controlInfo = s
		close(controlUp)
	}
	agent.Ready = func(s edge.Started) {
		edgeInfo = s
		close(edgeUp)
	}
	await := func(up <-chan struct{}) bool {
		select {
		case <-up:
			return true
		case <-ctx.Done():
			return false
		}
	}

	group.Go(func() error { return runControlWithRetry(ctx, control, dir) })
	_, statErr := os.Stat(agent.Data)
	edgeRanBefore := statErr == nil
	if edgeRanBefore || await(controlUp) {
		group.Go(func() error { return edge.Run(ctx, agent) })
	}
	if await(controlUp) && await(edgeUp) {
		printWelcome(edgeInfo, controlInfo, control.AdminTLSDir != "")
		return group.Wait()
	}
	err := group.Wait()
	if controlInfo.NewAdminKey != "" {
		printAdminKey(controlInfo.NewAdminKey)
	}
	return err
}

// runControlWithRetry runs a control plane, and retries a start that fails on a full disk. Returning that error would
// also stop the edge, which can still serve.
func runControlWithRetry(ctx context.Context, cfg controlplane.Config, dir string) error {
	started := false
	ready := cfg.Ready
	cfg.Ready = func(s controlplane.Started) {
		started = true
		ready(s)
	}
	retries := retrylog.New(cfg.Log, "start the control plane on a full disk")
	for {
		// A failed start frees some disk space, so the disk is checked both before and after the start.
		wasFull := datadir.TooFullToStart(dir)
		err := runControl(ctx, cfg)
		if err == nil || started || !wasFull && !datadir.TooFullToStart(dir) {
			return err
		}
		retries.Record(ctx, err)
		if !loop.Sleep(ctx, 2*time.Second) {
			return nil
		}
	}
}

func printWelcome(edgeInfo edge.Started, controlInfo controlplane.Started, secure bool) {
	scheme := "http://"
	if secure {
		scheme = "https://"
	}
	adminURL := scheme + httpserver.DialAddress(controlInfo.AdminAddr)
	key := controlInfo.NewAdminKey
	note := controlInfo.NewAdminKey + "  (shown only this once)"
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

`, httpserver.DialAddress(edgeInfo.Addr), adminURL, note, key, controlInfo.ConsoleURL)
	printSetupURL(controlInfo)
}
