package client

import "context"

type demo struct {
	Force bool `help:"Also if the installation has links."`
	server
}

func (c *demo) Run(ctx context.Context) error {
	return c.do(ctx, post("/demo", fields{"force": c.Force}), details("workspace", "links", "clicks"))
}
