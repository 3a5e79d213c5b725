package client

import "context"

type demo struct {
	Force bool `help:"Add the demo data even if the installation already has links."`
	apiClient
}

func (c *demo) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, post("/demo", fields{"force": c.Force}), detailsPrinter("workspace", "links", "clicks"))
}
