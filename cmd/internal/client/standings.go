package client

import (
	"context"
)

type standings struct {
	List listStandings `cmd:"" default:"withargs" help:"List the standings."`
	Set  setStanding   `cmd:"" help:"Set the standing of a workspace, a creator, a key or a link."`
}

var standingFields = []string{
	"subject",
	"name",
	"trusted",
	"exempt",
	"rate",
	"max_links",
	"max_links_per_day",
	"reason",
}

type listStandings struct{ apiClient }

func (c *listStandings) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, get("/standings", nil), tablePrinter("standings", standingFields...))
}

type setStanding struct {
	targetFlags
	Trusted        string `enum:",yes,no,default" default:"" help:"Whether links to a new host skip review: yes, no or default."`
	Exempt         *bool  `negatable:"" help:"Exempt the links from automatic actions and from traffic checks."`
	Rate           *int   `placeholder:"N" help:"How many links each key or user may make or edit in a minute. 0 uses the policy's rates."`
	MaxLinks       *int   `placeholder:"N" help:"A workspace's quota of links. 0 means no quota."`
	MaxLinksPerDay *int   `placeholder:"N" help:"A workspace's quota of new links for each day in UTC. 0 means no quota."`
	Reason         string `help:"The reason, which is stored with the standing."`
	apiClient
}

func (c *setStanding) Run(ctx context.Context) error {
	body := c.body()
	body["reason"] = c.Reason
	if c.Trusted != "" {
		body["trusted"] = fields{"yes": true, "no": false}[c.Trusted]
	}
	setIfGiven(body, "exempt", c.Exempt)
	setIfGiven(body, "rate", c.Rate)
	setIfGiven(body, "max_links", c.MaxLinks)
	setIfGiven(body, "max_links_per_day", c.MaxLinksPerDay)
	return c.callAndPrint(ctx, patch("/standings", body), detailsPrinter(standingFields...))
}
