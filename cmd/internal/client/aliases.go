package client

import (
	"context"
	"fmt"
)

type aliases struct {
	List   listAliases `cmd:"" default:"withargs" help:"List a link's other addresses."`
	Add    addAlias    `cmd:"" help:"Give a link another address."`
	Remove removeAlias `cmd:"" help:"Remove an alias, so that its address no longer works."`
}

type listAliases struct{ linkArg }

func (c *listAliases) Run(ctx context.Context) error {
	return c.callOnLink(ctx, get("", nil), printAliases)
}

func printAliases(l object) {
	for _, alias := range l.list("aliases") {
		fmt.Println(alias.text("short_url"))
	}
}

// aliasArgs name a link and one of its aliases.
type aliasArgs struct {
	linkArg
	Code   string `arg:"" help:"The alias's code."`
	Domain string `placeholder:"HOST" help:"The alias's short domain, if it is not the link's own."`
}

type addAlias struct{ aliasArgs }

func (c *addAlias) Run(ctx context.Context) error {
	return c.callOnLink(ctx, post("/aliases", fields{"code": c.Code, "domain": c.Domain}), printAliases)
}

type removeAlias struct{ aliasArgs }

func (c *removeAlias) Run(ctx context.Context) error {
	r := del("/aliases")
	r.query = map[string]string{"code": c.Code, "domain": c.Domain}
	return c.callOnLink(ctx, r, printAliases)
}
