package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/edgelink/edgelink/internal/datadir"
	"github.com/edgelink/edgelink/internal/loop"
)

const (
	natsCheckEvery = time.Second
	// natsRestartEvery keeps a fault that no restart mends from cutting the connections all the time.
	natsRestartEvery = 30 * time.Second
)

// embeddedNATS is a NATS server in this process that outlasts a full disk. After one failed write, JetStream takes
// no more until it is restarted, so the server is replaced when there is room again. Its clients reconnect.
type embeddedNATS struct {
	options *server.Options
	log     *slog.Logger
	current atomic.Pointer[server.Server]
	stop    context.CancelFunc
	watcher sync.WaitGroup
}

func startEmbeddedNATS(options *server.Options, log *slog.Logger) (*embeddedNATS, error) {
	n := &embeddedNATS{options: options, log: log}
	if err := n.start(); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	n.stop = stop
	n.watcher.Go(func() { n.watch(ctx) })
	return n, nil
}

// InProcessConn connects to the server that is running now.
func (n *embeddedNATS) InProcessConn() (net.Conn, error) { return n.current.Load().InProcessConn() }

// Shutdown stops the server for good.
func (n *embeddedNATS) Shutdown() {
	n.stop()
	n.watcher.Wait()
	n.current.Load().Shutdown()
}

// start does without JetStream if the disk is too full for it. Only clicks need it, and they wait at the edges.
func (n *embeddedNATS) start() error {
	err := datadir.MakePrivate(n.options.StoreDir)
	if err == nil {
		err = n.launch(n.options.Clone())
	}
	if err == nil || !datadir.IsFull(err) && !datadir.TooFullToStart(n.options.StoreDir) {
		return err
	}
	n.log.Warn("starting without JetStream, so no click is counted until the disk has room", "error", err)
	options := n.options.Clone()
	options.JetStream = false
	return n.launch(options)
}

func (n *embeddedNATS) launch(options *server.Options) error {
	s, err := server.NewServer(options)
	if err != nil {
		return fmt.Errorf("set up the embedded NATS server: %w", err)
	}
	logger := &natsLog{Logger: n.log, fatal: make(chan error, 1)}
	s.SetLogger(logger, false, false)
	s.Start()
	for !s.ReadyForConnections(50 * time.Millisecond) {
		select {
		case err := <-logger.fatal:
			s.Shutdown()
			return fmt.Errorf("start the embedded NATS server: %w", err)
		default:
		}
	}
	n.current.Store(s)
	return nil
}

func (n *embeddedNATS) watch(ctx context.Context) {
	// A stream that is just being made also counts as unhealthy, so one failed check is not enough.
	failures := 0
	for loop.Sleep(ctx, natsCheckEvery) {
		s := n.current.Load()
		if s.JetStreamEnabled() && s.Healthz(nil).Error == "" {
			failures = 0
			continue
		}
		if failures++; failures < 3 || datadir.TooFullToStart(n.options.StoreDir) {
			continue
		}
		n.log.Warn("restarting the embedded NATS server, as JetStream has failed")
		s.Shutdown()
		s.WaitForShutdown()
		if err := n.start(); err != nil {
			n.log.Error("the embedded NATS server did not start again", "error", err)
		}
		loop.Sleep(ctx, natsRestartEvery)
	}
}
