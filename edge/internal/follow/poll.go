package follow

import (
	"context"
	"slices"
	"time"

	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/retrylog"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// pollEvery is the interval between polls, and so the delay of a change while the bus is down.
	pollEvery = 500 * time.Millisecond
	// startupInterval replaces the usual intervals while the edge is waiting to start.
	startupInterval = 50 * time.Millisecond
)

// A poll is one read of the log's head. The edge reads the head itself, and notes the time, because a head that
// came in a message could have been delayed for any length of time.
type poll struct {
	head       origin.Head
	registered bool
	// at and before are the time and the resolver's mark just before the read.
	at     time.Time
	before resolve.Mark
	// lost is a position that the edge had seen before the poll and that the head contradicts, if there is one.
	lost wire.Position
}

// pollHead passes polls to the follower's goroutine until ctx ends.
func (f *Follower) pollHead(ctx context.Context) {
	retries := retrylog.New(f.cfg.Log, "read the change log")
	for wait := time.Duration(0); loop.Sleep(ctx, wait); {
		p, err := f.poll(ctx)
		retries.Record(ctx, err)
		wait = pollEvery
		if err != nil {
			continue
		}
		f.joining.Store(!p.registered)
		if !p.registered {
			f.requestHeartbeat()
			if f.cfg.Bus.IsConnected() {
				wait = startupInterval
			}
		}
		select {
		case f.polls <- p:
		case <-ctx.Done():
		}
	}
}

func (f *Follower) poll(ctx context.Context) (p poll, err error) {
	ctx, cancel := f.cfg.RoundTrip.WithTimeout(ctx, queryTimeout)
	defer cancel()
	p.at = time.Now()
	p.before = f.cfg.Resolver.Mark()
	seen := p.before.Seen()
	p.head, p.registered, err = f.cfg.Origin.ReadHead(ctx, f.cfg.ID)
	if err != nil {
		return poll{}, err
	}
	// While a dump is being loaded, the edge may only seem to be unregistered, and nothing can be written.
	if !p.registered && p.head.Epoch != "" && f.cfg.Resolver.Serving() {
		if err := f.cfg.Origin.CheckComplete(ctx); err != nil {
			return poll{}, err
		}
	}
	if i := slices.IndexFunc(seen, p.head.HasLost); i >= 0 {
		p.lost = seen[i]
	}
	return p, f.recheckLost(ctx, p)
}

// recheckLost withdraws the claim that a position is lost if the database has the position after all. That
// happens when the edge had only been reading from a server that was behind.
func (f *Follower) recheckLost(ctx context.Context, p poll) error {
	claimed := p.before.Lost()
	if !p.registered || claimed.Epoch != p.head.Epoch {
		return nil
	}
	lost, err := f.cfg.Origin.IsPositionLost(ctx, p.head, claimed)
	if err != nil {
		return err
	}
	if !lost {
		p.before.ClearLost()
	}
	return nil
}
