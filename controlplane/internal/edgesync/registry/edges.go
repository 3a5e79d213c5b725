package registry

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/wire"
)

// An Edge is an entry of the register.
type Edge struct {
	ID       string          `json:"id"`
	Name     string          `json:"name"`
	Live     bool            `json:"live" doc:"Whether it has reported in the last 2 s."`
	Acked    int64           `json:"acked" doc:"The last change that it has applied."`
	Lag      int64           `json:"lag" doc:"How many changes it has yet to apply."`
	LastSeen time.Time       `json:"last_seen"`
	Answers  wire.TierCounts `json:"answers" doc:"By tier, in the last five to ten minutes. A control plane that is younger gives those since the edge's start."`
	wire.ShippingStats

	// These are known once it has been heard.
	Software    string `json:"software,omitempty" doc:"Its release."`
	WireVersion int    `json:"wire_version,omitempty" doc:"The highest version of changes that it reads."`
	Connections int    `json:"mysql_connections,omitempty" doc:"The most that it opens."`
	ClockOffset int64  `json:"clock_offset_ms,omitempty" doc:"How far its clock is ahead of this control plane's, less the time that a report takes."`
}

// Edges returns the register, by name.
func (reg *Registry) Edges(ctx context.Context) ([]Edge, error) {
	head, err := reg.changes.HeadSyncPoint(ctx)
	if err != nil {
		return nil, err
	}
	heard, _ := reg.statuses.merge(head.Edges)
	edges := make([]Edge, len(heard))
	for i, r := range heard {
		e := Edge{
			ID:            r.Edge,
			Name:          r.Name,
			Live:          r.Live(),
			LastSeen:      r.seenAt.UTC().Truncate(time.Millisecond),
			Answers:       r.TierCounts.Sub(r.olderSample),
			ShippingStats: r.Shipping,
		}
		e.Acked = r.ackedSeq(head.Epoch)
		if !r.Time.IsZero() {
			e.Software = r.Release
			e.WireVersion = r.Version
			e.Connections = r.MaxDBConnections
			e.ClockOffset = r.Time.Sub(r.seenAt).Milliseconds()
		}
		e.Lag = max(0, head.Seq-e.Acked)
		edges[i] = e
	}
	return edges, nil
}

// silentEdge returns an edge that may be taken off the register.
func (reg *Registry) silentEdge(ctx context.Context, id string) (Edge, error) {
	edges, err := reg.Edges(ctx)
	if err != nil {
		return Edge{}, err
	}
	switch i := slices.IndexFunc(edges, func(e Edge) bool { return e.ID == id }); {
	case i < 0:
		return Edge{}, problem.New(http.StatusNotFound, "edge_not_found", "no registered edge has this id")
	case edges[i].Live:
		return Edge{}, problem.New(
			http.StatusConflict,
			"edge_live",
			"the edge %s is running and would join again; stop it first",
			edges[i].Name,
		)
	default:
		return edges[i], nil
	}
}

// List is [Registry.Edges] for an actor, who must be a moderator.
func (reg *Registry) List(ctx context.Context, actor accounts.Actor) ([]Edge, error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return nil, err
	}
	return reg.Edges(ctx)
}

// RemoveEdge takes a silent edge off the register, so that receipts no longer
// count on it. If it comes back, it joins again.
func (reg *Registry) RemoveEdge(ctx context.Context, actor accounts.Actor, id string) error {
	if err := actor.Need(accounts.Administer); err != nil {
		return err
	}
	edge, err := reg.silentEdge(ctx, id)
	if err != nil {
		return err
	}
	_, err = audit.Commit(
		ctx,
		reg.changes,
		actor.Who,
		func(ctx context.Context, tx *changelog.Tx, c *audit.Change) error {
			c.Action = "edge.remove"
			c.Subject = "edge/" + id
			c.Before = edge
			return deregister(ctx, tx, id)
		},
	)
	return err
}
