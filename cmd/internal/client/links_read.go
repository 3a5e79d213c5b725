package client

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/plainjson"
)

var linkDetails = detailsPrinter(linkDetailNames(reflect.TypeFor[link.Behaviour]())...)

// linkDetailNames returns the JSON names of a link's details, in the order in which they are printed. A field of the
// behaviour struct that is not named here comes after the other settings, so a new field needs no edit.
func linkDetailNames(behaviour reflect.Type) []string {
	names := []string{
		"short_url",
		"aliases",
		"url",
		"id",
		"external_id",
		"state",
		"disabled_reason",
		"locked",
		"hold",
		"broken",
		"title",
		"notes",
		"tags",
		"metadata",
		"utm",
		"starts_at",
		"expires_at",
		"fallback_url",
		"redirect_status",
		"forward_query",
		"max_clicks",
		"clicks_left",
		"rules",
		"split",
		"open_in_browser",
		"has_password",
		"members_only",
	}
	for field := range behaviour.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name != "password" && !slices.Contains(names, name) { // has_password stands in for the password's hash.
			names = append(names, name)
		}
	}
	return append(names,
		"clicks", "earlier_clicks", "first_click_at", "bots", "creator", "created_at", "updated_at", "etag",
		"receipt.status")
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
	Path      string `placeholder:"PATH" help:"What follows the code in the short URL, as /install."`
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
		"path":       c.Path,
		"time":       c.Time,
	}), detailsPrinter("url", "fallback_url", "preview", "status", "reason", "gate", "unmet", "unlocated", "visitor"))
}
