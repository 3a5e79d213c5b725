package client

import (
	"context"
	"fmt"

	"github.com/edgelink/edgelink/internal/plainjson"
)

type checkLink struct {
	Link string `arg:"" optional:"" help:"A short URL, a code, or an id."`
	URL  string `help:"Check this destination instead of a link."`
	apiClient
}

// Run fails if a destination is broken.
func (c *checkLink) Run(ctx context.Context) (err error) {
	r := post("/checks", fields{"url": c.URL})
	if (c.Link == "") == (c.URL == "") {
		return usageErrorf("name a link, or a destination with --url")
	}
	if c.Link != "" {
		id, err := c.linkID(ctx, c.Link)
		if err != nil {
			return err
		}
		r = post(apiPath("links", id, "check"), nil)
	}
	var answer object
	if err := c.call(ctx, r, &answer); err != nil {
		return err
	}
	checks := answer.list("checks")
	if c.URL != "" {
		checks = []object{answer}
	}
	if c.JSON {
		fmt.Printf("%s\n", plainjson.Encode(answer))
	}
	for _, check := range checks {
		if check.text("broken") == "true" {
			err = exitErrorf(exitSomeFailed, "%s is broken", check.text("url"))
		}
		if !c.JSON {
			tablePrinter("chain", "status", "url")(check)
			detailsPrinter("title", "error")(check)
		}
	}
	return err
}
