// Package webhooks tells other systems what has happened. It follows the audit log, so an
// event exists exactly if its change was committed. Each is stored for each of its
// webhooks, and then delivered at least once.
package webhooks

import (
	"cmp"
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

// A Webhook is where events go.
type Webhook struct {
	ID        int64    `json:"id,string"`
	Workspace int64    `json:"workspace_id,string,omitempty" doc:"Left out for one of the installation, which gets the events of all workspaces and of the abuse desk."`
	Name      string   `json:"name,omitempty"`
	Host      string   `json:"host" doc:"That of its URL, as the rest may be secret."`
	URLEnd    string   `json:"url_end,omitempty" doc:"The last few characters of its URL, to tell it from others to the same host."`
	Format    string   `json:"format" enum:"standard,slack,dingtalk,wecom"`
	Events    []string `json:"events" nullable:"false" doc:"Types, or groups like link.*. Empty for all."`
	Disabled  bool     `json:"disabled" doc:"It gets no new events, and those that wait are held. An answer of 410 sets this."`
	Dropped   int64    `json:"dropped,omitempty" doc:"Events that were never delivered, because too many were waiting or for too long."`
	Secret    string   `json:"secret,omitempty" doc:"Shown only when it is made."`
}

// A hook is a webhook as it is stored.
type hook struct {
	Webhook
	URL        string `json:"url"`
	SigningKey string `json:"signing_key"`
	// CreatedAfter is the last entry of the audit log that came before it.
	CreatedAfter int64 `json:"since"`
}

// public returns the webhook as its managers see it, with at most six characters and half of its URL's path.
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

	due jobs.Waker
}

// New returns the store. The client must be guarded.
func New(d *db.DB, changeLog *changelog.Log, l *links.Store, client *http.Client) *Store {
	return &Store{db: d, changes: changeLog, links: l, client: outbound.WithoutRedirects(client), due: jobs.NewWaker()}
}

// Jobs returns the work of making events and delivering them.
func (s *Store) Jobs() []jobs.Job {
	return []jobs.Job{
		{Name: "queue events for webhooks", Every: 250 * time.Millisecond, Do: jobs.Until(s.enqueueNext)},
		{Name: "deliver webhooks", Every: time.Second, Do: s.deliverAll},
		{Name: "prune deliveries", Every: time.Minute, Do: jobs.OlderThan(retention, s.prune)},
	}
}

func hookBody(h *hook) []any { return []any{sqlscan.JSON(h)} }

func readHooks(ctx context.Context, q sqlscan.Querier, rest string, args ...any) ([]hook, error) {
	found, err := sqlscan.Select(ctx, q, hookBody, `SELECT body FROM webhooks `+rest+` ORDER BY id`, args...)
	if err != nil {
		return nil, fmt.Errorf("read webhooks: %w", err)
	}
	return found, nil
}

// ErrNotFound is the answer for a webhook that is not there, or not the actor's.
var ErrNotFound error = problem.New(http.StatusNotFound, "webhook_not_found", "no webhook has this id")

// find returns a webhook that the actor may manage.
func find(ctx context.Context, q sqlscan.Querier, actor accounts.Actor, id int64) (hook, error) {
	if err := actor.Need(accounts.ManageWorkspace); err != nil {
		return hook{}, err
	}
	found, err := readHooks(ctx, q, `WHERE id = ?`, id)
	if len(found) == 0 || !actor.In(found[0].Workspace).Can(accounts.ManageWorkspace) {
		return hook{}, cmp.Or(err, ErrNotFound)
	}
	return found[0], nil
}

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
