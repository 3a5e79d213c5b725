// Package follow applies the change log to an edge, and sends the heartbeats that tell the control planes the
// edge's position. The log in the database is the source of truth. The bus only delivers it sooner: the next poll
// of the log's head finds whatever the bus has lost.
//
// A gap is filled from the database. When the log does not continue from the edge's position, because of a new
// epoch, pruning or a fork, the edge resets: it discards its state and continues from the head.
package follow

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgelink/edgelink/edge/internal/bus"
	"github.com/edgelink/edgelink/edge/internal/edgestate"
	"github.com/edgelink/edgelink/edge/internal/hot"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/roundtrip"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/release"
	"github.com/edgelink/edgelink/internal/retrylog"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// queryTimeout bounds one read of the origin.
	queryTimeout = 2 * time.Second
	// maxInbox is how many messages may wait. Any more are dropped, which leaves a gap.
	maxInbox = 64
)

// Config is the settings of a follower.
type Config struct {
	// ID and Name identify the edge in heartbeats.
	ID, Name string
	// MaxStale is how long the edge serves without its origin.
	MaxStale time.Duration
	Origin   Origin
	// Invalidations is needed only if the resolver has secondary tiers.
	Invalidations InvalidationReader
	Bus           bus.Bus
	// RoundTrip may be nil.
	RoundTrip *roundtrip.Estimator
	Resolver  *resolve.Resolver
	Writer    *edgestate.Writer
	Ranking   *hot.Ranking
	// MaxDBConnections is the most connections that the edge opens to the database.
	MaxDBConnections int
	// HasGeoDB is true if the edge has a geolocation database.
	HasGeoDB bool
	// ShippingStats and TierCounts supply the figures in heartbeats.
	ShippingStats func() wire.ShippingStats
	TierCounts    func() wire.TierCounts
	Log           *slog.Logger
}

// A Follower applies changes in order, on one goroutine. Other goroutines do the polling and the downloads, so
// that a hung database does not delay the changes that the bus delivers.
type Follower struct {
	cfg      Config
	release  string
	features []string
	inbox    chan []byte
	polls    chan poll
	filters  chan loadedFilter
	// joining is true while the database says that this edge is not in the registry.
	joining      atomic.Bool
	heartbeatDue chan struct{}
	// run and heartbeats number the heartbeats.
	run, heartbeats int64
}

// New returns a follower that is subscribed to the changes.
func New(cfg Config) (*Follower, error) {
	f := &Follower{
		cfg:          cfg,
		run:          rand.Int64(),
		release:      release.Version(),
		features:     link.KnownFeatures(),
		inbox:        make(chan []byte, maxInbox),
		polls:        make(chan poll),
		filters:      make(chan loadedFilter),
		heartbeatDue: make(chan struct{}, 1),
	}
	if err := cfg.Bus.Subscribe(wire.ChangesSubject, f.enqueue); err != nil {
		return nil, fmt.Errorf("listen for changes: %w", err)
	}
	return f, nil
}

func (f *Follower) enqueue(message []byte) (reply []byte) {
	select {
	case f.inbox <- message:
	default:
	}
	return nil
}

// Run follows the log until ctx ends.
func (f *Follower) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() { f.pollHead(ctx) })
	workers.Go(func() { f.sendHeartbeats(ctx) })
	workers.Go(func() { f.loadFilters(ctx) })
	workers.Go(func() { f.loadStore(ctx) })
	if f.cfg.Resolver.HasSecondaries() {
		workers.Go(func() { f.loadWatermarks(ctx) })
	}

	retries := retrylog.New(f.cfg.Log, "apply changes")
	for {
		select {
		case <-ctx.Done():
			return
		case msg := <-f.inbox:
			retries.Record(ctx, f.applyMessage(ctx, msg))
		case p := <-f.polls:
			for range len(f.inbox) { // Draining the inbox is cheaper than reading the same batches from the database.
				retries.Record(ctx, f.applyMessage(ctx, <-f.inbox))
			}
			retries.Record(ctx, f.applyPoll(ctx, p))
		case l := <-f.filters:
			l.installed <- f.installFilter(ctx, l)
		}
	}
}

