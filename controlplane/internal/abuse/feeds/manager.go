// Package feeds subscribes to the lists of harmful hosts and URLs that others publish, and blocks the existing links
// that they list. It holds a million entries in 8 MB.
//
// [Read] parses a feed into a [Set]. The [Manager] stores each version of a feed as an [Edition], activates it, and
// then checks all existing links against it. The policy package checks new links against the active editions.
package feeds

import (
	"context"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
)

// A Manager keeps the feeds up to date, and blocks the existing links that they list.
type Manager struct {
	db       *db.DB
	changes  *changelog.Log
	links    *links.Store
	cases    *cases.Store
	enforcer Enforcer
	client   *http.Client
}

// NewManager returns a manager that fetches feeds with the client.
func NewManager(
	d *db.DB,
	changes *changelog.Log,
	linkStore *links.Store,
	caseStore *cases.Store,
	enforcer Enforcer,
	client *http.Client,
) *Manager {
	return &Manager{db: d, changes: changes, links: linkStore, cases: caseStore, enforcer: enforcer, client: client}
}

// An Enforcer holds the feeds in memory, as part of the rules by which it screens writes.
type Enforcer interface {
	// FeedRules returns what the current rules say about feeds.
	FeedRules(ctx context.Context) (Rules, error)
	// ChangeRules commits a change that the rules depend on, and reloads them.
	ChangeRules(ctx context.Context, who audit.Who, fn func(context.Context, *changelog.Tx, *audit.Change) error) error
}

// Rules is the part of the policy's rules that concerns feeds.
type Rules struct {
	// Editions are the editions in force.
	Editions []Edition
	// MaxLinks is how many links an update may block without an admin's approval. Zero means any number.
	MaxLinks int
	// Match returns the entry of a set that blocks one of a link's destinations, or "". It applies the allow list,
	// exemptions and moderators' decisions.
	Match func(set Set, l link.Record, destination string) link.Pattern
}

// setOf returns the entries of an edition, and whether that edition is in force.
func (r Rules) setOf(feed string, id int64) (_ Set, inForce bool) {
	for _, e := range r.Editions {
		if e.feed == feed && e.id == id {
			return e.Set, true
		}
	}
	return nil, false
}

// Job returns the job that fetches the feeds that are due, and compares existing links with them.
func (m *Manager) Job() jobs.Job {
	return jobs.Job{Name: "refresh feeds", Every: 2 * time.Second, Do: m.refreshAll}
}
