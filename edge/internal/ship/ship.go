// Package ship publishes the clicks in the spool to JetStream, and deletes spool files once their clicks are counted.
//
// Delivery is at least once, with end-to-end acknowledgement. JetStream may lose messages that it has acknowledged,
// so only the database can confirm that a range of the log is safe. A file is kept until then, and lost ranges are
// sent again. The aggregator deduplicates by log offset, so each click is counted once.
package ship

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/edgelink/edgelink/edge/internal/bus"
	"github.com/edgelink/edgelink/edge/internal/geo"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/roundtrip"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/retrylog"
	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	sendEvery = 250 * time.Millisecond
	// checkEvery is how often the database is polled while any batch is sent but not counted.
	checkEvery = 500 * time.Millisecond
	// callTimeout bounds one message or one query.
	callTimeout = 2 * time.Second
	// timePerKiB lets a large batch pass a link of half a megabit a second.
	timePerKiB = 16 * time.Millisecond
	// stopTimeout bounds Drain. Together with nginx's stop timeout, it fits in the 30 s that supervisors allow.
	stopTimeout = 15 * time.Second
	// geoRefreshEvery is how often the GeoIP file is checked for changes.
	geoRefreshEvery = 10 * time.Second
)

// errNoSettings is not logged as a shipping failure, because the change log follower already logs its cause.
var errNoSettings = errors.New("the edge has not reached the database since its start")

var errDisconnected = errors.New("the edge has no connection over which to send clicks")

// An Origin is where a shipper learns which clicks have been counted.
type Origin interface {
	// ReadClickLog returns the counted ranges and the last probe of a log. Both are empty for an unknown log.
	ReadClickLog(ctx context.Context, id string) (origin.ClickLog, error)
	// ReadVisitorKey returns the installation's key for hashing visitors.
	ReadVisitorKey(ctx context.Context) ([]byte, error)
}

// Config holds the settings and dependencies of a shipper.
type Config struct {
	// Name is the edge's name.
	Name     string
	Spool    *spool.Spool
	Resolver *resolve.Resolver
	Proxies  visitor.Proxies
	GeoDB    *geo.DB
	Origin   Origin
	Bus      bus.Bus
	// RoundTrip may be nil.
	RoundTrip *roundtrip.Estimator
	Log       *slog.Logger
}

// A Shipper ships one spool. Only [Shipper.Stats] may be called concurrently with its other methods.
type Shipper struct {
	cfg    Config
	packer *packer
	buf    []byte

	// visitorKey is the key for hashing visitors. It was read from the database in the epoch keyEpoch.
	visitorKey []byte
	keyEpoch   string
	segments   map[*spool.File]*segmentState
	// checkedAt is when the counted ranges were last read from the database.
	checkedAt time.Time
	// lastProbe is the highest probe number used so far.
	lastProbe int64

	backlog, badLines atomic.Int64
}

// New returns a shipper.
func New(cfg Config) *Shipper {
	return &Shipper{
		cfg:    cfg,
		packer: newPacker(cfg.Name, cfg.Proxies, cfg.GeoDB),
		buf:    make([]byte, spool.BufferBytes),
	}
}

// Stats returns the current shipping counters and warnings.
func (s *Shipper) Stats() wire.ShippingStats {
	return wire.ShippingStats{
		BacklogBytes:    s.backlog.Load(),
		Dropped:         s.cfg.Spool.Dropped(),
		UnreadableLines: s.badLines.Load(),
		DiskFull:        s.cfg.Spool.DiskFull(),
		UntrustedProxy:  s.cfg.Proxies.RecentUntrusted(),
	}
}

