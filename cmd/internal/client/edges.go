package client

import (
	"context"
	"net/http"
)

type edges struct {
	List   listEdges  `cmd:"" default:"withargs" help:"List the registered edges."`
	Remove removeEdge `cmd:"" help:"Remove a stopped edge, so that receipts no longer count on it."`
}

var edgeTable = table("edges", "name", "live", "lag", "click_backlog_bytes", "last_seen", "id")

type listEdges struct{ server }

func (c *listEdges) Run(ctx context.Context) error { return c.do(ctx, get("/edges", nil), edgeTable) }

type removeEdge struct {
	ID string `arg:""`
	server
}

func (c *removeEdge) Run(ctx context.Context) error {
	return c.do(ctx, request{method: http.MethodDelete, path: at("edges", c.ID)}, edgeTable)
}
