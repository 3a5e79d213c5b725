// Package ship sends the clicks in the spool to JetStream, and sees them counted.
//
// JetStream may lose what it has acknowledged, so only the database can say that
// a range of the log is safe. A file stays until it has, and what was lost on the
// way is sent again; the aggregator takes each byte once.
package ship

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/edgelink/edgelink/edge/internal/geo"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/retrylog"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	sendEvery = 250 * time.Millisecond
	// checkEvery is how often the database is asked, while anything is under way.
	checkEvery = 500 * time.Millisecond
	// callTimeout bounds one message or one query.
	callTimeout = 2 * time.Second
	// stopTimeout fits, with nginx's own, in the 30 s that supervisors allow.
	stopTimeout  = 15 * time.Second
	refreshEvery = 10 * time.Second
)

// errUnsettled is no trouble of shipping: the follower reports its cause.
var errUnsettled = errors.New("the edge has not reached the database since its start")

// Config is the settings of a shipper.
type Config struct {
	// Name is the edge's name.
	Name     string
	Spool    *spool.Spool
	Resolver *resolve.Resolver
	Proxies  visitor.Proxies
	Atlas    *geo.Atlas
	DB       sqlscan.Querier
	NATS     *nats.Conn
	Log      *slog.Logger
}

// A Shipper works on one goroutine.
type Shipper struct {
	cfg    Config
	stream jetstream.JetStream
	packer *packer
	buf    []byte

	// key is the key for visitors in the database of keyEpoch.
	key      []byte
	keyEpoch string
	parcels  map[*spool.File]*parcel
	checked  time.Time
	probes   int64

	backlog, badLines atomic.Int64
}

// New returns a shipper.
func New(cfg Config) (*Shipper, error) {
	stream, err := jetstream.New(cfg.NATS)
	return &Shipper{
		cfg:    cfg,
		stream: stream,
		packer: newPacker(cfg.Name, cfg.Proxies, cfg.Atlas),
		buf:    make([]byte, spool.BufferBytes),
	}, err
}

// Stats returns the shipper's present figures.
func (s *Shipper) Stats() wire.ShippingStats {
	return wire.ShippingStats{
		BacklogBytes: s.backlog.Load(), Dropped: s.cfg.Spool.Dropped(), UnreadableLines: s.badLines.Load(),
		DiskFull: s.cfg.Spool.DiskFull(), UntrustedProxy: s.cfg.Proxies.RecentUntrusted(),
	}
}

// Run ships until ctx ends.
func (s *Shipper) Run(ctx context.Context) {
	report := retrylog.New(s.cfg.Log, "ship clicks")
	places := retrylog.New(s.cfg.Log, "reload the places")
	for send, refresh := time.Tick(sendEvery), time.Tick(refreshEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-send:
			if err := s.catchUp(ctx); !errors.Is(err, errUnsettled) {
				report.Record(ctx, err)
			}
		case <-refresh:
			places.Record(ctx, s.cfg.Atlas.Refresh())
		}
	}
}

func (s *Shipper) catchUp(ctx context.Context) error {
	for {
		if sent, err := s.step(ctx); sent || err != nil {
			return err
		}
	}
}

// Drain ships what a finished spool holds, after [Shipper.Run] has returned. If
// the spool will be kept, the first failure ends it. If not, it tries on until the
// clicks are counted or its time is up.
func (s *Shipper) Drain(ctx context.Context, kept bool) error {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	for {
		err := s.catchUp(ctx)
		switch {
		case s.backlog.Load() == 0:
			return nil
		case kept:
			return err
		case ctx.Err() != nil:
			return errors.Join(fmt.Errorf("%d bytes of the access log are not counted", s.backlog.Load()), err)
		}
		time.Sleep(sendEvery / 4)
	}
}

// step reports whether it has sent all that there is. It breaks off a long
// backlog now and then, to hear what has been counted.
func (s *Shipper) step(ctx context.Context) (sent bool, err error) {
	parcels := s.gather()
	defer s.weigh(parcels)
	settings := s.cfg.Resolver.Settings()
	if settings == nil {
		return false, errUnsettled
	}
	if !s.cfg.NATS.IsConnected() {
		return false, nats.ErrDisconnected
	}
	unchecked := s.check(ctx, parcels)
	if s.key == nil {
		return false, unchecked
	}
	start := time.Now()
	for _, p := range parcels {
		if err := s.probe(ctx, p); err != nil {
			return false, err
		}
		for more := p.known; more; {
			if time.Since(start) > checkEvery {
				return false, unchecked
			}
			if more, err = s.send(ctx, p, settings.Bots); err != nil {
				return false, err
			}
		}
	}
	return unchecked == nil, unchecked
}

// send ships the next batch of a file, and reports whether there is more.
func (s *Shipper) send(ctx context.Context, p *parcel, bots *visitor.BotDetector) (more bool, err error) {
	finished := p.Finished()
	from := p.applied.FirstUncovered(p.sent)
	p.sent = from
	if from >= p.last() || (from >= p.End() && !finished) {
		return false, nil
	}
	var bad int64
	shipped := p.Shipped.Load()
	s.packer.Reset(s.key, bots)
	to, err := p.Read(from, s.buf, func(offset int64, line []byte) bool {
		if !s.packer.add(offset, line) && offset >= shipped {
			bad++
		}
		return !s.packer.Full()
	})
	if errors.Is(err, fs.ErrNotExist) { // the spool has dropped it
		return false, s.cfg.Spool.Remove(p.File)
	}
	if err != nil {
		return false, fmt.Errorf("read the access log: %w", err)
	}
	if more = s.packer.Full(); finished && !more {
		to = p.last()
	}
	if to == from {
		return false, nil
	}
	batch := &s.packer.Batch
	batch.LogID = p.Log
	batch.Range = wire.Range{From: from, To: to}
	if err := s.publish(ctx, batch); err != nil {
		return false, err
	}
	p.advance(to)
	s.badLines.Add(bad)
	return more, nil
}

func (s *Shipper) publish(ctx context.Context, batch *wire.ClickBatch) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err := s.stream.Publish(ctx, wire.ClicksSubject, batch.Encode()); err != nil {
		return fmt.Errorf("send clicks to JetStream: %w", err)
	}
	return nil
}
