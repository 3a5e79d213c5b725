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
	Approve approveFeed `cmd:"" help:"Apply a feed's update that is waiting for approval."`
	Remove  removeFeed  `cmd:"" help:"Remove a feed, and lift its blocks."`
}

func printFeed(o object) {
	detailsPrinter("name", "source", "every_minutes", "entries", "skipped", "updated_at", "error")(o)
	if waiting := o.object("waiting"); waiting != nil {
		fmt.Printf("An update of %s would block %s, and waits for: edgelink feeds approve %s\n",
			waiting.count("entries", "pattern"), waiting.count("links", "link"), o.text("name"))
	}
}

type listFeeds struct{ apiClient }

func (c *listFeeds) Run(ctx context.Context) error {
	return c.callAndPrint(
		ctx,
		get("/feeds", nil),
		tablePrinter("feeds", "name", "source", "entries", "updated_at", "waiting.links", "error"),
	)
}

type feedArg struct {
	Name string `arg:""`
	apiClient
}

type feedChangeFlags struct {
	feedArg
	Reason string `help:"The reason, which is stored in the audit log."`
}

func (c *feedChangeFlags) request(method string, segments ...string) request {
	return request{
		method: method,
		path:   apiPath(append([]string{"feeds", c.Name}, segments...)...),
		query:  map[string]string{"reason": c.Reason},
	}
}

type addFeed struct {
	feedChangeFlags
	Source string        `arg:"" predictor:"file" help:"A URL, a file, or - for standard input: a hosts file, a plain list or URLhaus's CSV."`
	Every  time.Duration `default:"1h" help:"How often a URL is fetched (${default})."`
}

func (c *addFeed) Run(ctx context.Context) error {
	if strings.Contains(c.Source, "://") {
		body := fields{"url": c.Source, "every_minutes": int(c.Every.Minutes()), "reason": c.Reason}
		return c.callAndPrint(ctx, put(apiPath("feeds", c.Name), body), printFeed)
	}
	file, err := openFile(c.Source)
	if err != nil {
		return err
	}
	defer file.Close()
	r := c.request(http.MethodPut, "file")
	r.file = &upload{Reader: file, size: unknownSize}
	return c.callAndPrint(ctx, r, printFeed)
}

type refreshFeed struct{ feedArg }

func (c *refreshFeed) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, post(apiPath("feeds", c.Name, "refresh"), nil), printFeed)
}

type approveFeed struct{ feedChangeFlags }

func (c *approveFeed) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, c.request(http.MethodPost, "approve"), printFeed)
}

type removeFeed struct{ feedChangeFlags }

func (c *removeFeed) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, c.request(http.MethodDelete), linePrinter("name"))
}
