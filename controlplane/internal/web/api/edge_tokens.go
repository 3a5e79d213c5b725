package api

import (
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/jointokens"
)

func (a *API) edgeTokenRoutes(r router) {
	route(r.get("list-edge-tokens", "/edge-tokens", "List the join tokens and their edges"), a.listEdgeTokens)
	route(
		r.create("add-edge-token", "/edge-tokens", "Create a token with which edges join, which is shown only once").
			needs(accounts.Administer),
		a.addEdgeToken,
	)
	route(r.delete("revoke-edge-token", "/edge-tokens/{id}", "Let no more edges join with a token"), a.revokeEdgeToken)
	route(r.post("revoke-edge", "/edges/{id}/revoke", "Shut out an edge that has joined with a token"), a.revokeEdge)
}

// EdgeTokenList lists the join tokens.
type EdgeTokenList struct {
	Tokens []jointokens.EdgeToken `json:"tokens" nullable:"false"`
}

func (a *API) listEdgeTokens(ctx context.Context, actor accounts.Actor, _ *struct{}) (EdgeTokenList, error) {
	tokens, err := a.JoinTokens.List(ctx, actor)
	return EdgeTokenList{Tokens: orEmpty(tokens)}, err
}

type addEdgeTokenRequest struct{ Body jointokens.EdgeTokenFields }

func (a *API) addEdgeToken(
	ctx context.Context,
	actor accounts.Actor,
	in *addEdgeTokenRequest,
) (jointokens.EdgeToken, error) {
	return a.JoinTokens.Create(ctx, actor, in.Body)
}

func (a *API) revokeEdgeToken(ctx context.Context, actor accounts.Actor, in *IDPath) (jointokens.EdgeToken, error) {
	return a.JoinTokens.Revoke(ctx, actor, in.ID)
}

func (a *API) revokeEdge(ctx context.Context, actor accounts.Actor, in *IDPath) (jointokens.JoinedEdge, error) {
	return a.JoinTokens.RevokeEdge(ctx, actor, in.ID)
}
