package client

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/alecthomas/kong"
)

type feeds struct {
	List    listFeeds  `cmd:"" default:"withargs" help:"List the feeds."`
	Add     addFeed    `cmd:"" help:"Add a feed from a URL or a file, or replace it."`
	Refresh actOnFeed  `cmd:"" help:"Fetch a feed now."`
	Approve actOnFeed  `cmd:"" help:"Put the update in force that waits."`
	Remove  removeFeed `cmd:"" help:"Remove a feed, and lift its blocks."`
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
	return c.do(ctx, get("/feeds", nil), table("feeds", "name", "source", "entries", "updated_at", "waiting.links", "error"))
}

type oneFeed struct {
	Name string `arg:""`
	server
}

type addFeed struct {
	oneFeed
	Source string        `arg:"" predictor:"file" help:"A URL, a file, or - for standard input: a hosts file, a plain list or URLhaus's CSV."`
	Every  time.Duration `default:"1h" help:"How often a URL is fetched (${default})."`
}

func (c *addFeed) Run(ctx context.Context) error {
	if strings.Contains(c.Source, "://") {
		body := fields{"url": c.Source, "every_minutes": int(c.Every.Minutes())}
		return c.do(ctx, request{method: http.MethodPut, path: at("feeds", c.Name), body: body}, printFeed)
	}
	file, err := openFile(c.Source)
	if err != nil {
		return err
	}
	defer file.Close()
	return c.do(ctx, request{method: http.MethodPut, path: at("feeds", c.Name, "file"), file: &upload{file, -1}}, printFeed)
}

type actOnFeed struct{ oneFeed }

func (c *actOnFeed) Run(ctx context.Context, line *kong.Context) error {
	return c.do(ctx, post(at("feeds", c.Name, line.Selected().Name), nil), printFeed)
}

type removeFeed struct{ oneFeed }

func (c *removeFeed) Run(ctx context.Context) error {
	return c.do(ctx, request{method: http.MethodDelete, path: at("feeds", c.Name)}, line("name"))
}
