package client

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strconv"

	"github.com/alecthomas/kong"
)

// party is the flags that name whose links are meant.
type party struct {
	Creator   string `xor:"target" placeholder:"WHO" help:"A user's email address or id."`
	KeyID     string `xor:"target" placeholder:"ID" help:"An API key's id."`
	Of        string `xor:"target" name:"of-workspace" placeholder:"NAME" help:"A whole workspace."`
	ShortLink string `xor:"target" name:"link" placeholder:"LINK" help:"One link: its short URL or its id."`
}

func (p party) body() fields {
	return fields{"creator": p.Creator, "key": p.KeyID, "workspace": p.Of, "link": p.ShortLink}
}

type takedown struct {
	Host       string `xor:"target" help:"A destination's host, or a URL on it, defanged or not."`
	Subdomains bool   `help:"Also all hosts below it."`
	Prefix     string `xor:"target" help:"The start of a destination, as example.com/path."`
	party
	Reason string `help:"Kept with the case, and never shown to visitors or owners."`
	Warn   bool   `help:"Put a warning page before the links in place of blocking them."`
	Yes    bool   `short:"y" xor:"ask" help:"Go ahead without asking."`
	DryRun bool   `short:"n" xor:"ask" help:"Only show what it would hit."`
	server
}

func (c *takedown) Run(ctx context.Context) error {
	body := c.body()
	maps.Copy(
		body,
		fields{"host": c.Host, "subdomains": c.Subdomains, "prefix": c.Prefix, "reason": c.Reason, "warn": c.Warn},
	)
	if !c.Yes {
		err := c.do(ctx, post("/takedowns/preview", body), func(o object) {
			if len(o.list("hottest")) > 0 {
				table("hottest", "short_url", "state", "clicks", "creator", "url")(o)
			}
			fmt.Printf(
				"%s: %s in %s\n",
				o.text("subject"),
				o.count("links", "link"),
				o.count("workspaces", "workspace"),
			)
			if domains := o.text("domains"); domains != "" {
				fmt.Println("Also the root or not-found URL of:", domains)
			}
		})
		if err != nil || c.DryRun {
			return err
		}
		if !agreed(ctx) {
			return usage("nothing was stopped; --yes goes ahead")
		}
	}
	return c.do(ctx, post("/takedowns", body), printOutcome)
}

func (o object) count(field, noun string) string {
	n, _ := strconv.Atoi(o.text(field)) // one that is left out is none
	return plural(n, noun)
}

func printOutcome(o object) {
	effect := map[string]string{"none": "free of it", "warn": "behind a warning", "review": "in review", "block": "blocked"}[o.text("effect")]
	fmt.Printf(
		"Case %s, %s: %s %s, %s\n",
		o.text("id"),
		o.text("subject"),
		o.count("links", "link"),
		effect,
		o.text("receipt.status"),
	)
}

type cases struct {
	List    listCases `cmd:"" default:"withargs" help:"List the review queue."`
	Show    showCase  `cmd:"" help:"Show a case, with its decisions, reports and links."`
	Approve decide    `cmd:"" help:"Close a case, and let its links redirect."`
	Warn    decide    `cmd:"" help:"Put a warning page before its links."`
	Block   decide    `cmd:"" help:"Block its links."`
	Undo    decide    `cmd:"" help:"Take back its last decision, or a takedown."`
}

type listCases struct {
	State string `default:"open" enum:"open,closed,all" help:"open, closed or all (${default})."`
	Kind  string `help:"takedown, new_host, keyword, report, traffic, scanner or feed."`
	Limit string `default:"50" placeholder:"N" help:"How many at most (${default})."`
	server
}

func (c *listCases) Run(ctx context.Context) error {
	return c.do(ctx, get("/cases", map[string]string{"state": c.State, "kind": c.Kind, "limit": c.Limit}),
		table("cases", "id", "kind", "open", "effect", "links", "reports", "subject"))
}

type showCase struct {
	ID string `arg:""`
	server
}

func (c *showCase) Run(ctx context.Context) error {
	var reports, links object
	if !c.JSON {
		err := cmp.Or(c.call(ctx, get(at("cases", c.ID, "reports"), nil), &reports),
			c.call(ctx, get(at("cases", c.ID, "links"), map[string]string{"limit": "20"}), &links))
		if err != nil {
			return err
		}
		delete(links, "next")
	}
	return c.do(ctx, get(at("cases", c.ID), nil), func(o object) {
		details("id", "kind", "subject", "workspace_id", "open", "effect", "links", "settled", "receipt.status")(o)
		section(o, "decisions", "time", "actor.name", "action", "effect", "reason")
		section(reports, "reports", "time", "network", "category", "contact", "details")
		section(links, "links", "short_url", "state", "clicks", "creator", "url")
	})
}

// section prints a table below something else, if it has rows.
func section(o object, list string, columns ...string) {
	if len(o.list(list)) > 0 {
		fmt.Println()
		table(list, columns...)(o)
	}
}

type decide struct {
	ID     string `arg:""`
	Reason string `help:"Kept with the decision."`
	Expect *int   `placeholder:"N" help:"Decide only if the case still has so many links."`
	server
}

func (c *decide) Run(ctx context.Context, line *kong.Context) error {
	body := fields{"reason": c.Reason}
	set(body, "expect", c.Expect)
	return c.do(ctx, post(at("cases", c.ID, line.Selected().Name), body), printOutcome)
}

type lookUp struct {
	Text  string `arg:"" help:"A short URL, a link's id, a destination or a pattern, defanged or not."`
	Limit string `default:"20" placeholder:"N" help:"How many links at most (${default})."`
	server
}

func (c *lookUp) Run(ctx context.Context) error {
	return c.do(ctx, get("/lookup", map[string]string{"q": c.Text, "limit": c.Limit}), func(o object) {
		for _, l := range o.list("links") {
			details(
				"short_url",
				"id",
				"state",
				"url",
				"fallback_url",
				"rules",
				"split",
				"workspace_id",
				"creator",
				"created_at",
				"clicks",
			)(
				l,
			)
			section(l, "past_destinations", "until", "url")
			section(l, "cases", "id", "kind", "open", "effect", "subject")
			fmt.Println()
		}
		fmt.Println(o.count("total", "link"))
		if o.text("refusal") != "" {
			fmt.Println("A new link would be refused:", o.text("refusal"))
		}
	})
}
