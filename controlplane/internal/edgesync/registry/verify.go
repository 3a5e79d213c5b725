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

// verifyPositions checks the positions that edges have reported, and only then counts them as acknowledgements.
func (reg *Registry) verifyPositions(ctx context.Context) error {
	heartbeats := reg.statuses.unverified()
	var observed []wire.Position
	for _, r := range heartbeats {
		observed = append(observed, r.Position, r.Lost)
	}
	head, err := reg.changes.Verify(ctx, observed...)
	if err != nil {
		return err
	}
	// A position of an earlier epoch may be a lost one, and a write of that epoch may still wait for its number.
	heartbeats = slices.DeleteFunc(heartbeats, func(r wire.Heartbeat) bool { return r.Epoch != head.Epoch })
	for _, r := range heartbeats {
		reg.changes.MarkVerified(r.Position)
	}
	reg.statuses.acknowledge(heartbeats)
	return nil
}

// runVerifier checks reports and the head until ctx ends.
func (reg *Registry) runVerifier(ctx context.Context) {
	retries := retrylog.New(reg.log, "check the change log for lost commits")
	for tick := time.Tick(verifyEvery); ; {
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
