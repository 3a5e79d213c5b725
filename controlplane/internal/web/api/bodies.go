package api

import (
	"cmp"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// NewLink is the request body that creates a link. Its schema requires no field, so that a link without a url fails by
// itself instead of failing its whole batch.
type NewLink struct {
	links.Fields
	Code    string          `json:"code,omitempty" nullable:"true" doc:"The custom short code. If it is omitted, a code is generated."`
	Domain  string          `json:"domain,omitempty" nullable:"true" doc:"The link's short domain. If it is omitted, the default domain is used."`
	Aliases []links.Address `json:"aliases,omitempty" doc:"Up to 20 other addresses of the link."`
	Reuse   bool            `json:"reuse,omitempty" nullable:"true" doc:"If true, and the workspace has a live link with the same domain and fields, that link is returned and none is created."`
}

func (n *NewLink) op() links.Op {
	return links.Op{Domain: n.Domain, Code: n.Code, AddAliases: n.Aliases, Reuse: n.Reuse, Fields: n.Fields}
}

// LinkEdit is the request body that edits a link.
type LinkEdit struct {
	links.Fields
	Code   string `json:"code,omitempty" minLength:"1" doc:"The link's code. If it changes, the old address goes on working as an alias."`
	Domain string `json:"domain,omitempty" minLength:"1" doc:"The link's short domain. If it changes, the old address goes on working as an alias."`
}

// op returns the edit of a link. A body that is left out changes nothing.
func (e *LinkEdit) op(id int64) links.Op {
	if e == nil {
		return links.Op{ID: id}
	}
	return links.Op{ID: id, Domain: e.Domain, Code: e.Code, Fields: e.Fields}
}

// Alias is another address of a link.
type Alias struct {
	Domain   string `json:"domain"`
	Code     string `json:"code"`
	ShortURL string `json:"short_url"`
}

func showAlias(a links.Alias) Alias {
	return Alias{Domain: a.Domain.Name(), Code: a.Code, ShortURL: a.ShortURL()}
}

// stringOrList replaces [link.Choices] and [links.Tags] in the schema, because both accept a string or a list of
// strings.
type stringOrList struct{}

func (stringOrList) Schema(huma.Registry) *huma.Schema {
	text := &huma.Schema{Type: huma.TypeString}
	return &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeArray, Items: text}, text}}
}

// Link is a link as the API shows it.
type Link struct {
	ID             int64                `json:"id,string"`
	Workspace      int64                `json:"workspace_id,string"`
	Domain         string               `json:"domain"`
	Code           string               `json:"code"`
	ShortURL       string               `json:"short_url"`
	Aliases        []Alias              `json:"aliases,omitempty" doc:"The link's other addresses."`
	URL            string               `json:"url"`
	Title          string               `json:"title"`
	Notes          string               `json:"notes,omitempty"`
	Tags           []string             `json:"tags" nullable:"false"`
	ExternalID     string               `json:"external_id,omitempty"`
	Metadata       links.Metadata       `json:"metadata,omitempty"`
	ETag           string               `json:"etag" doc:"The value for an If-Match header. It changes with each edit, and not with clicks."`
	State          link.State           `json:"state" enum:"active,scheduled,expired,used_up,disabled,in_review,blocked,deleted"`
	DisabledReason string               `json:"disabled_reason,omitempty"`
	Locked         bool                 `json:"locked,omitempty" doc:"True if a moderator has disabled the link, so that its owner cannot enable it."`
	Hold           link.ModerationState `json:"hold,omitempty" doc:"The link's moderation state: warn, review or block."`
	Broken         string               `json:"broken,omitempty" doc:"The reason why one of the link's destinations failed its last check."`
	ExpiresAt      *time.Time           `json:"expires_at"`
	ClicksLeft     *int64               `json:"clicks_left,omitempty" doc:"The number of clicks that remain of max_clicks."`
	HasPassword    bool                 `json:"has_password,omitempty"`
	Creator        string               `json:"creator" doc:"The email address of the user who created the link, or else the name of the API key."`
	CreatedAt      time.Time            `json:"created_at"`
	UpdatedAt      time.Time            `json:"updated_at"`
	Clicks         int64                `json:"clicks" doc:"The total number of redirects of people."`
	EarlierClicks  int64                `json:"earlier_clicks,omitempty" doc:"The part of clicks that the link had before it was imported."`
	FirstClickAt   time.Time            `json:"first_click_at,omitzero" doc:"The time of the first click by a person."`
	Bots           int64                `json:"bots" doc:"The total number of redirects of bots."`
	Reused         bool                 `json:"reused,omitempty" doc:"True if the request returned an existing link instead of creating one."`
	LostAliases    []Alias              `json:"lost_aliases,omitempty" doc:"After a restore, the link's old addresses that were not available any more."`

	// A link's behaviour is shown as it is stored, except for the two fields below, which shadow their namesakes.
	link.Behaviour
	Status int `json:"redirect_status"`
	// Password is always empty. It keeps the stored field out of the schema.
	Password string `json:"password,omitempty" hidden:"true"`
}

