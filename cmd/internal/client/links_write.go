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

// linkFlags holds a flag for each field of a link. In an edit, an empty value clears the field.
//
// A flag whose value is sent unchanged needs only its line here, with a field tag that names its JSON field.
// [linkFlags.body] converts the flags that have no such tag.
type linkFlags struct {
	Title         *string  `field:"title" help:"A title for the link in your own lists."`
	Notes         *string  `field:"notes" help:"Notes for your own team."`
	Tag           []string `field:"tags" sep:"none" help:"A tag for the link. The flag may be repeated. In an edit, the given tags replace all tags."`
	Starts        *string  `placeholder:"WHEN" help:"When the link starts to work: an RFC 3339 time, a date, or a span from now such as 90m or 7d."`
	Expires       *string  `placeholder:"WHEN" help:"When the link expires: an RFC 3339 time, a date, or a span from now such as 90m or 7d."`
	Fallback      *string  `field:"fallback_url" placeholder:"URL" help:"Where the link redirects to once it is expired or used up."`
	Status        *int     `field:"redirect_status" placeholder:"CODE" help:"The redirect's HTTP status: 301, 302, 307 or 308."`
	ForwardQuery  *bool    `field:"forward_query" negatable:"" help:"Add the visitor's query to the destination."`
	MaxClicks     *int64   `field:"max_clicks" xor:"limit" placeholder:"N" help:"The click limit: how many visitors may be redirected."`
	NoLimit       bool     `xor:"limit" help:"Remove the click limit."`
	Rules         *string  `placeholder:"JSON" help:"The routing rules as a JSON list, or @FILE to read them from a file."`
	Split         []string `sep:"none" placeholder:"[WEIGHT=]URL" help:"A destination of a split. Repeat the flag for each destination."`
	OpenInBrowser *bool    `field:"open_in_browser" negatable:"" help:"Ask visitors in an app, such as WeChat, to use their browser."`
	Password      *bool    `negatable:"" help:"Protect the link with a password, which is asked for or read from standard input."`
	MembersOnly   *bool    `field:"members_only" negatable:"" help:"Let only the workspace's members open the link."`
	utmFlags
}

// utmFlags holds a flag for each field of a link's utm object.
type utmFlags struct {
	UTMSource   *string `field:"source" name:"utm-source" placeholder:"TEXT" help:"The utm_source parameter to add to the destination."`
	UTMMedium   *string `field:"medium" name:"utm-medium" placeholder:"TEXT" help:"The utm_medium parameter to add to the destination."`
	UTMCampaign *string `field:"campaign" name:"utm-campaign" placeholder:"TEXT" help:"The utm_campaign parameter to add to the destination."`
	UTMTerm     *string `field:"term" name:"utm-term" placeholder:"TEXT" help:"The utm_term parameter to add to the destination."`
	UTMContent  *string `field:"content" name:"utm-content" placeholder:"TEXT" help:"The utm_content parameter to add to the destination."`
}

// splitPattern matches a value of --split: an optional weight, and a URL.
var splitPattern = regexp.MustCompile(`^(?:(\d{1,9})=)?(?s)(.*)$`)

// body returns the request body for the flags that were given. The API replaces the UTM fields as a whole, so the given
// UTM flags are merged into utm, the link's current values.
func (f linkFlags) body(utm object) (body fields, err error) {
	body = taggedFields(f)
	if f.NoLimit {
		body["max_clicks"] = nil
	}
	setTime(body, "starts_at", f.Starts)
	setTime(body, "expires_at", f.Expires)
	if f.Split != nil {
		split := []fields{}
		for _, text := range slices.DeleteFunc(f.Split, func(text string) bool { return text == "" }) {
			m := splitPattern.FindStringSubmatch(text)
			weight, _ := strconv.Atoi(cmp.Or(m[1], "1"))
			split = append(split, fields{"url": m[2], "weight": weight})
		}
		body["split"] = split
	}
	given := taggedFields(f.utmFlags)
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
			if err != nil {
				return nil, err
			}
		}
	}
	if err := setJSON(body, "rules", f.Rules); err != nil {
		return nil, err
	}
	return body, nil
}

type shorten struct {
	URL            string `arg:"" help:"Where the link leads."`
	Code           string `help:"A custom code."`
	Domain         string `placeholder:"HOST" help:"A short domain other than the default."`
	Reuse          bool   `help:"Return an existing live link with the same URL and settings, if there is one."`
	IdempotencyKey string `placeholder:"TEXT" help:"A unique text that makes the command safe to repeat: a repeat returns the same link."`
	linkFlags
	apiClient
}

func (c *shorten) Run(ctx context.Context) error {
	for _, flag := range []*string{c.Starts, c.Expires} {
		_, relative := fromNow(flag)
		if relative && (c.Reuse || c.IdempotencyKey != "") {
			return usageErrorf(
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
	return c.callAndPrint(
		ctx,
		request{method: http.MethodPost, path: "/links", body: body, idempotencyKey: c.IdempotencyKey},
		func(l object) {
			linePrinter("short_url")(l)
			if l.text("state") == "in_review" {
				fmt.Fprintln(os.Stderr, "It will redirect once a moderator has approved it.")
			}
		},
	)
}

type editLink struct {
	URL *string `help:"The new destination."`
	linkFlags
	linkArg
}

func (c *editLink) Run(ctx context.Context) error {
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
	setIfGiven(body, "url", c.URL)
	if len(body) == 0 {
		return usageErrorf("say what to change, as with --url or --title")
	}
	return c.callAndPrint(ctx, patch(path, body), linkDetails)
}

var linkStatusLine = linePrinter("short_url", "state", "receipt.status")

type disableLink struct {
	Reason string `help:"The reason, which is stored with the link and never shown to visitors."`
	Abuse  *bool  `negatable:"" help:"Disable the link as a moderator, so that its owner cannot enable it. This is the default for moderators and admins."`
	linkArg
}

func (c *disableLink) Run(ctx context.Context) error {
	body := fields{"reason": c.Reason}
	setIfGiven(body, "abuse", c.Abuse)
	return c.callOnLink(ctx, post("/disable", body), linkStatusLine)
}

type enableLink struct{ linkArg }

func (c *enableLink) Run(ctx context.Context) error {
	return c.callOnLink(ctx, post("/enable", nil), linkStatusLine)
}

type deleteLink struct{ linkArg }

func (c *deleteLink) Run(ctx context.Context) error {
	return c.callOnLink(ctx, request{method: http.MethodDelete}, linkStatusLine)
}

type undoEdit struct {
	Entry string `placeholder:"ID" help:"The id of the entry in the link's history to undo. The default is the newest."`
	linkArg
}

func (c *undoEdit) Run(ctx context.Context) error {
	return c.callOnLink(ctx, post("/undo", fields{"entry": c.Entry}), linkDetails)
}
