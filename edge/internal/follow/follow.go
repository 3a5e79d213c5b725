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
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/trouble"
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
	DB       origin.Querier
	NATS     *nats.Conn
	Resolver *resolve.Resolver
	Hot      *hot.Set
	// Connections is the edge's budget at the database.
	Connections int
	// Shipping and Answers return what reports say of clicks and of tiers.
	Shipping func() wire.Shipping
	Answers  func() wire.Answers
	Log      *slog.Logger
}

// A Follower applies changes in order, on one goroutine. Its helpers do the
// slow reading, so that a hung database holds up nothing that NATS delivers.
type Follower struct {
	cfg      Config
	software string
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
		cfg: cfg, software: wire.Software(), inbox: make(chan *nats.Msg, maxInbox),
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

	report := trouble.New(f.cfg.Log, "apply changes")
	for {
		select {
		case <-ctx.Done():
			return
		case msg := <-f.inbox:
			report.Note(ctx, f.receive(ctx, msg))
		case p := <-f.polls:
			for range len(f.inbox) { // cheaper than reading the same from the database
				report.Note(ctx, f.receive(ctx, <-f.inbox))
			}
			report.Note(ctx, f.reach(ctx, p))
		case l := <-f.filters:
			l.installed <- f.install(ctx, l)
		}
	}
}

// receive applies a batch from NATS, after any changes that are missing before it.
func (f *Follower) receive(ctx context.Context, msg *nats.Msg) error {
	batch, err := wire.DecodeBatch(msg.Data)
	if err != nil {
		return err
	}
	if batch.Epoch != f.cfg.Resolver.Mark().Epoch || len(batch.Changes) == 0 {
		return nil
	}
	first := batch.Changes[0].Seq
	if err := f.catchUp(ctx, first-1); err != nil {
		return err
	}
	if known := f.cfg.Resolver.Mark().Seq - first + 1; known < int64(len(batch.Changes)) {
		f.apply(ctx, batch.Changes[known:])
	}
	return nil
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
	// The first start, a database that was replaced or wound back, or a log that
	// has moved on without this edge: nothing that it holds can be checked.
	if at := f.cfg.Resolver.Mark(); at.Epoch != p.head.Epoch || p.head.Seq < p.before.Seq || at.Seq < p.head.Pruned {
		if err := f.startAfresh(ctx, p.head); err != nil {
			return err
		}
	}
	if err := f.catchUp(ctx, p.head.Seq); err != nil {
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

// loadSettings reads them once; changes then keep them up to date.
func (f *Follower) loadSettings(ctx context.Context) error {
	if f.cfg.Resolver.Settings() != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	settings, err := origin.Settings(ctx, f.cfg.DB)
	if err == nil {
		f.cfg.Resolver.SetSettings(settings)
	}
	return err
}

func (f *Follower) startAfresh(ctx context.Context, head origin.Head) error {
	query, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	// Domains, bans and links may be newer than the head; the changes in between replay them.
	domains, err := origin.Domains(query, f.cfg.DB)
	if err != nil {
		return err
	}
	if len(domains) == 0 {
		return errors.New("the control plane has not set up a domain yet")
	}
	bans, err := origin.Bans(query, f.cfg.DB)
	if err != nil {
		return err
	}
	if f.cfg.Resolver.Mark().Epoch != "" {
		f.cfg.Log.Warn("the change log does not go on from where this edge is; dropping all that it holds")
	}
	top, err := origin.TopLinks(query, f.cfg.DB, head.Epoch, f.cfg.Hot.Capacity())
	if err != nil {
		f.cfg.Log.Warn("starting with an empty hot set", "error", err)
	}
	f.cfg.Resolver.Reset(head.Epoch, head.Seq, domains, bans)
	f.cfg.Hot.Reset(ctx, top)
	f.reportSoon()
	return nil
}

func (f *Follower) catchUp(ctx context.Context, upTo int64) error {
	return f.readLog(ctx, f.cfg.Resolver.Mark().Seq, upTo, func(page []wire.Change) { f.apply(ctx, page) })
}

func (f *Follower) apply(ctx context.Context, changes []wire.Change) {
	f.cfg.Resolver.Apply(changes)
	f.cfg.Hot.Apply(ctx, changes)
	f.reportSoon()
}

// readLog hands fn the changes in (after, upTo], page by page.
func (f *Follower) readLog(ctx context.Context, after, upTo int64, fn func([]wire.Change)) error {
	for after < upTo {
		query, cancel := context.WithTimeout(ctx, queryTimeout)
		page, err := origin.Changes(query, f.cfg.DB, after, upTo)
		cancel()
		if err != nil {
			return err
		}
		fn(page)
		after += int64(len(page))
	}
	return nil
}
