package follow

import (
	"context"
	"time"

	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/trouble"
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
}

func (f *Follower) pollHead(ctx context.Context) {
	report := trouble.New(f.cfg.Log, "read the change log")
	for wait := time.Duration(0); loop.Pause(ctx, wait); {
		p, err := f.poll(ctx)
		report.Note(ctx, err)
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
	p.at, p.before = time.Now(), f.cfg.Resolver.Mark()
	p.head, p.registered, err = origin.ReadHeadAs(ctx, f.cfg.DB, f.cfg.ID)
	return p, err
}
