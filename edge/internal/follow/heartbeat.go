package follow

import (
	"context"
	"fmt"
	"time"

	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/wire"
)

const leaveTimeout = 3 * time.Second

// requestHeartbeat makes the next heartbeat go out at once. It never blocks.
func (f *Follower) requestHeartbeat() {
	select {
	case f.heartbeatDue <- struct{}{}:
	default:
	}
}

// sendHeartbeats runs on its own goroutine, so that an edge that is stuck shows as slow and not as silent.
func (f *Follower) sendHeartbeats(ctx context.Context) {
	tick := time.Tick(wire.HeartbeatInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		case <-f.heartbeatDue:
		}
		if err := f.cfg.Bus.Publish(wire.HeartbeatsSubject, plainjson.Encode(f.heartbeat())); err != nil {
			f.cfg.Log.Debug("a heartbeat was not sent", "error", err)
		}
	}
}

func (f *Follower) heartbeat() wire.Heartbeat {
	f.heartbeats++
	stats := f.cfg.Resolver.Stats()
	return wire.Heartbeat{
		Run:              f.run,
		Number:           f.heartbeats,
		RoundTrip:        f.cfg.RoundTrip.Get(),
		Edge:             f.cfg.ID,
		Name:             f.cfg.Name,
		MaxStale:         f.cfg.MaxStale,
		Version:          wire.Version,
		Release:          f.release,
		MaxDBConnections: f.cfg.MaxDBConnections,
		Time:             time.Now(),
		Features:         f.features,
		HasGeoDB:         &f.cfg.HasGeoDB,
		Position:         f.cfg.Writer.Synced(),
		Lost:             f.cfg.Resolver.Mark().Lost(),
		Join:             f.joining.Load(),
		Shipping:         f.cfg.ShippingStats(),
		TierCounts:       f.cfg.TierCounts(),
		Store:            wire.StoreStats{State: string(stats.Fill), Links: stats.Links, Bytes: stats.Bytes},
	}
}

// Leave removes the edge from the registry. The edge must have stopped serving, and [Follower.Run] must have
// returned.
func (f *Follower) Leave(ctx context.Context) error {
	ctx, cancel := f.cfg.RoundTrip.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	last := f.heartbeat()
	last.Join = false
	last.Leave = true
	if _, err := f.cfg.Bus.Request(ctx, wire.HeartbeatsSubject, plainjson.Encode(last)); err != nil {
		return fmt.Errorf("leave the registry of edges: %w", err)
	}
	return nil
}
