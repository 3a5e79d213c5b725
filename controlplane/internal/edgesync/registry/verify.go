package registry

import (
	"context"
	"slices"
	"time"

	"github.com/edgelink/edgelink/internal/retrylog"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// verifyEvery is how often the log's head is checked when no heartbeat calls for it.
	verifyEvery = 500 * time.Millisecond
	// verifyTimeout bounds one check, which may have to wait for the log's lock.
	verifyTimeout = 10 * time.Second
)

// verifyPositions checks the edges' positions against the log, and only then counts them as acknowledgements.
func (reg *Registry) verifyPositions(ctx context.Context) error {
	heartbeats := reg.statuses.unverified()
	var observed []wire.Position
	for _, h := range heartbeats {
		observed = append(observed, h.Position, h.Lost)
	}
	head, err := reg.changes.Verify(ctx, observed...)
	if err != nil {
		return err
	}
	// A position of an earlier epoch does not count. It may be a lost position, and a write of that epoch may still be
	// waiting for an acknowledgement of the same sequence number.
	heartbeats = slices.DeleteFunc(heartbeats, func(h wire.Heartbeat) bool { return h.Epoch != head.Epoch })
	for _, h := range heartbeats {
		reg.changes.MarkVerified(h.Position)
	}
	reg.statuses.acknowledge(heartbeats)
	return nil
}

// runVerifier verifies the edges' positions and the log's head until ctx ends.
func (reg *Registry) runVerifier(ctx context.Context) {
	retries := retrylog.New(reg.log, "check the change log for lost commits")
	tick := time.Tick(verifyEvery)
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		case <-reg.unverified:
		}
		attempt, cancel := context.WithTimeout(ctx, verifyTimeout)
		retries.Record(ctx, reg.verifyPositions(attempt))
		cancel()
	}
}
