// Package follow keeps an edge up with the change log, and tells the control
// planes how far it has come. The log in the database is the truth, and NATS
// only its fast delivery: whatever NATS loses, the next poll finds.
package follow

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/edgelink/edgelink/edge/internal/hot"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/release"
	"github.com/edgelink/edgelink/internal/retrylog"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// queryTimeout bounds one read of the log.
	queryTimeout = 2 * time.Second
	// Past maxInbox waiting messages NATS drops the next, which leaves a gap.
	maxInbox = 64
)

// Config is the settings of a follower.
type Config struct {
	ID, Name string
	MaxStale time.Duration
	DB       sqlscan.Querier
	NATS     *nats.Conn
	Resolver *resolve.Resolver
	Hot      *hot.Set
	// Connections is the edge's budget at the database.
	Connections int
	// Locates is true if the edge has a database of places.
	Locates bool
	// Shipping and Answers return what reports say of clicks and of tiers.
	Shipping func() wire.ShippingStats
	Answers  func() wire.TierCounts
	Log      *slog.Logger
}

// A Follower applies changes in order, on one goroutine. Its helpers do the
// slow reading, so that a hung database holds up nothing that NATS delivers.
type Follower struct {
	cfg      Config
	software string
	features []string
	inbox    chan *nats.Msg
	polls    chan poll
	filters  chan loadedFilter
	// joining is true while the database says that this edge is not registered.
	joining   atomic.Bool
	reportDue chan struct{}
}

// New returns a follower that is listening to NATS.
func New(cfg Config) (*Follower, error) {
	f := &Follower{
		cfg: cfg, software: release.Version(), features: link.KnownFeatures(), inbox: make(chan *nats.Msg, maxInbox),
		polls: make(chan poll), filters: make(chan loadedFilter), reportDue: make(chan struct{}, 1),
	}
	if _, err := cfg.NATS.ChanSubscribe(wire.ChangesSubject, f.inbox); err != nil {
		return nil, fmt.Errorf("listen for changes: %w", err)
	}
	return f, nil
}

// Run follows the log until ctx ends.
func (f *Follower) Run(ctx context.Context) {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	helpers.Go(func() { f.pollHead(ctx) })
	helpers.Go(func() { f.sendReports(ctx) })
	helpers.Go(func() { f.loadFilters(ctx) })
	if f.cfg.Resolver.NeedsFloors() {
		helpers.Go(func() { f.loadFloors(ctx) })
	}

	report := retrylog.New(f.cfg.Log, "apply changes")
	for {
		select {
		case <-ctx.Done():
			return
		case msg := <-f.inbox:
			report.Record(ctx, f.receive(ctx, msg))
		case p := <-f.polls:
			for range len(f.inbox) { // cheaper than reading the same from the database
				report.Record(ctx, f.receive(ctx, <-f.inbox))
			}
			report.Record(ctx, f.reach(ctx, p))
		case l := <-f.filters:
			l.installed <- f.install(ctx, l)
		}
	}
}

// receive applies a batch from NATS, after any changes that are missing before it.
// It leaves a fork to the next poll, because the message may be the one from a lost commit.
func (f *Follower) receive(ctx context.Context, msg *nats.Msg) error {
	batch, err := wire.DecodeBatch(msg.Data)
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

// reach brings the edge to a head that was polled, which makes it current.
func (f *Follower) reach(ctx context.Context, p poll) error {
	if !f.cfg.Resolver.Continues(p.before) {
		return nil
	}
	if !p.registered { // no receipt waits for this edge, so it must not answer
		f.cfg.Resolver.SetCurrent(time.Time{})
		f.cfg.Hot.Tend(ctx)
		return nil
	}
	if err := f.moveTo(ctx, p); err != nil {
		return err
	}
	err := f.loadSettings(ctx) // most links need none
	serving := f.cfg.Resolver.Serving()
	f.cfg.Resolver.SetCurrent(p.at)
	if !serving {
		f.cfg.Hot.Tend(ctx)
	}
	return err
}

// moveTo applies the changes up to a polled head. If the log does not lead there from
// the edge's position, nothing that the edge holds can be checked, and it starts afresh.
func (f *Follower) moveTo(ctx context.Context, p poll) error {
	at := f.cfg.Resolver.Mark()
	switch {
	case at.Epoch != p.head.Epoch:
		return f.startAfresh(ctx, p.head, wire.Position{})
	case p.lost != wire.Position{}:
		return f.startAfresh(ctx, p.head, p.lost)
	case at.Seq < p.head.Pruned:
		return f.startAfresh(ctx, p.head, at.Lost())
	}
	err := f.catchUp(ctx, p.head.Seq)
	if fork, ok := errors.AsType[*resolve.ForkError](err); ok {
		return f.startAfresh(ctx, p.head, fork.Lost)
	}
	return err
}

// loadSettings reads them once; changes then keep them up to date.
func (f *Follower) loadSettings(ctx context.Context) error {
	if f.cfg.Resolver.Settings() != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	settings, err := origin.ReadSettings(ctx, f.cfg.DB)
	if err == nil {
		f.cfg.Resolver.SetSettings(settings)
	}
	return err
}

// catchUp applies batches from the database until the edge has reached a sequence.
func (f *Follower) catchUp(ctx context.Context, upTo int64) error {
	for f.cfg.Resolver.Mark().Seq < upTo {
		query, cancel := context.WithTimeout(ctx, queryTimeout)
		batches, err := origin.ReadBatches(query, f.cfg.DB, f.cfg.Resolver.Mark().Seq)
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

// apply takes consecutive batches as one, so that an edge that is behind pays
// for one update of nginx and the disk, however many commits it has missed.
func (f *Follower) apply(ctx context.Context, batches ...wire.Batch) error {
	defer f.reportSoon()
	return f.cfg.Hot.Apply(ctx, batches...)
}
