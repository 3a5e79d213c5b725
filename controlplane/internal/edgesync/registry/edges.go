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

// An Edge is a registered edge, as the API shows it.
type Edge struct {
	ID       string          `json:"id"`
	Name     string          `json:"name"`
	Live     bool            `json:"live" doc:"Whether the edge has sent a heartbeat in the last 2 s."`
	Acked    int64           `json:"acked" doc:"The last change that the edge has applied."`
	Lag      int64           `json:"lag" doc:"How many changes the edge has yet to apply."`
	LastSeen time.Time       `json:"last_seen"`
	Answers  wire.TierCounts `json:"answers" doc:"The edge's answers in the last five to ten minutes, by tier. A control plane that has run for less time gives the answers since the edge started."`
	wire.ShippingStats

	// The following fields are known only once this control plane has received a heartbeat from the edge.
	Software    string `json:"software,omitempty" doc:"The release that the edge runs."`
	WireVersion int    `json:"wire_version,omitempty" doc:"The highest version of the change format that the edge can read."`
	Connections int    `json:"mysql_connections,omitempty" doc:"The most connections that the edge opens to the database."`
	Joined      bool   `json:"joined,omitempty" doc:"Whether the edge has joined over HTTPS, with a token."`
	RoundTrip   int64  `json:"round_trip_ms,omitempty" doc:"For a joined edge, the smoothed time of a request to a control plane."`
	ClockOffset int64  `json:"clock_offset_ms,omitempty" doc:"How far the edge's clock is ahead of this control plane's, less the time that a heartbeat takes to arrive."`

	Store wire.StoreStats `json:"store,omitzero" doc:"The edge's link store."`
}

// Edges returns the registered edges, ordered by name.
func (reg *Registry) Edges(ctx context.Context) ([]Edge, error) {
	head, err := reg.changes.HeadSyncPoint(ctx)
	if err != nil {
		return nil, err
	}
	statuses := reg.Statuses(head.Edges)
	edges := make([]Edge, len(statuses))
	for i, s := range statuses {
		acked := s.ackedSeq(head.Epoch)
		e := Edge{
			ID:            s.Edge,
			Name:          s.Name,
			Live:          s.Live(),
			Acked:         acked,
			Lag:           max(0, head.Seq-acked),
			LastSeen:      s.seenAt.UTC().Truncate(time.Millisecond),
			Answers:       s.TierCounts.Sub(s.olderSample),
			ShippingStats: s.Shipping,
		}
		if !s.Time.IsZero() {
			e.Software = s.Release
			e.WireVersion = s.Version
			e.Connections = s.MaxDBConnections
			e.Joined = s.Joined
			e.Store = s.Store
			e.RoundTrip = s.RoundTrip.Milliseconds()
			e.ClockOffset = s.Time.Sub(s.seenAt).Milliseconds()
		}
		edges[i] = e
	}
	return edges, nil
}

// silentEdge returns a registered edge, or a problem if the edge is unknown or live.
func (reg *Registry) silentEdge(ctx context.Context, id string) (Edge, error) {
	edges, err := reg.Edges(ctx)
	if err != nil {
		return Edge{}, err
	}
	i := slices.IndexFunc(edges, func(e Edge) bool { return e.ID == id })
	switch {
	case i < 0:
		return Edge{}, problem.New(http.StatusNotFound, "edge_not_found", "no registered edge has this id")
	case edges[i].Live:
		return Edge{}, problem.New(http.StatusConflict, "edge_live",
			"the edge %s is running and would join again; stop it first", edges[i].Name)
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

// RemoveEdge removes a silent edge from the registry, so that receipts no longer count it. If the edge comes back, it
// joins again.
func (reg *Registry) RemoveEdge(ctx context.Context, actor accounts.Actor, id string) error {
	if err := actor.Need(accounts.Administer); err != nil {
		return err
	}
	edge, err := reg.silentEdge(ctx, id)
	if err != nil {
		return err
	}
	write := func(ctx context.Context, tx *changelog.Tx, c *audit.Change) error {
		c.Action = "edge.remove"
		c.Subject = "edge/" + id
		c.Before = edge
		return deregister(ctx, tx, id)
	}
	_, err = audit.Commit(ctx, reg.changes, actor.Who, write)
	return err
}
