package client

import (
	"context"
)

type edges struct {
	List   listEdges  `cmd:"" default:"withargs" help:"List the registered edges."`
	Remove removeEdge `cmd:"" help:"Unregister a stopped edge, so that receipts no longer wait for it."`
}

var edgeTable = tablePrinter("edges", "name", "live", "lag", "click_backlog_bytes", "last_seen", "id")

type listEdges struct{ apiClient }

func (c *listEdges) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, get("/edges", nil), edgeTable)
}

type removeEdge struct {
	ID string `arg:""`
	apiClient
}

func (c *removeEdge) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, del(apiPath("edges", c.ID)), edgeTable)
}
