package abuse

import (
	"context"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/feeds"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
)

// A FeedManager keeps the feeds up to date, and blocks the existing links that they list.
type FeedManager struct {
	db       *db.DB
	changes  *changelog.Log
	links    *links.Store
	cases    *CaseStore
	enforcer FeedEnforcer
	client   *http.Client
}

// NewFeedManager returns a manager that fetches feeds with the client.
func NewFeedManager(
	d *db.DB,
	changes *changelog.Log,
	linkStore *links.Store,
	caseStore *CaseStore,
	enforcer FeedEnforcer,
	client *http.Client,
) *FeedManager {
	return &FeedManager{
		db:       d,
		changes:  changes,
		links:    linkStore,
		cases:    caseStore,
		enforcer: enforcer,
		client:   client,
	}
}

// A FeedEnforcer holds the feeds in memory, as part of the rules by which it screens writes.
type FeedEnforcer interface {
	// FeedRules returns what the newest rules say about feeds.
	FeedRules(ctx context.Context) (FeedRules, error)
	// ChangeRules commits a change that the rules depend on, and loads them again.
	ChangeRules(ctx context.Context, who audit.Who, fn func(context.Context, *changelog.Tx, *audit.Change) error) error
}

// FeedRules is the part of the rules that concerns feeds.
type FeedRules struct {
	// Editions are the editions in force.
	Editions []Edition
	// MaxLinks is how many links an update may block without an admin's approval. Zero means any number.
	MaxLinks int
	// Match returns the entry of a set that blocks one of a link's destinations, or "". It applies the allow list,
	// exemptions and moderators' decisions.
	Match func(set feeds.Set, l link.Record, destination string) link.Pattern
}

// Job returns the job that fetches the feeds that are due, and compares existing links with them.
func (d *FeedManager) Job() jobs.Job {
	return jobs.Job{Name: "refresh feeds", Every: 2 * time.Second, Do: d.refreshFeeds}
}
