package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

// linkID returns the id of the link that a short URL, a code or an id stands for.
// It never chooses between two.
func (s server) linkID(ctx context.Context, ref string) (string, error) {
	if ref = strings.TrimSpace(ref); ref == "" {
		return "", usage("name a link")
	}
	found, err := s.linksBy(ctx, "code", ref)
	if host, _, hasPath := strings.Cut(
		ref,
		"/",
	); err == nil && len(found) == 0 && hasPath &&
		(strings.ContainsAny(host, ".:") || host == "localhost") {
		found, err = s.linksBy(ctx, "short_url", ref)
	}
	if err != nil {
		return "", err
	}
	_, notID := strconv.ParseUint(ref, 10, 64)
	switch {
	case len(found) == 0 && notID == nil:
		return ref, nil
	case len(found) == 0:
		return "", s.refusal(problem.New(http.StatusNotFound, "link_not_found", "there is no link %q", ref))
	case len(found) > 1 || notID == nil && found[0].text("id") != ref:
		return "", usage(
			"%q could mean more than one link; give the whole short URL, such as %s",
			ref,
			found[0].text("short_url"),
		)
	}
	return found[0].text("id"), nil
}

func (s server) linksBy(ctx context.Context, filter, value string) ([]object, error) {
	var page object
	err := s.call(ctx, get("/links", map[string]string{filter: value}), &page)
	return page.list("links"), err
}

// oneLink is a command about a link.
type oneLink struct {
	Link string `arg:"" help:"A short URL, a code, or an id."`
	server
}

func (c oneLink) path(ctx context.Context) (string, error) {
	id, err := c.linkID(ctx, c.Link)
	return at("links", id), err
}

// doBelow is [server.do] for a path below the link's.
func (c oneLink) doBelow(ctx context.Context, r request, forPeople func(object)) error {
	path, err := c.path(ctx)
	if err != nil {
		return err
	}
	r.path = path + r.path
	return c.do(ctx, r, forPeople)
}

var linkDetails = details(
	"short_url",
	"url",
	"id",
	"state",
	"disabled_reason",
	"locked",
	"hold",
	"broken",
	"title",
	"notes",
	"tags",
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
	"clicks",
	"earlier_clicks",
	"first_click_at",
	"bots",
	"creator",
	"created_at",
	"updated_at",
	"receipt.status",
)

type show struct{ oneLink }

func (c *show) Run(ctx context.Context) error { return c.doBelow(ctx, get("", nil), linkDetails) }

type list struct {
	Text  []string `arg:"" optional:"" help:"The same as --search."`
	Sort  string   `default:"created" enum:"created,clicks" help:"created or clicks."`
	Limit int      `default:"50" help:"The most to list; 0 for all."`
	filter
	server
}

func (c *list) Run(ctx context.Context) error {
	const maxPage = 1000
	r := c.request("/links")
	query := r.query
	query["q"] = strings.TrimSpace(strings.Join(append(c.Text, c.Search), " "))
	query["sort"] = c.Sort
	all := []object{}
	page := object{}
	for more := true; more; more = query["cursor"] != "" && len(all) != c.Limit {
		query["limit"] = strconv.Itoa(maxPage)
		if c.Limit != 0 {
			query["limit"] = strconv.Itoa(min(maxPage, c.Limit-len(all)))
		}
		if err := c.call(ctx, r, &page); err != nil {
			return err
		}
		all = append(all, page.list("links")...)
		query["cursor"] = page.text("next")
	}
	page["links"] = plainjson.Encode(all)
	if c.JSON {
		fmt.Printf("%s\n", plainjson.Encode(page))
	} else {
		table("links", "id", "short_url", "state", "clicks", "url")(page)
	}
	return nil
}

type tags struct{ server }

func (c *tags) Run(ctx context.Context) error {
	return c.do(ctx, get("/tags", nil), func(answer object) {
		var names []string
		_ = json.Unmarshal(answer["tags"], &names) // The server sends a list of texts.
		for _, name := range names {
			fmt.Println(name)
		}
	})
}

type history struct {
	Limit string `default:"50" help:"The most entries to show."`
	oneLink
}

func (c *history) Run(ctx context.Context) error {
	return c.doBelow(ctx, get("/history", map[string]string{"limit": c.Limit}), entries)
}

type explain struct {
	UserAgent string `short:"A" placeholder:"TEXT" help:"The visitor's user agent."`
	IP        string `name:"ip" placeholder:"ADDR" help:"Their address, which decides a split."`
	Country   string `placeholder:"CODE" help:"Their country, as CN."`
	Region    string `placeholder:"NAME" help:"Their region, as Guangdong."`
	Language  string `placeholder:"TAGS" help:"Their Accept-Language header."`
	Query     string `placeholder:"TEXT" help:"The query of the short link."`
	Time      string `placeholder:"WHEN" help:"An RFC 3339 time."`
	oneLink
}

func (c *explain) Run(ctx context.Context) error {
	return c.doBelow(ctx, get("/explain", map[string]string{
		"user_agent": c.UserAgent,
		"ip":         c.IP,
		"country":    c.Country,
		"region":     c.Region,
		"language":   c.Language,
		"query":      c.Query,
		"time":       c.Time,
	}), details("url", "status", "reason", "gate", "unmet", "unlocated", "visitor"))
}

type qr struct {
	Output string `short:"o" placeholder:"FILE" predictor:"file" help:"Where to write it. Without it, standard output."`
	Format string `enum:",png,svg" default:"" help:"png or svg. Without it, the file's extension, or else png."`
	Query  string `placeholder:"TEXT" help:"Goes after the short URL, as channel=poster. A query in the link's name does the same."`
	Size   string `default:"512" placeholder:"PIXELS" help:"Its width (${default})."`
	oneLink
}

func (c *qr) Run(ctx context.Context) error {
	format := cmp.Or(c.Format, strings.TrimPrefix(strings.ToLower(filepath.Ext(c.Output)), "."), "png")
	switch {
	case format != "png" && format != "svg":
		return usage("a QR code is a .png or an .svg file")
	case c.Output == "" && (c.JSON || format == "png" && term.IsTerminal(int(os.Stdout.Fd()))):
		return usage("name a file with -o")
	}
	name, query, _ := strings.Cut(c.Link, "?")
	switch {
	case strings.Contains(c.Link, "#"):
		return usage("a QR code cannot carry the part after #; put that in the link's destination")
	case query != "" && c.Query != "":
		return usage("give the query in the link's name or with --query, and not both")
	}
	c.Link = name
	path, err := c.path(ctx)
	if err != nil {
		return err
	}
	parameters := map[string]string{"size": c.Size, "query": cmp.Or(query, c.Query)}
	body, err := c.open(ctx, get(path+"/qr."+format, parameters))
	if err != nil {
		return err
	}
	defer body.Close()
	image, err := io.ReadAll(body)
	switch {
	case err != nil:
	case c.Output == "":
		_, err = os.Stdout.Write(image)
	default:
		if err = os.WriteFile(c.Output, image, 0o666); err == nil && c.JSON {
			fmt.Printf("%s\n", plainjson.Encode(fields{"file": c.Output, "format": format}))
		}
	}
	return err
}
