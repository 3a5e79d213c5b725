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
	// natsRestartEvery limits restarts, so that a permanent fault does not disconnect the clients constantly.
	natsRestartEvery = 30 * time.Second
)

// embeddedNATS is an in-process NATS server that recovers from a full disk. After one failed write, JetStream refuses
// all writes until it is restarted, so a supervisor replaces the server once the disk has room. Clients then reconnect.
type embeddedNATS struct {
	options    *server.Options
	log        *slog.Logger
	current    atomic.Pointer[server.Server]
	stop       context.CancelFunc
	supervisor sync.WaitGroup
}

func startEmbeddedNATS(options *server.Options, log *slog.Logger) (*embeddedNATS, error) {
	n := &embeddedNATS{options: options, log: log}
	if err := n.start(); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	n.stop = stop
	n.supervisor.Go(func() { n.supervise(ctx) })
	return n, nil
}

// InProcessConn connects to the server that is running now.
func (n *embeddedNATS) InProcessConn() (net.Conn, error) { return n.current.Load().InProcessConn() }

// Shutdown stops the supervisor and the server.
func (n *embeddedNATS) Shutdown() {
	n.stop()
	n.supervisor.Wait()
	n.current.Load().Shutdown()
}

// start starts a server, without JetStream if the disk is too full. Only clicks need JetStream, and they wait in the
// edges' spools.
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

// supervise restarts the server when JetStream keeps failing its health check and the disk has room.
func (n *embeddedNATS) supervise(ctx context.Context) {
	// The health check also fails while a stream is being created, so one failed check is not enough.
	failures := 0
	for loop.Sleep(ctx, natsCheckEvery) {
		s := n.current.Load()
		if s.JetStreamEnabled() && s.Healthz(nil).Error == "" {
			failures = 0
			continue
		}
		failures++
		if failures < 3 || datadir.TooFullToStart(n.options.StoreDir) {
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
