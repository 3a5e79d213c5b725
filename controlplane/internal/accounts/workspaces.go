package accounts

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// DefaultWorkspace is the id of the workspace that the first start creates. It always exists.
const DefaultWorkspace = 1

// A Workspace owns links.
type Workspace struct {
	ID       int64  `json:"id,string"`
	Name     string `json:"name"`
	TimeZone string `json:"time_zone" doc:"The time zone of the workspace's reports."`
}

// WorkspaceFields describes a new workspace, or a change to a workspace. An empty field stays unchanged.
type WorkspaceFields struct {
	Name     string `json:"name,omitempty" example:"Marketing"`
	TimeZone string `json:"time_zone,omitempty" doc:"The IANA name of a time zone." example:"Asia/Shanghai"`
}

// workspaceNotFound is also the error for a workspace that exists but that the actor may not see.
func workspaceNotFound() error {
	return problem.New(http.StatusNotFound, "workspace_not_found", "none of your workspaces has this id or name")
}

func readWorkspaces(ctx context.Context, q sqlscan.Querier, clauses string, args ...any) ([]Workspace, error) {
	// An erased workspace has no name.
	const query = `SELECT id, name, time_zone FROM (SELECT * FROM workspaces WHERE name <> '') workspaces `
	all, err := sqlscan.Select(ctx, q, func(w *Workspace) []any { return []any{&w.ID, &w.Name, &w.TimeZone} },
		query+clauses, args...)
	if err != nil {
		return nil, fmt.Errorf("read workspaces: %w", err)
	}
	return all, nil
}

// findWorkspace returns the workspace with an id or a name. The case of a name does not matter.
func findWorkspace(ctx context.Context, q sqlscan.Querier, ref string) (Workspace, error) {
	found, err := readWorkspaces(ctx, q, `WHERE id = ? OR handle = ?`, db.ParseID(ref), fold(ref))
	if err != nil {
		return Workspace{}, err
	}
	if len(found) == 0 {
		return Workspace{}, workspaceNotFound()
	}
	return found[0], nil
}

// FindWorkspace returns the workspace with an id or a name, if the actor can see it.
func FindWorkspace(ctx context.Context, q sqlscan.Querier, actor Actor, ref string) (Workspace, error) {
	w, err := findWorkspace(ctx, q, ref)
	if err == nil && actor.In(w.ID).Scopes == 0 {
		return Workspace{}, workspaceNotFound()
	}
	return w, err
}

// Workspace returns the actor's workspace.
func (s *Store) Workspace(ctx context.Context, actor Actor) (Workspace, error) {
	return FindWorkspace(ctx, s.db, actor, strconv.FormatInt(actor.Workspace, 10))
}

// Workspaces returns the workspaces that the actor can work in, ordered by name.
func (s *Store) Workspaces(ctx context.Context, actor Actor) ([]Workspace, error) {
	switch {
	case actor.Can(Moderate):
		return readWorkspaces(ctx, s.db, `ORDER BY handle`)
	case actor.session != 0:
		return readWorkspaces(ctx, s.db,
			`WHERE id IN (SELECT workspace_id FROM members WHERE user_id = ?) ORDER BY handle`,
			actor.User)
	}
	return readWorkspaces(ctx, s.db, `WHERE id = ?`, actor.Workspace)
}

// AddWorkspace creates a workspace that has no members yet.
func (s *Store) AddWorkspace(ctx context.Context, actor Actor, f WorkspaceFields) (w Workspace, err error) {
	if err := actor.Need(Administer); err != nil {
		return Workspace{}, err
	}
	err = s.commit(ctx, actor, func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		w, err = f.applyTo(ctx, tx, Workspace{ID: NewID(), TimeZone: "UTC"})
		if err != nil {
			return err
		}
		entry.Workspace = w.ID
		entry.Action = "workspace.create"
		entry.Subject = fmt.Sprint("workspace/", w.ID)
		entry.After = w
		_, err := tx.ExecContext(ctx, `INSERT INTO workspaces (id, name, handle, time_zone) VALUES (?, ?, ?, ?)`,
			w.ID, w.Name, fold(w.Name), w.TimeZone)
		return err
	})
	return w, err
}

// EditWorkspace changes the actor's workspace. Only the installation's admins may rename a workspace, because a
// conflict of names would reveal that another workspace exists.
func (s *Store) EditWorkspace(ctx context.Context, actor Actor, f WorkspaceFields) (w Workspace, err error) {
	need := ManageWorkspace
	if f.Name != "" {
		need = Administer
	}
	if err := actor.Need(need); err != nil {
		return Workspace{}, err
	}
	err = s.commit(ctx, actor, func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		w, err = editWorkspace(ctx, tx, entry, actor.Workspace, f)
		return err
	})
	return w, err
}

func editWorkspace(
	ctx context.Context,
	tx *changelog.Tx,
	entry *audit.Change,
	id int64,
	f WorkspaceFields,
) (Workspace, error) {
	before, err := findWorkspace(ctx, tx, strconv.FormatInt(id, 10))
	if err != nil {
		return Workspace{}, err
	}
	w, err := f.applyTo(ctx, tx, before)
	if err != nil {
		return Workspace{}, err
	}
	entry.Workspace = w.ID
	entry.Action = "workspace.edit"
	entry.Subject = fmt.Sprint("workspace/", w.ID)
	entry.Before = before
	entry.After = w
	_, err = tx.ExecContext(ctx, `UPDATE workspaces SET name = ?, handle = ?, time_zone = ? WHERE id = ?`,
		w.Name, fold(w.Name), w.TimeZone, w.ID)
	return w, err
}

func (f WorkspaceFields) applyTo(ctx context.Context, q sqlscan.Querier, w Workspace) (_ Workspace, err error) {
	w.TimeZone = cmp.Or(f.TimeZone, w.TimeZone)
	if _, err := link.ParseZone(w.TimeZone); err != nil {
		return Workspace{}, err
	}
	w.Name, err = CleanName(cmp.Or(f.Name, w.Name))
	if err != nil {
		return Workspace{}, err
	}
	if db.ParseID(w.Name) > 0 {
		return Workspace{}, problem.Invalid("name", "name_invalid",
			"a workspace's name cannot be a number, which would be taken for an id")
	}
	others, err := readWorkspaces(ctx, q, `WHERE handle = ? AND id <> ?`, fold(w.Name), w.ID)
	if len(others) > 0 {
		return Workspace{}, problem.New(http.StatusConflict, "workspace_exists",
			"there is a workspace named %q already", others[0].Name)
	}
	return w, err
}

// Zone returns the time zone of a workspace's reports.
func Zone(ctx context.Context, q sqlscan.Querier, workspace int64) (*time.Location, error) {
	var name string
	err := q.QueryRowContext(ctx, `SELECT time_zone FROM workspaces WHERE id = ?`, workspace).Scan(&name)
	if err != nil {
		return nil, fmt.Errorf("read the time zone: %w", err)
	}
	return link.ParseZone(name)
}
