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

// A membershipQueue holds the edges' requests to join or leave the registry. Such a request waits for the log's lock,
// and so must not be served by the heartbeat handler. An edge's newest request replaces its older one, which bounds the
// queue by the number of edges.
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
	retries := retrylog.New(reg.log, "update the registry of edges")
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

// join registers an edge. It holds the log's lock, so each commit either waits for the edge or precedes its join.
func (reg *Registry) join(ctx context.Context, r membershipRequest) error {
	const insert = `INSERT INTO edges (id, name, max_stale, acked_epoch, acked, seen_at, features)
		VALUES (?, ?, ?, '', 0, ?, ?)`
	return reg.changes.WithLock(ctx, func(ctx context.Context, tx *changelog.Tx) error {
		_, registered, err := origin.ReadHeadForEdge(ctx, tx, r.Edge)
		if err != nil || registered {
			return err
		}
		if err := refuseRevoked(ctx, tx, r.Heartbeat); err != nil {
			return err
		}
		if err := changelog.RefuseUnsafeEdge(ctx, tx, r.Features); err != nil {
			return err
		}
		reg.log.Info("an edge joins", "edge", r.Name, "id", r.Edge)
		_, err = tx.ExecContext(ctx, insert,
			r.Edge, r.Name, r.MaxStale.Milliseconds(), tx.Now.UnixMilli(), strings.Join(r.Features, " "))
		return err
	})
}

// refuseRevoked keeps out a joined edge that has been revoked, or has left, while its heartbeat was on the way.
func refuseRevoked(ctx context.Context, tx *changelog.Tx, h wire.Heartbeat) error {
	if !h.Joined {
		return nil
	}
	const query = `SELECT EXISTS (SELECT 1 FROM joined_edges WHERE id = ? AND revoked_at = 0)`
	var admitted bool
	if err := tx.QueryRowContext(ctx, query, h.Edge).Scan(&admitted); err != nil || admitted {
		return err
	}
	return errors.New("the edge has been revoked")
}

// leave deregisters an edge, and replies to the edge if it waits for that.
func (reg *Registry) leave(ctx context.Context, r membershipRequest) error {
	err := reg.changes.WithLock(ctx, func(ctx context.Context, tx *changelog.Tx) error {
		return deregister(ctx, tx, r.Edge)
	})
	if err != nil || r.msg.Reply == "" {
		return err
	}
	return r.msg.Respond(nil)
}

// deregister deletes an edge's row.
func deregister(ctx context.Context, tx *changelog.Tx, id string) error {
	_, err := tx.ExecContext(ctx, `DELETE FROM edges WHERE id = ?`, id)
	return err
}
