// Package links owns the links: the one path by which they are written, and the
// one filter by which they are found.
package links

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/registry"
	"github.com/edgelink/edgelink/controlplane/internal/links/codes"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A Spec is what an owner can change of a link. Its JSON has the names of [Fields],
// and is what the audit log keeps.
type Spec struct {
	URL   string `json:"url"`
	Title string `json:"title,omitempty"`
	Notes string `json:"notes,omitempty"`
	// Tags are sorted, and each is there once.
	Tags      []string  `json:"tags,omitempty"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	link.Behaviour
	Disabled       bool   `json:"disabled,omitempty"`
	DisabledReason string `json:"disabled_reason,omitempty"`
}

// A Link is all that the control plane knows about a short link.
type Link struct {
	ID        int64
	Workspace int64
	Domain    link.Domain
	Code      string
	// Custom is true if the owner chose the code.
	Custom bool
	Spec
	CreatedAt, UpdatedAt time.Time
	// Creator is a user or else a key, and Key the key that was used, if any.
	Creator, Key int64
	CreatorName  string
	// Clicks and Bots are the totals of its statistics, and Spent is what counts
	// against its limit.
	Clicks, Bots, Spent int64
	// EarlierClicks is those of the clicks that came before it was imported.
	EarlierClicks int64
	FirstClick    time.Time
	// Hold is the greatest that the abuse desk has put on it, and Locked is true if
	// it is the desk that has disabled it.
	Hold   link.ModerationState
	Locked bool
	// Broken says how a destination failed its last check.
	Broken string

	// banned is true while a takedown has yet to give the link its hold.
	banned     bool
	deletedSeq int64
	// usedUp is what edges have been told.
	usedUp bool
}

// State says whether the link redirects at the given time.
func (l Link) State(now time.Time) link.State {
	if l.banned {
		l.Hold = link.ModerationBlock
	}
	return l.Record().State(now)
}

// Deleted reports whether all that is left of the link is its record for the abuse desk.
func (l Link) Deleted() bool { return l.deletedSeq != 0 }

// ShortURL returns the link's address.
func (l Link) ShortURL() string { return l.Domain.ShortURL(l.Code) }

// Stopped reports whether the link is out of its owner's hands.
func (l Link) Stopped() bool { return l.Locked || l.banned || l.Hold == link.ModerationBlock }

func (l Link) key() link.Key { return link.Key{Domain: l.Domain.ID, Code: l.Code} }

func (l Link) exhausted() bool { return l.MaxClicks > 0 && l.Spent >= l.MaxClicks }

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

// fieldOf names the field that has one of the destinations.
func (s *Spec) fieldOf(url string) string {
	if url == s.URL {
		return "url"
	}
	if i := slices.IndexFunc(s.Rules, func(r link.Rule) bool { return r.URL == url }); i >= 0 {
		return fmt.Sprintf("rules[%d].url", i)
	}
	if i := slices.IndexFunc(s.Split, func(v link.Variant) bool { return v.URL == url }); i >= 0 {
		return fmt.Sprintf("split[%d].url", i)
	}
	return "fallback_url"
}

// NotFound is the answer for a link that is not there, or not the actor's.
func NotFound() error {
	return problem.New(http.StatusNotFound, "link_not_found", "no link has this id")
}

// Store reads and writes links.
type Store struct {
	made     atomic.Int64
	db       *db.DB
	changes  *changelog.Log
	receipts *receipts.Issuer
	registry *registry.Registry
	codes    *codes.Generator
	warden   Warden
	schemes  []string
	// domains is as the last commit saw them. Codes are made by it, before the next.
	domains atomic.Pointer[link.Domains]

	urgent, bulk chan *request
	bulkTurns    chan struct{}
	stopped      chan struct{}
}

// A Config has the dependencies of a [Store]. All but Schemes are required.
type Config struct {
	DB       *db.DB
	Changes  *changelog.Log
	Receipts *receipts.Issuer
	Registry *registry.Registry
	Codes    *codes.Generator
	Enforcer Warden
	// Schemes are allowed in destinations besides http and https.
	Schemes []string
}

// New returns a store, which accepts writes while [Store.Run] runs.
func New(cfg Config) *Store {
	s := &Store{
		db:        cfg.DB,
		changes:   cfg.Changes,
		receipts:  cfg.Receipts,
		registry:  cfg.Registry,
		codes:     cfg.Codes,
		warden:    cfg.Enforcer,
		schemes:   cfg.Schemes,
		urgent:    make(chan *request, maxQueued),
		bulk:      make(chan *request, bulkAtOnce),
		bulkTurns: make(chan struct{}, bulkAtOnce),
		stopped:   make(chan struct{}),
	}
	s.domains.Store(new(link.Domains))
	return s
}
