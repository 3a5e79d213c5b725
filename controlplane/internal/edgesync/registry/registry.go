// Package registry tracks the edges: which are registered, which are live, and which changes each has acknowledged.
// Edges join, leave and acknowledge through their heartbeats.
package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/wire"
)

// A Registry is one control plane's view of the edges.
type Registry struct {
	db      *db.DB
	changes *changelog.Log
	nats    *nats.Conn
	// redis may be nil. Only [Registry.Inspect] uses it.
	redis *backend.Redis
	log   *slog.Logger

	statuses statusTable
	// unverified is woken by a heartbeat whose position is not known to be in the log.
	unverified jobs.Waker
	membership membershipQueue
}

// New returns a registry that is not subscribed to heartbeats. It learns of edges through [Registry.HandleHeartbeat].
func New(d *db.DB, changes *changelog.Log, nc *nats.Conn, redis *backend.Redis, log *slog.Logger) *Registry {
	return &Registry{
		db:         d,
		changes:    changes,
		nats:       nc,
		redis:      redis,
		log:        log,
		statuses:   statusTable{latest: map[string]Status{}, updated: make(chan struct{})},
		unverified: jobs.NewWaker(),
		membership: membershipQueue{requests: map[string]membershipRequest{}, waiting: jobs.NewWaker()},
	}
}

// Open returns a registry that is subscribed to the edges' heartbeats for as long as nc is open.
func Open(d *db.DB, changes *changelog.Log, nc *nats.Conn, redis *backend.Redis, log *slog.Logger) (*Registry, error) {
	reg := New(d, changes, nc, redis, log)
	if _, err := nc.Subscribe(wire.HeartbeatsSubject, reg.HandleHeartbeat); err != nil {
		return nil, fmt.Errorf("listen to the edges: %w", err)
	}
	return reg, nil
}

// HandleHeartbeat records one heartbeat, and leaves all database work to [Registry.Run]. It must never block, because
// the acknowledgements of all edges queue behind it.
func (reg *Registry) HandleHeartbeat(msg *nats.Msg) {
	var h wire.Heartbeat
	err := json.Unmarshal(msg.Data, &h)
	if err != nil || h.Edge == "" {
		reg.log.Warn("an edge's heartbeat cannot be read", "error", err)
		return
	}
	verified := reg.changes.IsVerified(h.Position)
	reg.statuses.record(h, verified)
	if !verified || h.Lost.Epoch != "" {
		reg.unverified.Wake()
	}
	if h.Join || h.Leave {
		reg.membership.put(membershipRequest{Heartbeat: h, msg: msg})
	}
}

// Run verifies the edges' positions, and lets edges join and leave, until ctx ends.
func (reg *Registry) Run(ctx context.Context) {
	var workers sync.WaitGroup
	workers.Go(func() { reg.runVerifier(ctx) })
	workers.Go(func() { reg.serveMembership(ctx) })
	workers.Wait()
}
