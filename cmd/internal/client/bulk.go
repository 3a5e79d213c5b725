package client

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
)

type bulk struct {
	Tag     bulkTag     `cmd:"" help:"Add tags."`
	Untag   bulkUntag   `cmd:"" help:"Take tags off."`
	Expire  bulkExpire  `cmd:"" help:"Set the expiry."`
	Replace bulkReplace `cmd:"" help:"Replace the beginning of destinations, and keep each one's query."`
	Disable bulkDisable `cmd:"" help:"Stop the links."`
	Enable  bulkEnable  `cmd:"" help:"Let them work again."`
	Delete  bulkDelete  `cmd:"" help:"Delete them."`
	List    listEdits   `cmd:"" help:"List the newest bulk edits."`
	Cancel  cancelEdit  `cmd:"" help:"Stop a bulk edit. What it has done stays."`
}

// manyLinks is a command that edits those that pass a filter.
type manyLinks struct {
	All    bool `group:"Filter" help:"In place of a filter: all the workspace's links."`
	Yes    bool `short:"y" xor:"ask" help:"Go ahead without asking."`
	DryRun bool `short:"n" xor:"ask" help:"Only show the count."`
	filter
	server
}

// edit shows the count, and makes the change if that still holds.
func (c *manyLinks) edit(ctx context.Context, edit fields) error {
	edit["filter"] = c.object()
	edit["all"] = c.All
	var (
		raw     json.RawMessage
		preview struct {
			Name     string
			Links    int
			Problems []object
		}
	)
	if err := c.call(ctx, post("/bulk-edits/preview", edit), &raw, &preview); err != nil {
		return err
	}
	if !c.JSON {
		printSamples(raw)
		printProblems(os.Stdout, preview.Problems, 0)
		fmt.Printf("%s: %s\n", plural(preview.Links, "link"), oneLine(preview.Name))
	} else if !c.Yes || preview.Links == 0 {
		fmt.Printf("%s\n", raw)
	}
	if c.DryRun || preview.Links == 0 {
		return nil
	}
	if !c.Yes && !agreed(ctx) {
		return usage("nothing was changed; --yes goes ahead")
	}
	edit["expect"] = preview.Links
	j, err := c.job(ctx, post("/bulk-edits", edit))
	if err == nil {
		j, err = c.follow(ctx, "bulk-edits", j)
	}
	if err != nil {
		return err
	}
	if c.JSON {
		fmt.Printf("%s\n", j.raw)
	} else {
		printProblems(os.Stderr, j.Problems, j.Failed)
		fmt.Println(j.counts("link"))
	}
	return j.check("link")
}

func agreed(ctx context.Context) bool {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return false
	}
	fmt.Fprint(os.Stderr, "Go ahead? [y/N] ")
	answer := make(chan string, 1)
	go func() { // after an interrupt, it ends with the program
		text, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(text))
	}()
	select {
	case text := <-answer:
		return text == "y" || text == "yes"
	case <-ctx.Done():
		return false
	}
}

func printSamples(answer json.RawMessage) {
	var o object
	if json.Unmarshal(answer, &o) == nil && len(o.list("samples")) > 0 {
		table("samples", "short_url", "state", "created_at", "expires_at", "clicks", "tags", "title", "url")(o)
	}
}

type bulkTag struct {
	Tags []string `arg:""`
	manyLinks
}

func (c *bulkTag) Run(ctx context.Context) error { return c.edit(ctx, fields{"add_tags": c.Tags}) }

type bulkUntag struct {
	Tags []string `arg:""`
	manyLinks
}

func (c *bulkUntag) Run(ctx context.Context) error { return c.edit(ctx, fields{"remove_tags": c.Tags}) }

type bulkExpire struct {
	When string `arg:"" help:"A date or a time in the workspace's zone, a span such as 30d, or never."`
	manyLinks
}

func (c *bulkExpire) Run(ctx context.Context) error { return c.edit(ctx, fields{"expires_at": c.When}) }

type bulkReplace struct {
	Old string `arg:"" help:"The wrong prefix, as https://example.com/sale."`
	New string `arg:"" help:"The right one."`
	manyLinks
}

func (c *bulkReplace) Run(ctx context.Context) error {
	return c.edit(ctx, fields{"replace": fields{"from": c.Old, "to": c.New}})
}

type bulkDisable struct {
	Reason string `help:"Kept with each link, and never shown to visitors."`
	Abuse  *bool  `negatable:"" help:"Stop for the abuse desk, so that the owner cannot enable. It is the default for moderators and admins."`
	manyLinks
}

func (c *bulkDisable) Run(ctx context.Context) error {
	body := fields{"disabled": true, "reason": c.Reason}
	set(body, "abuse", c.Abuse)
	return c.edit(ctx, body)
}

type bulkEnable struct{ manyLinks }

func (c *bulkEnable) Run(ctx context.Context) error { return c.edit(ctx, fields{"disabled": false}) }

type bulkDelete struct{ manyLinks }

func (c *bulkDelete) Run(ctx context.Context) error { return c.edit(ctx, fields{"delete": true}) }

type listEdits struct{ jobList }

func (c *listEdits) Run(ctx context.Context) error { return c.print(ctx, "bulk-edits") }

type cancelEdit struct {
	ID string `arg:""`
	server
}

func (c *cancelEdit) Run(ctx context.Context) error {
	return c.do(ctx, post(at("bulk-edits", c.ID, "cancel"), nil), jobState)
}