func showLink(l links.Link) Link {
	shown := Link{
		ID:             l.ID,
		Workspace:      l.Workspace,
		Domain:         l.Domain.Name(),
		Code:           l.Code,
		ShortURL:       l.ShortURL(),
		Aliases:        mapSlice(l.Aliases, showAlias),
		ExternalID:     l.ExternalID,
		Metadata:       l.Metadata,
		ETag:           l.ETag(),
		URL:            l.URL,
		Title:          l.Title,
		Notes:          l.Notes,
		Tags:           orEmpty(l.Tags),
		State:          l.State(time.Now()),
		DisabledReason: l.DisabledReason,
		Behaviour:      l.WithoutSecrets().Behaviour,
		Status:         cmp.Or(l.Status, http.StatusFound),
		HasPassword:    l.Password != "",
		Creator:        l.CreatorName,
		CreatedAt:      l.CreatedAt,
		UpdatedAt:      l.UpdatedAt,
		Clicks:         l.Clicks,
		Bots:           l.Bots,
		EarlierClicks:  l.EarlierClicks,
		FirstClickAt:   l.FirstClick,
		Locked:         l.Locked,
		Hold:           l.Hold,
		Broken:         l.Broken,
	}
	if !l.ExpiresAt.IsZero() {
		shown.ExpiresAt = new(l.ExpiresAt)
	}
	if l.MaxClicks > 0 {
		shown.ClicksLeft = new(max(0, l.MaxClicks-l.Spent))
	}
	return shown
}

func showResult(r links.Result) Link {
	shown := showLink(r.Link)
	shown.Reused = r.Reused
	shown.LostAliases = mapSlice(r.LostAliases, showAlias)
	return shown
}

// WrittenLink is a link after a write.
type WrittenLink struct {
	Link
	Receipt receipts.Receipt `json:"receipt"`
	// created is true if an upsert has made the link.
	created bool
}

func showWrittenLink(r links.Result, receipt receipts.Receipt, err error) (WrittenLink, error) {
	return WrittenLink{Link: showResult(r), Receipt: receipt, created: r.Created}, err
}

// LinkPage is a page of a list of links.
type LinkPage struct {
	Links []Link  `json:"links" nullable:"false"`
	Next  *string `json:"next" doc:"The cursor of the next page, or null on the last page."`
}

// Batch is the request body that creates several links.
type Batch struct {
	Links []NewLink `json:"links" maxItems:"1000"`
}

// BatchResults is the response to a [Batch].
type BatchResults struct {
	Results linksOrProblems  `json:"results" doc:"One result for each link of the batch, in order: the link, or the problem that prevented it."`
	Receipt receipts.Receipt `json:"receipt"`
}

type linksOrProblems []any

func (linksOrProblems) Schema(r huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeArray, Items: &huma.Schema{OneOf: []*huma.Schema{
		r.Schema(reflect.TypeFor[Link](), true, ""),
		r.Schema(reflect.TypeFor[problem.Problem](), true, ""),
	}}}
}

// Paging holds the query parameters that select a page of a list.
type Paging struct {
	Cursor string `query:"cursor" doc:"The value of next in the previous page."`
	Limit  int    `query:"limit" default:"50" minimum:"1" maximum:"1000"`
}

// orEmpty returns a copy of the list that is never nil, so that JSON shows it as [] instead of null.
func orEmpty[T any](list []T) []T { return append([]T{}, list...) }

// orNull returns nil for an empty cursor, which JSON shows as null.
func orNull(cursor string) *string {
	if cursor == "" {
		return nil
	}
	return &cursor
}

func mapSlice[T, Shown any](list []T, show func(T) Shown) []Shown {
	shown := make([]Shown, len(list))
	for i, item := range list {
		shown[i] = show(item)
	}
	return shown
}
