package client

import (
	"context"
	"fmt"

	"github.com/edgelink/edgelink/internal/plainjson"
)

type check struct {
	Link string `arg:"" optional:"" help:"A short URL, a code, or an id."`
	URL  string `help:"In place of a link, any destination."`
	server
}

// Run fails if a destination is broken.
func (c *check) Run(ctx context.Context) (err error) {
	r := post("/checks", fields{"url": c.URL})
	if (c.Link == "") == (c.URL == "") {
		return usage("name a link, or a destination with --url")
	} else if c.Link != "" {
		id, err := c.linkID(ctx, c.Link)
		r = post(at("links", id, "check"), nil)
		if err != nil {
			return err
		}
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
	for _, one := range checks {
		if one.text("broken") == "true" {
			err = failure{fmt.Errorf("%s is broken", one.text("url")), exitSomeFailed}
		}
		if !c.JSON {
			table("chain", "status", "url")(one)
			details("title", "error")(one)
		}
	}
	return err
}
