package follow

import (
	"context"
	"fmt"
	"time"

	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/wire"
)

const leaveTimeout = 3 * time.Second

func (f *Follower) reportSoon() {
	select {
	case f.reportDue <- struct{}{}:
	default:
	}
}

// sendReports has a goroutine of its own, so that an edge that is stuck shows
// as slow and not as silent.
func (f *Follower) sendReports(ctx context.Context) {
	for tick := time.Tick(wire.HeartbeatInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		case <-f.reportDue:
		}
		if err := f.cfg.NATS.Publish(wire.HeartbeatsSubject, plainjson.Encode(f.status())); err != nil {
			f.cfg.Log.Debug("a report was not sent", "error", err)
		}
	}
}

func (f *Follower) status() wire.Heartbeat {
	return wire.Heartbeat{
		Edge: f.cfg.ID, Name: f.cfg.Name, MaxStale: f.cfg.MaxStale,
		Version: wire.Version, Release: f.software, MaxDBConnections: f.cfg.Connections, Time: time.Now(),
		Features: f.features, HasGeoDB: &f.cfg.Locates,
		Position: f.cfg.Hot.Settled(), Lost: f.cfg.Resolver.Mark().Lost(),
		Join: f.joining.Load(), Shipping: f.cfg.Shipping(), TierCounts: f.cfg.Answers(),
	}
}

// Leave takes the edge off the register. It must have stopped serving, and
// [Follower.Run] must have returned.
func (f *Follower) Leave(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	r := f.status()
	r.Join = false
	r.Leave = true
	if _, err := f.cfg.NATS.RequestWithContext(ctx, wire.HeartbeatsSubject, plainjson.Encode(r)); err != nil {
		return fmt.Errorf("leave the register of edges: %w", err)
	}
	return nil
}
