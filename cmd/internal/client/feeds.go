package client

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"
)

type feeds struct {
	List    listFeeds   `cmd:"" default:"withargs" help:"List the feeds."`
	Add     addFeed     `cmd:"" help:"Add a feed from a URL or a file, or replace it."`
	Refresh refreshFeed `cmd:"" help:"Fetch a feed now."`
	Approve approveFeed `cmd:"" help:"Put the update in force that waits."`
	Remove  removeFeed  `cmd:"" help:"Remove a feed, and lift its blocks."`
}

func printFeed(o object) {
	details("name", "source", "every_minutes", "entries", "skipped", "updated_at", "error")(o)
	if waiting := o.object("waiting"); waiting != nil {
		fmt.Printf("An update of %s would block %s, and waits for: edgelink feeds approve %s\n",
			waiting.count("entries", "pattern"), waiting.count("links", "link"), o.text("name"))
	}
}

type listFeeds struct{ server }

func (c *listFeeds) Run(ctx context.Context) error {
	return c.do(
		ctx,
		get("/feeds", nil),
		table("feeds", "name", "source", "entries", "updated_at", "waiting.links", "error"),
	)
}

type oneFeed struct {
	Name string `arg:""`
	server
}

type feedDecision struct {
	oneFeed
	Reason string `help:"Kept in the audit log."`
}

func (c *feedDecision) request(method string, below ...string) request {
	return request{
		method: method,
		path:   at(append([]string{"feeds", c.Name}, below...)...),
		query:  map[string]string{"reason": c.Reason},
	}
}

type addFeed struct {
	feedDecision
	Source string        `arg:"" predictor:"file" help:"A URL, a file, or - for standard input: a hosts file, a plain list or URLhaus's CSV."`
	Every  time.Duration `default:"1h" help:"How often a URL is fetched (${default})."`
}

func (c *addFeed) Run(ctx context.Context) error {
	if strings.Contains(c.Source, "://") {
		body := fields{"url": c.Source, "every_minutes": int(c.Every.Minutes()), "reason": c.Reason}
		return c.do(ctx, request{method: http.MethodPut, path: at("feeds", c.Name), body: body}, printFeed)
	}
	file, err := openFile(c.Source)
	if err != nil {
		return err
	}
	defer file.Close()
	r := c.request(http.MethodPut, "file")
	r.file = &upload{file, -1}
	return c.do(ctx, r, printFeed)
}

type refreshFeed struct{ oneFeed }

func (c *refreshFeed) Run(ctx context.Context) error {
	return c.do(ctx, post(at("feeds", c.Name, "refresh"), nil), printFeed)
}

type approveFeed struct{ feedDecision }

func (c *approveFeed) Run(ctx context.Context) error {
	return c.do(ctx, c.request(http.MethodPost, "approve"), printFeed)
}

type removeFeed struct{ feedDecision }

func (c *removeFeed) Run(ctx context.Context) error {
	return c.do(ctx, c.request(http.MethodDelete), line("name"))
}
