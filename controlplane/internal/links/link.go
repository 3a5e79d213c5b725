// Package links owns the links: the one path by which they are written, and the one filter by which they are found.
//
// A write is authorised and validated on its caller's goroutine (write.go, validate.go). It then joins a group commit
// (commit.go), which reads what the writes need, decides each op in memory (group*.go), and saves the links together
// with their change log entries in one transaction (save.go).
package links

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A Spec is what an owner can change of a link. Its JSON uses the names of [Fields], and is what the audit log stores.
type Spec struct {
	URL   string `json:"url"`
	Title string `json:"title,omitempty"`
	Notes string `json:"notes,omitempty"`
	// Tags are sorted and distinct.
	Tags      []string  `json:"tags,omitempty"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	link.Behaviour
	ExternalID     string   `json:"external_id,omitempty"`
	Metadata       Metadata `json:"metadata,omitempty"`
	Disabled       bool     `json:"disabled,omitempty"`
	DisabledReason string   `json:"disabled_reason,omitempty"`
}

// A Link is all that the control plane knows about a short link.
type Link struct {
	ID        int64
	Workspace int64
	Domain    link.Domain
	Code      string
	// Custom is true if the owner chose the code.
	Custom bool
	// Aliases are the link's other addresses, the oldest first. A deleted link has those that it was deleted with.
	Aliases []Alias
	Spec
	CreatedAt, UpdatedAt time.Time
	// Creator is the id of a user, or of an API key that acts for no user. Key is the API key that was used, if any.
	Creator, Key int64
	CreatorName  string
	// Clicks and Bots are the totals of the link's statistics. Spent is the number that counts against its limit.
	Clicks, Bots, Spent int64
	// EarlierClicks is the part of Clicks that came before the link was imported.
	EarlierClicks int64
	FirstClick    time.Time
	// Hold is the strictest moderation state that an abuse case has put on the link.
	Hold link.ModerationState
	// Locked is true if the abuse desk has disabled the link.
	Locked bool
	// Broken says how a destination failed its last check.
	Broken string

	// banned is true while a takedown covers the link but has not yet set its hold.
	banned     bool
	deletedSeq int64
	// usedUp is true once the edges have been told that the link's click limit is reached.
	usedUp bool
}

// State says whether the link redirects at the given time.
func (l Link) State(now time.Time) link.State {
	if l.banned {
		l.Hold = link.ModerationBlock
	}
	return l.Record().State(now)
}

// Deleted reports whether the link is deleted. Its row is kept for the abuse desk, and so that it can be restored.
func (l Link) Deleted() bool { return l.deletedSeq != 0 }

// Erased reports whether the link is deleted, and its destinations and texts are gone for good.
func (l Link) Erased() bool { return l.Deleted() && l.URL == "" }

// ShortURL returns the link's address.
func (l Link) ShortURL() string { return l.Domain.ShortURL(l.Code) }

// Stopped reports whether the abuse desk has stopped the link, so that its owner cannot change it.
func (l Link) Stopped() bool { return l.Locked || l.banned || l.Hold == link.ModerationBlock }

func (l Link) key() link.Key { return link.Key{Domain: l.Domain.ID, Code: l.Code} }

func (l Link) exhausted() bool { return l.MaxClicks > 0 && l.Spent >= l.MaxClicks }

// A Summary identifies a link in an event that is not about an edit of it.
type Summary struct {
	ShortURL   string   `json:"short_url"`
	URL        string   `json:"url"`
	ExternalID string   `json:"external_id,omitempty"`
	Metadata   Metadata `json:"metadata,omitempty"`
}

// Summary returns the link's summary.
func (l Link) Summary() Summary {
	return Summary{ShortURL: l.ShortURL(), URL: l.URL, ExternalID: l.ExternalID, Metadata: l.Metadata}
}

// Record returns the part of the link that edges need.
func (l Link) Record() link.Record {
	if l.deletedSeq != 0 {
		return link.Record{Key: l.key()}
	}
	r := link.Record{
		Key:        l.key(),
		ID:         l.ID,
		URL:        l.URL,
		ExpiresAt:  sqlscan.Millis(l.ExpiresAt),
		Disabled:   l.Disabled,
		UsedUp:     l.exhausted(),
		Moderation: l.Hold,
		Owner:      link.Owner{Workspace: l.Workspace, Creator: l.Creator},
	}
	if l.Key != l.Creator {
		r.APIKey = l.Key
	}
	if !l.IsPlain() {
		r.Behaviour = &link.StrictBehaviour{Behaviour: l.Behaviour}
	}
	return r
}

// Destinations returns all the URLs that the link may lead to, without UTM fields.
func (s *Spec) Destinations() []string { return s.Behaviour.Destinations(s.URL) }

// fieldOf returns the name of the field that holds one of the link's destinations.
func (s *Spec) fieldOf(url string) string {
	if url == s.URL {
		return "url"
	}
	if i := slices.IndexFunc(s.Rules, func(r link.Rule) bool { return r.URL == url }); i >= 0 {
		return fmt.Sprintf("rules[%d].url", i)
	}
	if i := slices.IndexFunc(s.Rules, func(r link.Rule) bool { return r.FallbackURL == url }); i >= 0 {
		return fmt.Sprintf("rules[%d].fallback_url", i)
	}
	if i := slices.IndexFunc(s.Split, func(v link.Variant) bool { return v.URL == url }); i >= 0 {
		return fmt.Sprintf("split[%d].url", i)
	}
	if url == s.FallbackURL {
		return "fallback_url"
	}
	return "preview"
}

// NotFound returns the error for a link that does not exist, or that the actor may not read.
func NotFound() error {
	return problem.New(http.StatusNotFound, "link_not_found", "no link has this id")
}