// Run ships clicks, and reloads the GeoIP file when it changes, until ctx ends.
func (s *Shipper) Run(ctx context.Context) {
	shipRetries := retrylog.New(s.cfg.Log, "ship clicks")
	geoRetries := retrylog.New(s.cfg.Log, "reload the GeoIP database")
	send := time.Tick(sendEvery)
	refresh := time.Tick(geoRefreshEvery)
	for {
		select {
		case <-ctx.Done():
			return
		case <-send:
			err := s.catchUp(ctx)
			if !errors.Is(err, errNoSettings) {
				shipRetries.Record(ctx, err)
			}
		case <-refresh:
			geoRetries.Record(ctx, s.cfg.GeoDB.Refresh())
		}
	}
}

// catchUp sends batches until everything in the spool has been sent, or an error occurs.
func (s *Shipper) catchUp(ctx context.Context) error {
	for {
		done, err := s.step(ctx)
		if done || err != nil {
			return err
		}
	}
}

// Drain ships the rest of a finished spool. Call it after [Shipper.Run] has returned.
// If the spool will be kept for the next start, Drain makes one attempt. Otherwise it retries until all clicks are
// counted or stopTimeout has passed.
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

// step checks what has been counted, and then sends batches. It reports whether everything has been sent.
// With a long backlog it returns early, after checkEvery, so that the next step can delete the counted files.
func (s *Shipper) step(ctx context.Context) (done bool, err error) {
	segments := s.listSegments()
	defer s.updateBacklog(segments)
	settings := s.cfg.Resolver.Settings()
	if settings == nil {
		return false, errNoSettings
	}
	if !s.cfg.Bus.IsConnected() {
		return false, errDisconnected
	}
	// Sending continues while the database is unreachable, provided that the visitor key has been read before.
	checkErr := s.checkCounted(ctx, segments)
	if s.visitorKey == nil {
		return false, checkErr
	}
	start := time.Now()
	for _, seg := range segments {
		if err := s.probeIfStalled(ctx, seg); err != nil {
			return false, err
		}
		for more := seg.known; more; {
			if time.Since(start) > checkEvery {
				return false, checkErr
			}
			more, err = s.send(ctx, seg, settings.Bots)
			if err != nil {
				return false, err
			}
		}
	}
	return checkErr == nil, checkErr
}

// send publishes the next batch of a segment, and reports whether the segment has more to send.
func (s *Shipper) send(ctx context.Context, seg *segmentState, bots *visitor.BotDetector) (more bool, err error) {
	finished := seg.Finished()
	from := seg.applied.FirstUncovered(seg.sent)
	seg.sent = from
	if from >= seg.rangeEnd() || (from >= seg.End() && !finished) {
		return false, nil
	}
	var bad int64
	shipped := seg.Shipped.Load()
	s.packer.Reset(s.visitorKey, bots)
	to, err := seg.Read(from, s.buf, func(offset int64, line []byte) bool {
		// An unreadable line is counted only the first time that it is shipped.
		if !s.packer.add(offset, line) && offset >= shipped {
			bad++
		}
		return !s.packer.Full()
	})
	if errors.Is(err, fs.ErrNotExist) { // The spool has dropped the file.
		return false, s.cfg.Spool.Remove(seg.File)
	}
	if err != nil {
		return false, fmt.Errorf("read the access log: %w", err)
	}
	more = s.packer.Full()
	if finished && !more {
		to = seg.rangeEnd()
	}
	if to == from {
		return false, nil
	}
	batch := &s.packer.Batch
	batch.LogID = seg.Log
	batch.Range = wire.Range{From: from, To: to}
	if err := s.publish(ctx, batch); err != nil {
		return false, err
	}
	seg.markSent(to)
	s.badLines.Add(bad)
	return more, nil
}

func (s *Shipper) publish(ctx context.Context, batch *wire.ClickBatch) error {
	data := batch.Encode()
	ctx, cancel := s.cfg.RoundTrip.WithTimeout(ctx, callTimeout+timePerKiB*time.Duration(len(data)>>10))
	defer cancel()
	if err := s.cfg.Bus.Append(ctx, wire.ClicksSubject, data); err != nil {
		return fmt.Errorf("send clicks to JetStream: %w", err)
	}
	return nil
}
