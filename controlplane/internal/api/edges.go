package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/changes"
)

func (a *API) edgeRoutes(r router) {
	route(r, get("list-edges", "/edges", "List the registered edges"), a.listEdges)
	route(r, huma.Operation{
		OperationID: "remove-edge", Method: http.MethodDelete, Path: "/edges/{id}",
		Summary: "Remove a stopped edge, and list those that remain",
	}, a.removeEdge)
	route(r, get("get-receipt", "/receipts/{seq}", "Check on an earlier write"), a.getReceipt)
}

// EdgeList is the register of edges.
type EdgeList struct {
	Edges []changes.Edge `json:"edges" nullable:"false"`
}

func (a *API) listEdges(ctx context.Context, _ accounts.Actor, _ *struct{}) (EdgeList, error) {
	edges, err := a.Changes.Edges(ctx)
	return EdgeList{edges}, err
}

type edgePath struct {
	ID string `path:"id"`
}

func (a *API) removeEdge(ctx context.Context, actor accounts.Actor, in *edgePath) (EdgeList, error) {
	if err := a.Changes.RemoveEdge(ctx, in.ID); err != nil {
		return EdgeList{}, err
	}
	return a.listEdges(ctx, actor, nil)
}

type receiptPath struct {
	Seq int64 `path:"seq"`
}

func (a *API) getReceipt(ctx context.Context, _ accounts.Actor, in *receiptPath) (changes.Receipt, error) {
	return a.Changes.Receipt(ctx, in.Seq)
}
