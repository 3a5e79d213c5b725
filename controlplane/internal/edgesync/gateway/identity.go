package gateway

import (
	"context"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/jointokens"
	"github.com/edgelink/edgelink/internal/gatewayapi"
	"github.com/edgelink/edgelink/internal/httpserver"
	"github.com/edgelink/edgelink/internal/problem"
)

const (
	// An edge's identity is read again after identityTTL. With the stream's keep-alive, that cuts a revoked edge off
	// within a second on every control plane.
	identityTTL = 250 * time.Millisecond
	// minCredentialBytes refuses a credential that could be guessed from the edge's id.
	minCredentialBytes = 26
)

// edgeID returns the id that belongs to a request's credential.
func edgeID(r *http.Request) (string, error) {
	credential := httpserver.BearerToken(r)
	if len(credential) < minCredentialBytes {
		return "", problem.New(http.StatusUnauthorized, "credential_missing", "the request has no edge's credential")
	}
	return gatewayapi.EdgeID(credential), nil
}

// forEdge admits only the edges that have joined.
func (g *Gateway) forEdge(h edgeHandler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		id, err := edgeID(r)
		if err != nil {
			return err
		}
		edge, err := g.authenticate(r.Context(), id)
		if err != nil {
			return err
		}
		return h(w, r, edge)
	}
}

// An identity is a joined edge, with the time at which the database was asked for it.
type identity struct {
	jointokens.JoinedEdge
	readAt time.Time
}

func (g *Gateway) authenticate(ctx context.Context, id string) (jointokens.JoinedEdge, error) {
	cached, known := g.identities.GetIfPresent(id)
	if known && time.Since(cached.readAt) < identityTTL {
		return cached.JoinedEdge, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if !known {
		if err := g.strangerReads.Acquire(ctx, 1); err != nil {
			return jointokens.JoinedEdge{}, err
		}
		defer g.strangerReads.Release(1)
	}
	readAt := time.Now()
	edge, err := g.cfg.Edges.Authenticate(ctx, id)
	switch {
	case err == nil:
		g.identities.Set(id, identity{JoinedEdge: edge, readAt: readAt})
	case problem.Code(err) != "":
		g.identities.Invalidate(id)
	}
	return edge, err
}

func (g *Gateway) join(w http.ResponseWriter, r *http.Request) error {
	id, err := edgeID(r)
	if err != nil {
		return err
	}
	return respondJSON(w, r, func(ctx context.Context, in gatewayapi.JoinRequest) (gatewayapi.JoinReply, error) {
		if err := g.strangerReads.Acquire(ctx, 1); err != nil {
			return gatewayapi.JoinReply{}, err
		}
		defer g.strangerReads.Release(1)
		edge, err := g.cfg.Edges.Join(ctx, id, in)
		if err == nil {
			g.identities.Set(id, identity{JoinedEdge: edge}) // It is read again at its first use.
		}
		return gatewayapi.JoinReply{Name: edge.Name}, err
	})
}
