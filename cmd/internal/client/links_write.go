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
	ForwardPath   *bool    `field:"forward_path" negatable:"" help:"Answer for the paths below the code too, and add them to the destination's path."`
	MaxClicks     *int64   `field:"max_clicks" xor:"limit" placeholder:"N" help:"The click limit: how many visitors may be redirected."`
	NoLimit       bool     `xor:"limit" help:"Remove the click limit."`
	Rules         *string  `placeholder:"JSON" help:"The routing rules as a JSON list, or @FILE to read them from a file."`
	Split         []string `sep:"none" placeholder:"[WEIGHT=]URL" help:"A destination of a split. Repeat the flag for each destination."`
	OpenInBrowser *bool    `field:"open_in_browser" negatable:"" help:"Ask visitors in an app, such as WeChat, to use their browser."`
	Password      *bool    `negatable:"" help:"Protect the link with a password, which is asked for or read from standard input."`
	MembersOnly   *bool    `field:"members_only" negatable:"" help:"Let only the workspace's members open the link."`
	Metadata      *string  `placeholder:"JSON" help:"A JSON object for other programs, or @FILE to read it from a file."`
	utmFlags
	previewFlags
}

// previewFlags holds a flag for each field of a link's preview object.
type previewFlags struct {
	PreviewTitle       *string `field:"title" placeholder:"TEXT" help:"The title of the card that chat apps show."`
	PreviewDescription *string `field:"description" placeholder:"TEXT" help:"The description on that card."`
	PreviewImage       *string `field:"image" placeholder:"URL" help:"The image on that card. To upload a file, use the preview command."`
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

// body returns the request body for the flags that were given. current is the link that they change, if any.
func (f linkFlags) body(current object) (body fields, err error) {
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
	setMerged(body, "utm", current, taggedFields(f.utmFlags))
	setMerged(body, "preview", current, taggedFields(f.previewFlags))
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
	return body, setJSON(body, "metadata", f.Metadata)
}

// setMerged sets a field that is an object, if any of its parts is given. The API replaces such an object as a whole,
// so the other parts are taken from the current link.
func setMerged(body fields, name string, current object, given fields) {
	if len(given) == 0 {
		return
	}
	all := fields{}
	for part, value := range current.object(name) {
		all[part] = value
	}
	maps.Copy(all, given)
	body[name] = all
}

type shorten struct {
	URL            string   `arg:"" help:"Where the link leads."`
	Code           string   `help:"A custom code."`
	Domain         string   `placeholder:"HOST" help:"A short domain other than the default."`
	Alias          []string `sep:"none" placeholder:"CODE" help:"Another code for the link. The flag may be repeated."`
	ExternalID     string   `name:"external-id" placeholder:"ID" help:"The link's id in another system. It is unique in the workspace."`
	Upsert         bool     `help:"If a link has the --external-id already, change that link instead of making one."`
	Reuse          bool     `help:"Return an existing live link with the same URL and settings, if there is one."`
	IdempotencyKey string   `placeholder:"TEXT" help:"A unique text that makes the command safe to repeat: a repeat returns the same link."`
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
	r, err := c.request()
	if err != nil {
		return err
	}
	return c.callAndPrint(ctx, r, printNewLink)
}

func (c *shorten) request() (request, error) {
	body, err := c.body(nil)
	if err != nil {
		return request{}, err
	}
	body["url"] = c.URL
	setIfNotEmpty(body, "code", c.Code)
	setIfNotEmpty(body, "domain", c.Domain)
	if c.Upsert {
		if c.ExternalID == "" || c.Reuse || c.IdempotencyKey != "" || c.Alias != nil {
			return request{}, usageErrorf(
				"--upsert needs --external-id, and takes no --reuse, --idempotency-key or --alias",
			)
		}
		return put(apiPath("links", "external", c.ExternalID), body), nil
	}
	setIfNotEmpty(body, "external_id", c.ExternalID)
	body["reuse"] = c.Reuse
	if c.Alias != nil {
		body["aliases"] = aliasBodies(c.Alias)
	}
	return request{method: http.MethodPost, path: "/links", body: body, idempotencyKey: c.IdempotencyKey}, nil
}

func aliasBodies(codes []string) (aliases []fields) {
	for _, code := range codes {
		aliases = append(aliases, fields{"code": code})
	}
	return aliases
}

func setIfNotEmpty(body fields, name, value string) {
	if value != "" {
		body[name] = value
	}
}

func printNewLink(l object) {
	linePrinter("short_url")(l)
	if l.text("state") == "in_review" {
		fmt.Fprintln(os.Stderr, "It will redirect once a moderator has approved it.")
	}
}

// editFlags holds the flags of the commands that change a link, or start from one.
type editFlags struct {
	URL        *string `field:"url" help:"The new destination."`
	Code       *string `field:"code" help:"The new code."`
	Domain     *string `field:"domain" placeholder:"HOST" help:"The new short domain."`
	ExternalID *string `field:"external_id" name:"external-id" placeholder:"ID" help:"The link's id in another system."`
	linkFlags
}

func (f editFlags) body(current object) (fields, error) {
	body, err := f.linkFlags.body(current)
	if err != nil {
		return nil, err
	}
	maps.Copy(body, taggedFields(f))
	return body, nil
}

type editLink struct {
	IfMatch string `placeholder:"ETAG" help:"Change the link only if it still has this etag, which the show command prints."`
	editFlags
	linkArg
}

func (c *editLink) Run(ctx context.Context) error {
	path, current, err := c.read(ctx)
	if err != nil {
		return err
	}
	body, err := c.body(current)
	if err != nil {
		return err
	}
	if len(body) == 0 {
		return usageErrorf("say what to change, as with --url or --title")
	}
	r := patch(path, body)
	r.ifMatch = c.IfMatch
	return c.callAndPrint(ctx, r, linkDetails)
}

type duplicateLink struct {
	editFlags
	linkArg
}

func (c *duplicateLink) Run(ctx context.Context) error {
	path, original, err := c.read(ctx)
	if err != nil {
		return err
	}
	body, err := c.body(original)
	if err != nil {
		return err
	}
	return c.callAndPrint(ctx, post(path+"/duplicate", body), printNewLink)
}

type restoreLink struct {
	URL        *string `field:"url" help:"A new destination, if the old one is no longer allowed."`
	Code       *string `field:"code" help:"A new code, if the old one has been taken."`
	Domain     *string `field:"domain" placeholder:"HOST" help:"A new short domain, if the old one has been removed."`
	ExternalID *string `field:"external_id" name:"external-id" placeholder:"ID" help:"A new external id, or an empty one, if the old one has been taken."`
	Expires    *string `placeholder:"WHEN" help:"A new expiry, or an empty one for none."`
	linkArg
}

func (c *restoreLink) Run(ctx context.Context) error {
	id, err := c.deletedLinkID(ctx, c.Link)
	if err != nil {
		return err
	}
	body := taggedFields(*c)
	setTime(body, "expires_at", c.Expires)
	return c.callAndPrint(ctx, post(apiPath("links", id, "restore"), body), func(l object) {
		linkStatusLine(l)
		for _, alias := range l.list("lost_aliases") {
			fmt.Fprintf(
				os.Stderr,
				"%s is no longer available, and does not lead to this link.\n",
				alias.text("short_url"),
			)
		}
	})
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
