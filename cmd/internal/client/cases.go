package client

import (
	"context"
	"fmt"
	"maps"

	"github.com/alecthomas/kong"
)

// targetFlags holds the flags that select a creator, a key, a workspace or a link.
type targetFlags struct {
	Creator   string `xor:"target" placeholder:"WHO" help:"A user's email address or id."`
	KeyID     string `xor:"target" placeholder:"ID" help:"An API key's id."`
	Of        string `xor:"target" name:"of-workspace" placeholder:"NAME" help:"A whole workspace."`
	ShortLink string `xor:"target" name:"link" placeholder:"LINK" help:"One link: its short URL or its id."`
}

func (f targetFlags) body() fields {
	return fields{"creator": f.Creator, "key": f.KeyID, "workspace": f.Of, "link": f.ShortLink}
}

type takedown struct {
	Host       string `xor:"target" help:"A destination's host, or a URL on that host. It may be defanged."`
	Subdomains bool   `help:"Include all subdomains of --host."`
	Prefix     string `xor:"target" help:"The start of a destination, as example.com/path."`
	targetFlags
	Reason string `help:"The reason, which is stored with the case and never shown to visitors or owners."`
	Warn   bool   `help:"Show a warning page before the links instead of blocking them."`
	Yes    bool   `short:"y" xor:"ask" help:"Do not ask for confirmation."`
	DryRun bool   `short:"n" xor:"ask" help:"Only show which links match."`
	apiClient
}

func (c *takedown) Run(ctx context.Context) error {
	body := c.body()
	maps.Copy(
		body,
		fields{"host": c.Host, "subdomains": c.Subdomains, "prefix": c.Prefix, "reason": c.Reason, "warn": c.Warn},
	)
	if !c.Yes {
		err := c.callAndPrint(ctx, post("/takedowns/preview", body), printTakedownPreview)
		if err != nil || c.DryRun {
			return err
		}
		if !confirm(ctx) {
			return usageErrorf("nothing was stopped; --yes goes ahead")
		}
	}
	return c.callAndPrint(ctx, post("/takedowns", body), printCaseResult)
}

func printTakedownPreview(o object) {
	if len(o.list("hottest")) > 0 {
		tablePrinter("hottest", "short_url", "state", "clicks", "creator", "url")(o)
	}
	fmt.Printf("%s: %s in %s\n", o.text("subject"), o.count("links", "link"), o.count("workspaces", "workspace"))
	if domains := o.text("domains"); domains != "" {
		fmt.Println("Also the root, not-found or support URL of:", domains)
	}
}

func printCaseResult(o object) {
	effects := map[string]string{
		"none":   "free of it",
		"warn":   "behind a warning",
		"review": "in review",
		"block":  "blocked",
	}
	effect := effects[o.text("effect")]
	fmt.Printf("Case %s, %s: %s %s, %s\n", o.text("id"), o.text("subject"), o.count("links", "link"), effect,
		o.text("receipt.status"))
}

type cases struct {
	List    listCases  `cmd:"" default:"withargs" help:"List the review queue."`
	Show    showCase   `cmd:"" help:"Show a case, with its decisions, reports and links."`
	Approve decideCase `cmd:"" help:"Close a case, and let its links redirect."`
	Warn    decideCase `cmd:"" help:"Show a warning page before a case's links."`
	Block   decideCase `cmd:"" help:"Block a case's links."`
	Undo    decideCase `cmd:"" help:"Undo a case's last decision, or a takedown."`
}

type listCases struct {
	State string `default:"open" enum:"open,closed,all" help:"Which cases to list: open, closed or all (${default})."`
	Kind  string `help:"Only cases of this kind: takedown, new_host, keyword, report, traffic, scanner or feed."`
	Limit string `default:"50" placeholder:"N" help:"The maximum number of cases to list (${default})."`
	apiClient
}

func (c *listCases) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, get("/cases", map[string]string{"state": c.State, "kind": c.Kind, "limit": c.Limit}),
		tablePrinter("cases", "id", "kind", "open", "effect", "links", "reports", "subject"))
}

type showCase struct {
	ID string `arg:""`
	apiClient
}

func (c *showCase) Run(ctx context.Context) error {
	var reports, links object
	if !c.JSON {
		if err := c.call(ctx, get(apiPath("cases", c.ID, "reports"), nil), &reports); err != nil {
			return err
		}
		firstLinks := get(apiPath("cases", c.ID, "links"), map[string]string{"limit": "20"})
		if err := c.call(ctx, firstLinks, &links); err != nil {
			return err
		}
		delete(links, "next")
	}
	return c.callAndPrint(ctx, get(apiPath("cases", c.ID), nil), func(o object) {
		detailsPrinter(
			"id",
			"kind",
			"subject",
			"workspace_id",
			"open",
			"effect",
			"links",
			"settled",
			"receipt.status",
		)(
			o,
		)
		printSection(o, "decisions", "time", "actor.name", "action", "effect", "reason")
		printSection(reports, "reports", "time", "network", "category", "contact", "details")
		printSection(links, "links", "short_url", "state", "clicks", "creator", "url")
	})
}

// printSection prints a blank line and a table, unless the table has no rows.
func printSection(o object, list string, columns ...string) {
	if len(o.list(list)) > 0 {
		fmt.Println()
		tablePrinter(list, columns...)(o)
	}
}

// decideCase implements approve, warn, block and undo. The command's name is the action.
type decideCase struct {
	ID     string `arg:""`
	Reason string `help:"The reason, which is stored with the decision."`
	Expect *int   `placeholder:"N" help:"Decide only if the case still has exactly this many links."`
	apiClient
}

func (c *decideCase) Run(ctx context.Context, parsed *kong.Context) error {
	body := fields{"reason": c.Reason}
	setIfGiven(body, "expect", c.Expect)
	return c.callAndPrint(ctx, post(apiPath("cases", c.ID, parsed.Selected().Name), body), printCaseResult)
}

var lookUpDetails = detailsPrinter(
	"short_url", "id", "state", "url", "fallback_url", "rules", "split",
	"workspace_id", "creator", "created_at", "clicks",
)

type lookUp struct {
	Text  string `arg:"" help:"A short URL, a link's id, a destination or a pattern. It may be defanged."`
	Limit string `default:"20" placeholder:"N" help:"The maximum number of links to show (${default})."`
	apiClient
}

func (c *lookUp) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, get("/lookup", map[string]string{"q": c.Text, "limit": c.Limit}), func(o object) {
		for _, l := range o.list("links") {
			lookUpDetails(l)
			printSection(l, "past_destinations", "until", "url")
			printSection(l, "cases", "id", "kind", "open", "effect", "subject")
			fmt.Println()
		}
		fmt.Println(o.count("total", "link"))
		if o.text("refusal") != "" {
			fmt.Println("A new link would be refused:", o.text("refusal"))
		}
	})
}
