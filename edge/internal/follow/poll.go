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
	// pollEvery is how late a change comes when NATS is down.
	pollEvery = 500 * time.Millisecond
	// eagerly is the pace of an edge that is waiting to start.
	eagerly = 50 * time.Millisecond
)

// A poll is the head of the log, and how things stood just before it was read.
// The edge times the read itself: a head that came in a message could have been
// on its way for any length of time.
type poll struct {
	head       origin.Head
	registered bool
	at         time.Time
	before     resolve.Mark
	// lost is a position that the edge had seen before the poll and the head excludes, if there is one.
	lost wire.Position
}

func (f *Follower) pollHead(ctx context.Context) {
	report := retrylog.New(f.cfg.Log, "read the change log")
	for wait := time.Duration(0); loop.Sleep(ctx, wait); {
		p, err := f.poll(ctx)
		report.Record(ctx, err)
		wait = pollEvery
		if err != nil {
			continue
		}
		f.joining.Store(!p.registered)
		if !p.registered {
			f.reportSoon()
			if f.cfg.NATS.IsConnected() {
				wait = eagerly
			}
		}
		select {
		case f.polls <- p:
		case <-ctx.Done():
		}
	}
}

func (f *Follower) poll(ctx context.Context) (p poll, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	p.at = time.Now()
	p.before = f.cfg.Resolver.Mark()
	seen := p.before.Seen()
	p.head, p.registered, err = origin.ReadHeadForEdge(ctx, f.cfg.DB, f.cfg.ID)
	if err != nil {
		return poll{}, err
	}
	if i := slices.IndexFunc(seen, p.head.HasLost); i >= 0 {
		p.lost = seen[i]
	}
	return p, f.recheckLost(ctx, p)
}

// recheckLost withdraws the claim that a position is lost if the database has it after
// all, as it does when the edge had only reached a server that was behind.
func (f *Follower) recheckLost(ctx context.Context, p poll) error {
	claimed := p.before.Lost()
	if claimed.Epoch != p.head.Epoch {
		return nil
	}
	lost, err := origin.IsPositionLost(ctx, f.cfg.DB, p.head, claimed)
	if err == nil && !lost {
		p.before.ClearLost()
	}
	return err
}
