package client

import (
	"context"
	"fmt"
	"os"
	"strings"
)

type edges struct {
	List        listEdges       `cmd:"" default:"withargs" help:"List the registered edges."`
	Remove      removeEdge      `cmd:"" help:"Unregister a stopped edge, so that receipts no longer wait for it."`
	Token       addEdgeToken    `cmd:"" help:"Create a token with which edges join over HTTPS, and print it."`
	Tokens      listEdgeTokens  `cmd:"" help:"List the join tokens, and the edges that have joined with them."`
	Revoke      revokeEdge      `cmd:"" help:"Shut out an edge that has joined with a token. It stops and deletes its links."`
	RevokeToken revokeEdgeToken `cmd:"" help:"Let no more edges join with a token."`
}

var edgeTable = tablePrinter("edges", "name", "live", "lag", "click_backlog_bytes", "last_seen", "id", "store.state")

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

type addEdgeToken struct {
	Name    string  `arg:"" help:"A name that says which edges the token is for."`
	Expires *string `placeholder:"WHEN" help:"Until when edges may join: an RFC 3339 time, a date, or a span from now such as 1h."`
	apiClient
}

func (c *addEdgeToken) Run(ctx context.Context) error {
	body := fields{"name": c.Name}
	setTime(body, "expires_at", c.Expires)
	return c.callAndPrint(ctx, post("/edge-tokens", body), func(answer object) {
		fmt.Println(answer.text("token"))
		fmt.Fprintln(os.Stderr, "On each new edge, run:", answer.text("command"))
		fmt.Fprintln(os.Stderr, "Add --listen :80 to open the edge to visitors.")
		if !strings.Contains(answer.text("command"), " https://") {
			fmt.Fprintln(os.Stderr, "For an edge on another machine, give the server an --admin-url with https.")
		}
	})
}

type listEdgeTokens struct{ apiClient }

func (c *listEdgeTokens) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, get("/edge-tokens", nil), func(answer object) {
		tablePrinter("tokens", "name", "expires_at", "revoked_at", "id")(answer)
		for _, token := range answer.list("tokens") {
			if len(token.list("edges")) > 0 {
				fmt.Printf("\nJoined with %s:\n", token.text("name"))
				tablePrinter("edges", "name", "joined_at", "revoked_at", "id")(token)
			}
		}
	})
}

type revokeEdge struct {
	ID string `arg:""`
	apiClient
}

func (c *revokeEdge) Run(ctx context.Context) error {
	request := post(apiPath("edges", c.ID, "revoke"), nil)
	return c.callAndPrint(ctx, request, detailsPrinter("id", "name", "revoked_at"))
}

type revokeEdgeToken struct {
	ID string `arg:""`
	apiClient
}

func (c *revokeEdgeToken) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, del(apiPath("edge-tokens", c.ID)), detailsPrinter("id", "name", "revoked_at"))
}