// applyMessage applies a batch from the bus, after filling any gap before it from the database. It leaves a fork for
// the next poll to resolve, because the message itself may be from a lost commit.
func (f *Follower) applyMessage(ctx context.Context, message []byte) error {
	batch, err := wire.DecodeBatch(message)
	if err != nil {
		return err
	}
	if batch.Epoch != f.cfg.Resolver.Mark().Epoch {
		return nil
	}
	if err := f.catchUp(ctx, batch.Start().Seq); err != nil {
		return err
	}
	if batch.End().Seq <= f.cfg.Resolver.Mark().Seq {
		return nil
	}
	return f.apply(ctx, batch)
}

// applyPoll brings the edge to a polled head, which makes the edge current. It ignores a poll from before a reset.
func (f *Follower) applyPoll(ctx context.Context, p poll) error {
	if !f.cfg.Resolver.SameView(p.before) {
		return nil
	}
	if !p.registered { // Receipts do not wait for an unregistered edge, so it must not serve.
		f.cfg.Resolver.SetCurrent(time.Time{})
		f.cfg.Writer.Reconcile(ctx)
		return nil
	}
	if err := f.moveTo(ctx, p); err != nil {
		return err
	}
	err := f.loadSettings(ctx) // Most links need no settings, so the edge serves even if this fails.
	serving := f.cfg.Resolver.Serving()
	f.cfg.Resolver.SetCurrent(p.at)
	if !serving {
		f.cfg.Writer.Reconcile(ctx)
	}
	return err
}

// moveTo applies the changes up to a polled head. If the log does not lead there from the edge's position, none
// of the edge's state can be verified, so the edge resets.
func (f *Follower) moveTo(ctx context.Context, p poll) error {
	at := f.cfg.Resolver.Mark()
	switch {
	case at.Epoch != p.head.Epoch:
		return f.reset(ctx, p.head, wire.Position{})
	case p.lost != wire.Position{}:
		return f.reset(ctx, p.head, p.lost)
	case at.Seq < p.head.Pruned:
		return f.reset(ctx, p.head, at.Lost())
	}
	err := f.catchUp(ctx, p.head.Seq)
	if fork, ok := errors.AsType[*resolve.ForkError](err); ok {
		return f.reset(ctx, p.head, fork.Lost)
	}
	return err
}

// loadSettings reads the settings if the resolver has none. After that, changes keep them up to date.
func (f *Follower) loadSettings(ctx context.Context) error {
	if f.cfg.Resolver.Settings() != nil {
		return nil
	}
	ctx, cancel := f.cfg.RoundTrip.WithTimeout(ctx, queryTimeout)
	defer cancel()
	settings, err := f.cfg.Origin.ReadSettings(ctx)
	if err != nil {
		return err
	}
	f.cfg.Resolver.SetSettings(settings)
	return nil
}

// catchUp applies batches from the database until the edge has reached a sequence number.
func (f *Follower) catchUp(ctx context.Context, upTo int64) error {
	for f.cfg.Resolver.Mark().Seq < upTo {
		query, cancel := f.cfg.RoundTrip.WithTimeout(ctx, queryTimeout)
		batches, err := f.cfg.Origin.ReadBatches(query, f.cfg.Resolver.Mark().Seq)
		cancel()
		if err != nil {
			return err
		}
		if err := f.apply(ctx, batches...); err != nil {
			return err
		}
	}
	return nil
}

// apply applies consecutive batches together, so that an edge that is behind pays for one update of nginx and
// the disk, however many commits it has missed.
func (f *Follower) apply(ctx context.Context, batches ...wire.Batch) error {
	defer f.requestHeartbeat()
	return f.cfg.Writer.Apply(ctx, batches...)
}
