// Package erasure owns erasures: the permanent removal of a link's text, a user or a workspace from all places.
//
// One commit checks that the erasure is allowed, takes its subject out of service, and stores the erasure (start.go).
// A job then takes the erasure's steps (runner.go, steps.go). Each step is idempotent, so an erasure that is
// interrupted goes on at its step on any control plane. Each subject removes the text from its own tables, in a file
// named erase.go, with the tools of package redact.
package erasure

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollupstore"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/staging"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/registry"
	"github.com/edgelink/edgelink/controlplane/internal/erasure/redact"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/links/domains"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/webhooks"
	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A Kind is what an erasure removes.
type Kind string

// The kinds of erasure.
const (
	KindLink      Kind = "link"
	KindUser      Kind = "user"
	KindWorkspace Kind = "workspace"
)

// The states of an erasure.
const (
	StateRunning = "running"
	StateDone    = "done"
)

// An Erasure is the record of a removal. It holds nothing of what was removed.
type Erasure struct {
	ID         int64             `json:"id,string"`
	Kind       Kind              `json:"kind" enum:"link,user,workspace"`
	Subject    int64             `json:"subject_id,string" doc:"The id of the link, the user or the workspace."`
	State      string            `json:"state" enum:"running,done" doc:"A running erasure finishes by itself, also after a restart."`
	Step       string            `json:"step,omitempty" doc:"What a running erasure is working on, or waiting for."`
	Error      string            `json:"error,omitempty" doc:"Why the step has failed at its last attempt. It is tried again."`
	CreatedAt  time.Time         `json:"created_at"`
	FinishedAt time.Time         `json:"finished_at,omitzero"`
	Receipt    *receipts.Receipt `json:"receipt,omitempty" doc:"The receipt for the deletion of the erased links. It is left out for a user, in a list, and while a workspace's links are being deleted."`

	// workspace is that of an erased link, and zero for the other kinds.
	workspace int64
	// seq is the change that announced the erasure to the edges, or zero.
	seq int64
	// since is a time before which the subject had no clicks.
	since time.Time
	// clicksPosition is how far the erasure has read the stream of clicks.
	clicksPosition uint64
}

// A Config has the dependencies of a [Store].
type Config struct {
	DB       *db.DB
	Changes  *changelog.Log
	Receipts *receipts.Issuer
	Registry *registry.Registry
	Accounts *accounts.Store
	Links    *links.Store
	Domains  *domains.Store
	Webhooks *webhooks.Store
	Clicks   ClickStores
	// Redis is nil for an installation without Redis.
	Redis *backend.Redis
}

// ClickStores are the places that hold clicks.
type ClickStores struct {
	Owners  *clicks.OwnerCache
	Stream  *clicks.Stream
	Staged  *staging.Store
	Rollups *rollupstore.Store
	// ClickHouse is nil for an installation without ClickHouse.
	ClickHouse *clicks.ClickHouse
}

// A Store starts erasures, reports their state, and takes their steps.
type Store struct {
	cfg     Config
	editor  *redact.Editor
	started jobs.Waker
}

// New returns a store. Its erasures advance while its [Store.Jobs] run.
func New(cfg Config) *Store {
	return &Store{cfg: cfg, editor: &redact.Editor{DB: cfg.DB, Changes: cfg.Changes}, started: jobs.NewWaker()}
}

func read(ctx context.Context, q sqlscan.Querier, clauses string, args ...any) ([]Erasure, error) {
	const query = `SELECT id, kind, subject_id, workspace_id, seq, clicks_since, clicks_position, step, failure,
		created_at, finished_at FROM erasures `
	columns := func(e *Erasure) []any {
		return []any{
			&e.ID, &e.Kind, &e.Subject, &e.workspace, &e.seq, sqlscan.Time(&e.since), &e.clicksPosition, &e.Step,
			&e.Error, sqlscan.Time(&e.CreatedAt), sqlscan.Time(&e.FinishedAt),
		}
	}
	found, err := sqlscan.Select(ctx, q, columns, query+clauses, args...)
	if err != nil {
		return nil, fmt.Errorf("read erasures: %w", err)
	}
	for i, e := range found {
		found[i].State = StateRunning
		if e.Step == "" {
			found[i].State = StateDone
		}
	}
	return found, nil
}

// Get returns an erasure with its receipt. Whoever may read a workspace's links may read their erasures, and only an
// admin may read those of users and workspaces.
func (s *Store) Get(ctx context.Context, actor accounts.Actor, id int64) (Erasure, error) {
	e, err := s.find(ctx, `WHERE id = ?`, id)
	if err != nil {
		return Erasure{}, err
	}
	mayRead := actor.Can(accounts.Administer) || e.Kind == KindLink && actor.In(e.workspace).Can(accounts.ReadLinks)
	if !mayRead {
		return Erasure{}, errNotFound
	}
	return e.shownTo(actor), nil
}

var errNotFound error = problem.New(http.StatusNotFound, "erasure_not_found", "no erasure has this id")

// find returns one erasure with its receipt.
func (s *Store) find(ctx context.Context, clauses string, args ...any) (Erasure, error) {
	found, err := read(ctx, s.cfg.DB, clauses, args...)
	if err != nil {
		return Erasure{}, err
	}
	if len(found) == 0 {
		return Erasure{}, errNotFound
	}
	e := found[0]
	if e.seq == 0 {
		return e, nil
	}
	receipt, err := s.cfg.Receipts.Get(ctx, e.seq)
	e.Receipt = &receipt
	return e, err
}

// List returns a page of erasures, the newest first, and the cursor of the next page. An admin gets all erasures, and
// anybody else those of the workspace's links.
func (s *Store) List(
	ctx context.Context, actor accounts.Actor, cursor string, limit int,
) (page []Erasure, next string, _ error) {
	if err := actor.Need(accounts.ReadLinks); err != nil {
		return nil, "", err
	}
	before, err := db.Before(cursor)
	if err != nil {
		return nil, "", err
	}
	isAdmin := actor.Can(accounts.Administer)
	page, err = read(ctx, s.cfg.DB, `WHERE id < ? AND (? OR kind = ? AND workspace_id = ?) ORDER BY id DESC LIMIT ?`,
		before, isAdmin, string(KindLink), actor.Workspace, limit+1)
	if len(page) > limit {
		page = page[:limit]
		next = strconv.FormatInt(page[limit-1].ID, 10)
	}
	for i := range page {
		page[i] = page[i].shownTo(actor)
	}
	return page, next, err
}

// shownTo hides the cause of a failure from all but admins, because it may name the addresses of servers.
func (e Erasure) shownTo(actor accounts.Actor) Erasure {
	if e.Error != "" && !actor.Can(accounts.Administer) {
		e.Error = problem.Textf("a server has failed; an admin can see why")
	}
	return e
}

// OfLink returns the erasure of an erased link.
func (s *Store) OfLink(ctx context.Context, actor accounts.Actor, id int64) (Erasure, error) {
	e, err := s.find(ctx, `WHERE kind = ? AND subject_id = ?`, string(KindLink), id)
	if err != nil {
		return Erasure{}, err
	}
	return s.Get(ctx, actor, e.ID)
}
