package client

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
)

// linkFlags is the fields of a link. In an edit, an empty value clears one.
type linkFlags struct {
	Title         *string  `help:"For your own lists."`
	Notes         *string  `help:"For your own team."`
	Tag           []string `sep:"none" help:"May be repeated. In an edit, replaces all tags."`
	Starts        *string  `placeholder:"WHEN" help:"An RFC 3339 time, a date, or how long from now, as in 90m or 7d."`
	Expires       *string  `placeholder:"WHEN" help:"The same for its end."`
	Fallback      *string  `placeholder:"URL" help:"Where it leads once it is expired or used up."`
	Status        *int     `placeholder:"CODE" help:"301, 302, 307 or 308."`
	ForwardQuery  *bool    `negatable:"" help:"Add the visitor's query to the destination."`
	MaxClicks     *int64   `xor:"limit" placeholder:"N" help:"How many people may get through."`
	NoLimit       bool     `xor:"limit" help:"Lift that limit."`
	Rules         *string  `placeholder:"JSON" help:"A list of rules, or @FILE."`
	Split         []string `sep:"none" placeholder:"[WEIGHT=]URL" help:"Repeat it for each destination of a split."`
	OpenInBrowser *bool    `negatable:"" help:"Ask visitors in an app, such as WeChat, to use their browser."`
	Password      *bool    `negatable:"" help:"Protect it with a password, which is asked for or read from standard input."`
	MembersOnly   *bool    `negatable:"" help:"Only for the workspace's members."`
	UTMSource     *string  `name:"utm-source" placeholder:"TEXT" help:"Added to the destination, as are the other UTM fields."`
	UTMMedium     *string  `name:"utm-medium" placeholder:"TEXT"`
	UTMCampaign   *string  `name:"utm-campaign" placeholder:"TEXT"`
	UTMTerm       *string  `name:"utm-term" placeholder:"TEXT"`
	UTMContent    *string  `name:"utm-content" placeholder:"TEXT"`
}

var weighted = regexp.MustCompile(`^(?:(\d{1,9})=)?(?s)(.*)$`)

// body keeps those of a link's UTM fields that no flag names.
func (f linkFlags) body(utm object) (body fields, err error) {
	body = fields{}
	set(body, "title", f.Title)
	set(body, "notes", f.Notes)
	set(body, "fallback_url", f.Fallback)
	set(body, "redirect_status", f.Status)
	set(body, "forward_query", f.ForwardQuery)
	set(body, "max_clicks", f.MaxClicks)
	if f.NoLimit {
		body["max_clicks"] = nil
	}
	set(body, "open_in_browser", f.OpenInBrowser)
	set(body, "members_only", f.MembersOnly)
	setTime(body, "starts_at", f.Starts)
	setTime(body, "expires_at", f.Expires)
	if f.Tag != nil {
		body["tags"] = f.Tag
	}
	if f.Split != nil {
		split := []fields{}
		for _, text := range slices.DeleteFunc(f.Split, func(text string) bool { return text == "" }) {
			m := weighted.FindStringSubmatch(text)
			weight, _ := strconv.Atoi(cmp.Or(m[1], "1"))
			split = append(split, fields{"url": m[2], "weight": weight})
		}
		body["split"] = split
	}
	given := fields{}
	for name, flag := range map[string]*string{"source": f.UTMSource, "medium": f.UTMMedium, "campaign": f.UTMCampaign, "term": f.UTMTerm, "content": f.UTMContent} {
		set(given, name, flag)
	}
	if len(given) > 0 {
		all := fields{}
		for name, value := range utm {
			all[name] = value
		}
		maps.Copy(all, given)
		body["utm"] = all
	}
	if f.Password != nil {
		body["password"] = nil
		if *f.Password {
			body["password"], err = askPassword()
		}
	}
	return body, cmp.Or(err, setJSON(body, "rules", f.Rules))
}

type shorten struct {
	URL            string `arg:"" help:"Where the link leads."`
	Code           string `help:"A custom code."`
	Domain         string `placeholder:"HOST" help:"A short domain other than the default."`
	Reuse          bool   `help:"Take a live link with the same URL and settings, if there is one."`
	IdempotencyKey string `placeholder:"TEXT" help:"Makes it safe to run the command again."`
	linkFlags
	server
}

func (c *shorten) Run(ctx context.Context) error {
	for _, flag := range []*string{c.Starts, c.Expires} {
		if _, moving := fromNow(flag); moving && (c.Reuse || c.IdempotencyKey != "") {
			return usage(
				"%s is another time at each run; with --reuse or --idempotency-key, give a date or a time",
				*flag,
			)
		}
	}
	body, err := c.body(nil)
	if err != nil {
		return err
	}
	maps.Copy(body, fields{"url": c.URL, "code": c.Code, "domain": c.Domain, "reuse": c.Reuse})
	return c.do(
		ctx,
		request{method: http.MethodPost, path: "/links", body: body, idempotencyKey: c.IdempotencyKey},
		func(l object) {
			line("short_url")(l)
			if l.text("state") == "in_review" {
				fmt.Fprintln(os.Stderr, "It will redirect once a moderator has approved it.")
			}
		},
	)
}

type edit struct {
	URL *string `help:"The new destination."`
	linkFlags
	oneLink
}

func (c *edit) Run(ctx context.Context) error {
	path, err := c.path(ctx)
	if err != nil {
		return err
	}
	var before object
	if err := c.call(ctx, get(path, nil), &before); err != nil {
		return err
	}
	body, err := c.body(before.object("utm"))
	if err != nil {
		return err
	}
	set(body, "url", c.URL)
	if len(body) == 0 {
		return usage("say what to change, as with --url or --title")
	}
	return c.do(ctx, request{method: http.MethodPatch, path: path, body: body}, linkDetails)
}

var outcome = line("short_url", "state", "receipt.status")

type disable struct {
	Reason string `help:"Kept with the link, and never shown to visitors."`
	Abuse  *bool  `negatable:"" help:"Stop for the abuse desk, so that the owner cannot enable. It is the default for moderators and admins."`
	oneLink
}

func (c *disable) Run(ctx context.Context) error {
	body := fields{"reason": c.Reason}
	set(body, "abuse", c.Abuse)
	return c.doBelow(ctx, post("/disable", body), outcome)
}

type enable struct{ oneLink }

func (c *enable) Run(ctx context.Context) error { return c.doBelow(ctx, post("/enable", nil), outcome) }

type deleteLink struct{ oneLink }

func (c *deleteLink) Run(ctx context.Context) error {
	return c.doBelow(ctx, request{method: http.MethodDelete}, outcome)
}

type undo struct {
	Entry string `placeholder:"ID" help:"An entry of the link's history. Without it, the newest."`
	oneLink
}

func (c *undo) Run(ctx context.Context) error {
	return c.doBelow(ctx, post("/undo", fields{"entry": c.Entry}), linkDetails)
}
