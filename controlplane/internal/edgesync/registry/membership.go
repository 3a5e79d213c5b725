package registry

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/retrylog"
	"github.com/edgelink/edgelink/internal/wire"
)

// membershipQueue has the edges' requests to join or leave the register. They wait for the log's
// lock, and so must not be served where reports are heard. An edge's newest request replaces
// its older one, which bounds the queue by the number of edges.
type membershipQueue struct {
	mu       sync.Mutex
	requests map[string]membershipRequest
	waiting  jobs.Waker
}

type membershipRequest struct {
	wire.Heartbeat
	msg *nats.Msg
}

func (q *membershipQueue) put(r membershipRequest) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.requests[r.Edge] = r
	q.waiting.Wake()
}

func (q *membershipQueue) takeAll() map[string]membershipRequest {
	q.mu.Lock()
	defer q.mu.Unlock()
	requests := q.requests
	q.requests = map[string]membershipRequest{}
	return requests
}

// serveMembership lets edges join and leave until ctx ends. An edge repeats a join that fails.
func (reg *Registry) serveMembership(ctx context.Context) {
	retries := retrylog.New(reg.log, "update the register of edges")
	for {
		select {
		case <-ctx.Done():
			return
		case <-reg.membership.waiting:
		}
		var failures error
		for _, r := range reg.membership.takeAll() {
			serve := reg.join
			if r.Leave {
				serve = reg.leave
			}
			if err := serve(ctx, r); err != nil {
				failures = errors.Join(failures, fmt.Errorf("edge %s: %w", r.Name, err))
			}
		}
		retries.Record(ctx, failures)
	}
}

func (reg *Registry) join(ctx context.Context, r membershipRequest) error {
	return reg.changes.WithLock(ctx, func(ctx context.Context, tx *changelog.Tx) error {
		if _, registered, err := origin.ReadHeadForEdge(ctx, tx, r.Edge); err != nil || registered {
			return err
		}
		if err := changelog.RefuseUnsafeEdge(ctx, tx, r.Features); err != nil {
			return err
		}
		reg.log.Info("an edge joins", "edge", r.Name, "id", r.Edge)
		_, err := tx.ExecContext(
			ctx,
			`INSERT INTO edges (id, name, max_stale, acked_epoch, acked, seen_at, features) VALUES (?, ?, ?, '', 0, ?, ?)`,
			r.Edge,
			r.Name,
			r.MaxStale.Milliseconds(),
			tx.Now.UnixMilli(),
			strings.Join(r.Features, " "),
		)
		return err
	})
}

func (reg *Registry) leave(ctx context.Context, r membershipRequest) error {
	err := reg.changes.WithLock(
		ctx,
		func(ctx context.Context, tx *changelog.Tx) error { return deregister(ctx, tx, r.Edge) },
	)
	if err != nil || r.msg.Reply == "" {
		return err
	}
	return r.msg.Respond(nil)
}

// deregister takes an edge off the register.
func deregister(ctx context.Context, tx *changelog.Tx, id string) error {
	_, err := tx.ExecContext(ctx, `DELETE FROM edges WHERE id = ?`, id)
	return err
}
