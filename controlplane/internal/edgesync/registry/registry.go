// Package registry tracks the edges: which are registered, which are live, and which changes each has acknowledged.
// Edges join, leave and acknowledge through their heartbeats.
package registry

import (
	"context"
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

// Open returns a registry that listens to the edges' heartbeats for as long as nc is open.
func Open(d *db.DB, changes *changelog.Log, nc *nats.Conn, redis *backend.Redis, log *slog.Logger) (*Registry, error) {
	reg := &Registry{
		db:         d,
		changes:    changes,
		nats:       nc,
		redis:      redis,
		log:        log,
		statuses:   statusTable{latest: map[string]Status{}, updated: make(chan struct{})},
		unverified: jobs.NewWaker(),
		membership: membershipQueue{requests: map[string]membershipRequest{}, waiting: jobs.NewWaker()},
	}
	if _, err := nc.Subscribe(wire.HeartbeatsSubject, reg.handleHeartbeat); err != nil {
		return nil, fmt.Errorf("listen to the edges: %w", err)
	}
	return reg, nil
}

// Run verifies the edges' positions, and lets edges join and leave, until ctx ends.
func (reg *Registry) Run(ctx context.Context) {
	var workers sync.WaitGroup
	workers.Go(func() { reg.runVerifier(ctx) })
	workers.Go(func() { reg.serveMembership(ctx) })
	workers.Wait()
}
