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

// NewLink is the body of a create. The schema demands no field, so that a link
// without its url is that link's problem and not its whole batch's.
type NewLink struct {
	links.Fields
	Code   string `json:"code,omitempty" nullable:"true" doc:"A custom code. Without one, a code is generated."`
	Domain string `json:"domain,omitempty" nullable:"true" doc:"One of the short domains. Without one, the default."`
	Reuse  bool   `json:"reuse,omitempty" nullable:"true" doc:"Take the workspace's live link with the same domain and fields, if there is one."`
}

func (n *NewLink) op() links.Op {
	return links.Op{Domain: n.Domain, Code: n.Code, Reuse: n.Reuse, Fields: n.Fields}
}

// LinkEdit is the body of an edit.
type LinkEdit struct{ links.Fields }

// choices stands in for [link.Choices] and [links.Tags] in the schema.
type choices struct{}

func (choices) Schema(huma.Registry) *huma.Schema {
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
	URL            string               `json:"url"`
	Title          string               `json:"title"`
	Notes          string               `json:"notes,omitempty"`
	Tags           []string             `json:"tags" nullable:"false"`
	State          link.State           `json:"state" enum:"active,scheduled,expired,used_up,disabled,in_review,blocked,deleted"`
	DisabledReason string               `json:"disabled_reason,omitempty"`
	Locked         bool                 `json:"locked,omitempty" doc:"It is the abuse desk that has disabled it."`
	Hold           link.ModerationState `json:"hold,omitempty" doc:"What the abuse desk has put on it: warn, review or block."`
	Broken         string               `json:"broken,omitempty" doc:"How a destination has failed its last check."`
	ExpiresAt      *time.Time           `json:"expires_at"`
	ClicksLeft     *int64               `json:"clicks_left,omitempty" doc:"Of max_clicks."`
	HasPassword    bool                 `json:"has_password,omitempty"`
	Creator        string               `json:"creator" doc:"A user's email address, or else the name of a key."`
	CreatedAt      time.Time            `json:"created_at"`
	UpdatedAt      time.Time            `json:"updated_at"`
	Clicks         int64                `json:"clicks" doc:"Redirects of people, ever."`
	EarlierClicks  int64                `json:"earlier_clicks,omitempty" doc:"Those of the clicks that came before it was imported."`
	FirstClickAt   time.Time            `json:"first_click_at,omitzero" doc:"Of a person."`
	Bots           int64                `json:"bots" doc:"Redirects of bots, ever."`
	Reused         bool                 `json:"reused,omitempty" doc:"A create has found this link instead of making it."`

	// A link's behaviour is shown as it is stored, except for the two fields below, which shadow their namesakes.
	link.Behaviour
	Status int `json:"redirect_status"`
	// Password is always empty, and keeps the hash out of the response and the schema.
	Password string `json:"password,omitempty" hidden:"true"`
}

func showLink(l links.Link) Link {
	shown := Link{
		ID:             l.ID,
		Workspace:      l.Workspace,
		Domain:         l.Domain.Name(),
		Code:           l.Code,
		ShortURL:       l.ShortURL(),
		URL:            l.URL,
		Title:          l.Title,
		Notes:          l.Notes,
		Tags:           orEmpty(l.Tags),
		State:          l.State(time.Now()),
		DisabledReason: l.DisabledReason,
		Behaviour:      l.Behaviour,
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
	return shown
}

// WrittenLink is a link after a write.
type WrittenLink struct {
	Link
	Receipt receipts.Receipt `json:"receipt"`
}

func written(r links.Result, receipt receipts.Receipt, err error) (WrittenLink, error) {
	return WrittenLink{showResult(r), receipt}, err
}

// LinkPage is a page of a list.
type LinkPage struct {
	Links []Link  `json:"links" nullable:"false"`
	Next  *string `json:"next" doc:"The cursor of the next page, or null on the last."`
}

// Batch is the body of a batch create.
type Batch struct {
	Links []NewLink `json:"links" maxItems:"1000"`
}

// BatchResults answers a batch create.
type BatchResults struct {
	Results linksOrProblems  `json:"results" doc:"For each link of the batch, in order: the link, or its problem."`
	Receipt receipts.Receipt `json:"receipt"`
}

type linksOrProblems []any

func (linksOrProblems) Schema(r huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeArray, Items: &huma.Schema{OneOf: []*huma.Schema{
		r.Schema(reflect.TypeFor[Link](), true, ""),
		r.Schema(reflect.TypeFor[problem.Problem](), true, ""),
	}}}
}

// Paging asks for a page of a list.
type Paging struct {
	Cursor string `query:"cursor" doc:"The next of the page before."`
	Limit  int    `query:"limit" default:"50" minimum:"1" maximum:"1000"`
}

// orEmpty keeps a list from showing as null.
func orEmpty[T any](list []T) []T { return append([]T{}, list...) }

func orNull(cursor string) *string {
	if cursor == "" {
		return nil
	}
	return &cursor
}

func showAll[T, Shown any](list []T, show func(T) Shown) []Shown {
	shown := make([]Shown, len(list))
	for i, item := range list {
		shown[i] = show(item)
	}
	return shown
}
