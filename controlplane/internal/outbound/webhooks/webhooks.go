// Package webhooks owns the webhooks, their events and their deliveries. It uses the audit log as its outbox, so an
// event exists if and only if its change was committed. One job stores each event once for every webhook that
// subscribes to it, and another delivers the stored events at least once.
package webhooks

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/outbound"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const maxPerWorkspace = 20

// A Webhook is a receiver of events, as its managers see it.
type Webhook struct {
	ID        int64    `json:"id,string"`
	Workspace int64    `json:"workspace_id,string,omitempty" doc:"The webhook's workspace. It is left out for a webhook of the installation, which gets the events of all workspaces and of moderation."`
	Name      string   `json:"name,omitempty"`
	Host      string   `json:"host" doc:"The host of the webhook's URL. The rest of the URL is not shown, because it may be secret."`
	URLEnd    string   `json:"url_end,omitempty" doc:"The last few characters of the URL, which distinguish webhooks that have the same host."`
	Format    string   `json:"format" enum:"standard,slack,dingtalk,wecom"`
	Events    []string `json:"events" nullable:"false" doc:"The event types that the webhook gets, or groups such as link.*. An empty list means all events."`
	Disabled  bool     `json:"disabled" doc:"A disabled webhook gets no new events, and its pending deliveries are held. A response with status 410 disables a webhook."`
	Dropped   int64    `json:"dropped,omitempty" doc:"The number of events that were never delivered, because too many were pending or they were pending for too long."`
	Secret    string   `json:"secret,omitempty" doc:"The signing secret. It is shown only in the response to the request that generated it."`
}

// A hook is a webhook as it is stored.
type hook struct {
	Webhook
	URL        string `json:"url"`
	SigningKey string `json:"signing_key"`
	// CreatedAfter is the last entry of the audit log before the webhook was added.
	CreatedAfter int64 `json:"since"`
}

// public returns the webhook as its managers see it. It shows at most six characters, and at most half, of the URL's
// path.
func (h hook) public() Webhook {
	_, afterScheme, _ := strings.Cut(h.URL, "://")
	_, path, _ := strings.Cut(afterScheme, "/")
	characters := []rune(path)
	h.URLEnd = string(characters[len(characters)-min(6, (len(characters)+1)/2):])
	return h.Webhook
}

// Store keeps the webhooks and their deliveries.
type Store struct {
	db      *db.DB
	changes *changelog.Log
	links   *links.Store
	client  *http.Client

	// due is woken when deliveries have become due.
	due jobs.Waker
}

// New returns a store. The client must come from an [outbound.Guard], because users supply the webhooks' URLs.
func New(d *db.DB, changeLog *changelog.Log, l *links.Store, client *http.Client) *Store {
	return &Store{db: d, changes: changeLog, links: l, client: outbound.WithoutRedirects(client), due: jobs.NewWaker()}
}

// Jobs returns the jobs that queue, send and prune deliveries.
func (s *Store) Jobs() []jobs.Job {
	return []jobs.Job{
		{Name: "queue events for webhooks", Every: 250 * time.Millisecond, Do: jobs.Until(s.enqueueNext)},
		{Name: "deliver webhooks", Every: time.Second, Do: s.retryQueue().Run},
		{Name: "prune deliveries", Every: time.Minute, Do: jobs.OlderThan(retention, s.prune)},
	}
}

func hookBody(h *hook) []any { return []any{sqlscan.JSON(h)} }

func readHooks(ctx context.Context, q sqlscan.Querier, where string, args ...any) ([]hook, error) {
	found, err := sqlscan.Select(ctx, q, hookBody, `SELECT body FROM webhooks `+where+` ORDER BY id`, args...)
	if err != nil {
		return nil, fmt.Errorf("read webhooks: %w", err)
	}
	return found, nil
}

// ErrNotFound is returned for a webhook that does not exist, or that the actor may not manage.
var ErrNotFound error = problem.New(http.StatusNotFound, "webhook_not_found", "no webhook has this id")

// find returns a webhook that the actor may manage.
func find(ctx context.Context, q sqlscan.Querier, actor accounts.Actor, id int64) (hook, error) {
	if err := actor.Need(accounts.ManageWorkspace); err != nil {
		return hook{}, err
	}
	found, err := readHooks(ctx, q, `WHERE id = ?`, id)
	if err != nil {
		return hook{}, err
	}
	if len(found) == 0 || !actor.In(found[0].Workspace).Can(accounts.ManageWorkspace) {
		return hook{}, ErrNotFound
	}
	return found[0], nil
}

// owningWorkspace returns the workspace whose webhooks a request is about, and an error if the actor may not manage
// them.
func owningWorkspace(actor accounts.Actor, installation bool) (workspace int64, _ error) {
	if installation {
		return audit.Installation, actor.Need(accounts.Administer)
	}
	return actor.Workspace, actor.Need(accounts.ManageWorkspace)
}

// List returns the webhooks of the actor's workspace or, if asked, of the installation.
func (s *Store) List(ctx context.Context, actor accounts.Actor, installation bool) (list []Webhook, _ error) {
	workspace, err := owningWorkspace(actor, installation)
	if err != nil {
		return nil, err
	}
	found, err := readHooks(ctx, s.db, `WHERE workspace_id = ?`, workspace)
	for _, h := range found {
		list = append(list, h.public())
	}
	return list, err
}
