package client

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

// linkID returns the id of the link that a short URL, a code or an id refers to. An ambiguous reference is an error.
func (s apiClient) linkID(ctx context.Context, ref string) (string, error) {
	ref = strings.TrimSpace(ref)
	if ref == "" {
		return "", usageErrorf("name a link")
	}
	found, err := s.linksBy(ctx, "code", ref)
	host, _, hasPath := strings.Cut(ref, "/")
	looksLikeURL := hasPath && (strings.ContainsAny(host, ".:") || host == "localhost")
	if err == nil && len(found) == 0 && looksLikeURL {
		found, err = s.linksBy(ctx, "short_url", ref)
	}
	if err != nil {
		return "", err
	}
	_, err = strconv.ParseUint(ref, 10, 64)
	isNumber := err == nil
	switch {
	case len(found) == 0 && isNumber:
		return ref, nil
	case len(found) == 0:
		return "", s.problemError(problem.New(http.StatusNotFound, "link_not_found", "there is no link %q", ref))
	case len(found) > 1 || isNumber && found[0].text("id") != ref:
		return "", usageErrorf("%q could mean more than one link; give the whole short URL, such as %s", ref,
			found[0].text("short_url"))
	}
	return found[0].text("id"), nil
}

func (s apiClient) linksBy(ctx context.Context, filter, value string) ([]object, error) {
	var page object
	err := s.call(ctx, get("/links", map[string]string{filter: value}), &page)
	return page.list("links"), err
}

// linkArg is the argument of a command that acts on one link.
type linkArg struct {
	Link string `arg:"" help:"A short URL, a code, or an id."`
	apiClient
}

func (c linkArg) path(ctx context.Context) (string, error) {
	id, err := c.linkID(ctx, c.Link)
	return apiPath("links", id), err
}

// callOnLink is [apiClient.callAndPrint] for a request whose path is relative to the link's path.
func (c linkArg) callOnLink(ctx context.Context, r request, printText func(object)) error {
	path, err := c.path(ctx)
	if err != nil {
		return err
	}
	r.path = path + r.path
	return c.callAndPrint(ctx, r, printText)
}

var linkDetails = detailsPrinter(linkDetailNames(reflect.TypeFor[link.Behaviour]())...)

// linkDetailNames returns the JSON names of a link's details, in the order in which they are printed. A field of the
// behaviour struct that is not named here comes after the other settings, so a new field needs no edit.
func linkDetailNames(behaviour reflect.Type) []string {
	names := []string{
		"short_url", "url", "id", "state", "disabled_reason", "locked", "hold", "broken", "title", "notes", "tags",
		"utm", "starts_at", "expires_at", "fallback_url", "redirect_status", "forward_query", "max_clicks",
		"clicks_left", "rules", "split", "open_in_browser", "has_password", "members_only",
	}
	for field := range behaviour.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name != "password" && !slices.Contains(names, name) { // has_password stands in for the password's hash.
			names = append(names, name)
		}
	}
	return append(names,
		"clicks", "earlier_clicks", "first_click_at", "bots", "creator", "created_at", "updated_at", "receipt.status")
}

type showLink struct{ linkArg }

func (c *showLink) Run(ctx context.Context) error {
	return c.callOnLink(ctx, get("", nil), linkDetails)
}

type listLinks struct {
	Text  []string `arg:"" optional:"" help:"Words to search for, as with --search."`
	Sort  string   `default:"created" enum:"created,clicks" help:"The sort order: created or clicks."`
	Limit int      `default:"50" help:"The maximum number of links to list. 0 lists all."`
	linkFilter
	apiClient
}

func (c *listLinks) Run(ctx context.Context) error {
	const maxPage = 1000
	r := c.request("/links")
	query := r.query
	query["q"] = strings.TrimSpace(strings.Join(append(c.Text, c.Search), " "))
	query["sort"] = c.Sort
	all := []object{}
	page := object{}
	for {
		query["limit"] = strconv.Itoa(maxPage)
		if c.Limit != 0 {
			query["limit"] = strconv.Itoa(min(maxPage, c.Limit-len(all)))
		}
		if err := c.call(ctx, r, &page); err != nil {
			return err
		}
		all = append(all, page.list("links")...)
		query["cursor"] = page.text("next")
		if query["cursor"] == "" || len(all) == c.Limit {
			break
		}
	}
	page["links"] = plainjson.Encode(all)
	if c.JSON {
		fmt.Printf("%s\n", plainjson.Encode(page))
	} else {
		tablePrinter("links", "id", "short_url", "state", "clicks", "url")(page)
	}
	return nil
}

type history struct {
	Limit string `default:"50" help:"The maximum number of entries to show."`
	linkArg
}

func (c *history) Run(ctx context.Context) error {
	return c.callOnLink(ctx, get("/history", map[string]string{"limit": c.Limit}), printAuditEntries)
}

type explain struct {
	UserAgent string `short:"A" placeholder:"TEXT" help:"The visitor's user agent."`
	IP        string `name:"ip" placeholder:"ADDR" help:"The visitor's IP address, which selects the destination of a split."`
	Country   string `placeholder:"CODE" help:"The visitor's country, as CN."`
	Region    string `placeholder:"NAME" help:"The visitor's region, as Guangdong."`
	Language  string `placeholder:"TAGS" help:"The visitor's Accept-Language header."`
	Query     string `placeholder:"TEXT" help:"The query string of the short URL."`
	Time      string `placeholder:"WHEN" help:"The time of the visit, in RFC 3339."`
	linkArg
}

func (c *explain) Run(ctx context.Context) error {
	return c.callOnLink(ctx, get("/explain", map[string]string{
		"user_agent": c.UserAgent,
		"ip":         c.IP,
		"country":    c.Country,
		"region":     c.Region,
		"language":   c.Language,
		"query":      c.Query,
		"time":       c.Time,
	}), detailsPrinter("url", "status", "reason", "gate", "unmet", "unlocated", "visitor"))
}
