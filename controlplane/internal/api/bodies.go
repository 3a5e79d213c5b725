package api

import (
	"encoding/json"
	"reflect"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/edgelink/edgelink/controlplane/internal/changes"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// NewLink is the body of a create. The schema demands no field, so that a link
// without its url is that link's problem and not its whole batch's.
type NewLink struct {
	URL       string   `json:"url,omitempty" doc:"Required. Where the link leads." example:"https://example.com/spring"`
	Code      string   `json:"code,omitempty" nullable:"true" doc:"A custom code. Without one, a code is generated."`
	Domain    string   `json:"domain,omitempty" nullable:"true" doc:"One of the short domains. Without one, the default."`
	Title     string   `json:"title,omitempty" nullable:"true"`
	Tags      []string `json:"tags,omitempty"`
	ExpiresAt string   `json:"expires_at,omitempty" nullable:"true" doc:"An RFC 3339 time." example:"2030-01-01T12:00:00+08:00"`
}

func (n *NewLink) op() links.Op {
	return links.Op{Domain: n.Domain, Code: n.Code, URL: &n.URL, Title: &n.Title, Tags: &n.Tags, ExpiresAt: &n.ExpiresAt}
}

// LinkEdit is the body of an edit. A field that is left out stays as it is, and
// null empties it.
type LinkEdit struct {
	URL       given[string]   `json:"url" required:"false"`
	Title     given[string]   `json:"title" required:"false"`
	Tags      given[[]string] `json:"tags" required:"false" doc:"Replaces all tags."`
	ExpiresAt given[string]   `json:"expires_at" required:"false" doc:"An RFC 3339 time, or null for never."`
}

// given tells a field that is null from one that is left out.
type given[T any] struct{ value *T }

func (g *given[T]) UnmarshalJSON(data []byte) error {
	g.value = new(T)
	return json.Unmarshal(data, g.value)
}

func (given[T]) Schema(r huma.Registry) *huma.Schema {
	s := huma.SchemaFromType(r, reflect.TypeFor[T]())
	s.Nullable = true
	return s
}

// Link is a link as the API shows it.
type Link struct {
	ID             string     `json:"id"`
	Domain         string     `json:"domain"`
	Code           string     `json:"code"`
	ShortURL       string     `json:"short_url"`
	URL            string     `json:"url"`
	Title          string     `json:"title"`
	Tags           []string   `json:"tags" nullable:"false"`
	State          link.State `json:"state" enum:"active,disabled,expired,deleted"`
	DisabledReason string     `json:"disabled_reason,omitempty"`
	ExpiresAt      *time.Time `json:"expires_at"`
	CreatedAt      time.Time  `json:"created_at"`
	UpdatedAt      time.Time  `json:"updated_at"`
	Clicks         int64      `json:"clicks" doc:"Redirects of people, ever."`
	Bots           int64      `json:"bots" doc:"Redirects of bots, ever."`
}

func showLink(l links.Link) Link {
	shown := Link{
		ID: strconv.FormatInt(l.ID, 10), Domain: l.Domain.Name(), Code: l.Code, ShortURL: l.Domain.ShortURL(l.Code),
		URL: l.URL, Title: l.Title, Tags: append([]string{}, l.Tags...),
		State: l.State(time.Now()), DisabledReason: l.DisabledReason, Clicks: l.Clicks, Bots: l.Bots,
		CreatedAt: time.UnixMilli(l.CreatedAt).UTC(), UpdatedAt: time.UnixMilli(l.UpdatedAt).UTC(),
	}
	if l.ExpiresAt != 0 {
		shown.ExpiresAt = new(time.UnixMilli(l.ExpiresAt).UTC())
	}
	return shown
}

// WrittenLink is a link after a write.
type WrittenLink struct {
	Link
	Receipt changes.Receipt `json:"receipt"`
}

// LinkPage is a page of a list.
type LinkPage struct {
	Links []Link  `json:"links" nullable:"false"`
	Next  *string `json:"next" doc:"The cursor of the next page, or null on the last."`
}

// Batch is the body of a batch create.
type Batch struct {
	Links []NewLink `json:"links" doc:"At most 1,000."`
}

// BatchResults answers a batch create.
type BatchResults struct {
	Results linksOrProblems `json:"results" doc:"For each link of the batch, in order: the link, or its problem."`
	Receipt changes.Receipt `json:"receipt"`
}

type linksOrProblems []any

func (linksOrProblems) Schema(r huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeArray, Items: &huma.Schema{OneOf: []*huma.Schema{
		r.Schema(reflect.TypeFor[Link](), true, ""),
		r.Schema(reflect.TypeFor[problem.Problem](), true, ""),
	}}}
}
