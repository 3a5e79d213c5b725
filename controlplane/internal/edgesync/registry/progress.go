package registry

import (
	"context"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/wire"
)

// Statuses returns the present status of the given edges. An edge that is leaving is left out.
func (reg *Registry) Statuses(edges []changelog.Edge) []Status {
	statuses, _ := reg.statuses.merge(edges)
	return statuses
}

// WaitUntil calls done with the statuses of the given edges after every heartbeat, until done returns true or the
// timeout has passed.
func (reg *Registry) WaitUntil(
	ctx context.Context,
	edges []changelog.Edge,
	timeout time.Duration,
	done func([]Status) bool,
) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		statuses, updated := reg.statuses.merge(edges)
		if done(statuses) || ctx.Err() != nil {
			return
		}
		select {
		case <-updated:
		case <-ctx.Done():
		}
	}
}

// Watermarks returns the last change that all live edges have applied, and the last that all registered edges have.
func (reg *Registry) Watermarks(ctx context.Context) (live, all int64, _ error) {
	head, err := reg.changes.HeadSyncPoint(ctx)
	if err != nil {
		return 0, 0, err
	}
	live = head.Seq
	all = head.Seq
	for _, e := range reg.Statuses(head.Edges) {
		all = min(all, e.ackedSeq(head.Epoch))
		if e.Live() {
			live = min(live, e.ackedSeq(head.Epoch))
		}
	}
	return live, all, nil
}

// AwaitEdges gives the registered edges time to send a heartbeat, so that a control plane that has just started does
// not take them for silent. It then verifies their positions, so that no write reuses the sequence number of a lost
// change.
func (reg *Registry) AwaitEdges(ctx context.Context) error {
	head, err := reg.changes.HeadSyncPoint(ctx)
	if err != nil {
		return err
	}
	reg.WaitUntil(ctx, head.Edges, 3*wire.HeartbeatInterval, func(edges []Status) bool {
		return !slices.ContainsFunc(edges, func(s Status) bool { return !s.Live() })
	})
	return reg.verifyPositions(ctx)
}
