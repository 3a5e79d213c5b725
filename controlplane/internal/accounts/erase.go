package accounts

import (
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// FindErasableUser returns the user with an id or an email address, if the actor may erase that user. An admin may
// erase anybody, and a user who has signed in may erase their own account.
func FindErasableUser(ctx context.Context, q sqlscan.Querier, actor Actor, ref string) (User, error) {
	isSelf := actor.session != 0 && (db.ParseID(ref) == actor.User || fold(ref) == actor.Name)
	if !isSelf {
		if err := actor.Need(Administer); err != nil {
			return User{}, err
		}
	}
	return findUser(ctx, q, ref)
}

// EraseUser deletes a user with the user's sessions, keys, identities, memberships and invitations. The user's links
// stay with their workspaces. Call [Store.ForgetActors] after the commit.
func EraseUser(ctx context.Context, tx *changelog.Tx, u User) error {
	if err := checkReplaceable(ctx, tx, u); err != nil {
		return err
	}
	for _, table := range []string{"sessions", "api_keys", "identities", "members"} {
		if _, err := tx.ExecContext(ctx, `DELETE FROM `+table+` WHERE user_id = ?`, u.ID); err != nil {
			return fmt.Errorf("delete from %s: %w", table, err)
		}
	}
	asInviter := fmt.Sprintf(`"user_id":"%d"`, u.ID)
	_, err := tx.ExecContext(
		ctx,
		`DELETE FROM invitations WHERE email = ? OR INSTR(inviter, ?) > 0`,
		u.Email,
		asInviter,
	)
	if err != nil {
		return fmt.Errorf("delete a user's invitations: %w", err)
	}
	_, err = tx.ExecContext(ctx, `DELETE FROM users WHERE id = ?`, u.ID)
	return err
}

// checkReplaceable refuses to erase the installation's only admin, or the only admin of a workspace that has other
// members.
func checkReplaceable(ctx context.Context, q sqlscan.Querier, u User) error {
	others, err := readUsers(ctx, q, `WHERE role = 'admin' AND NOT disabled AND id <> ? LIMIT 1`, u.ID)
	if err != nil {
		return err
	}
	if u.Role == "admin" && len(others) == 0 {
		return problem.New(http.StatusConflict, "last_admin",
			"%s is the only admin; make another user an admin first", u.Email)
	}
	const withoutOtherAdmin = `WHERE id IN (SELECT workspace_id FROM members WHERE user_id = ? AND role = 'admin')
		AND id IN (SELECT workspace_id FROM members WHERE user_id <> ?)
		AND id NOT IN (SELECT m.workspace_id FROM members m JOIN users u ON u.id = m.user_id
			WHERE m.role = 'admin' AND NOT u.disabled AND u.id <> ?) LIMIT 1`
	orphaned, err := readWorkspaces(ctx, q, withoutOtherAdmin, u.ID, u.ID, u.ID)
	if err != nil || len(orphaned) == 0 {
		return err
	}
	return problem.New(http.StatusConflict, "last_admin",
		"%s is the only admin of the workspace %q; make another member an admin first", u.Email, orphaned[0].Name)
}

// FindErasableWorkspace returns the workspace with an id or a name, if the actor may erase it.
func FindErasableWorkspace(ctx context.Context, q sqlscan.Querier, actor Actor, ref string) (Workspace, error) {
	if err := actor.Need(Administer); err != nil {
		return Workspace{}, err
	}
	w, err := findWorkspace(ctx, q, ref)
	if err == nil && w.ID == DefaultWorkspace {
		return Workspace{}, problem.New(http.StatusConflict, "workspace_in_use",
			"the first workspace holds the admin key, so it cannot be erased")
	}
	return w, err
}

// EraseWorkspace closes a workspace: nobody can enter or find it any more, and its name is free. Its row stays without
// a name, because background work may still look up its time zone. Call [Store.ForgetActors] after the commit.
func EraseWorkspace(ctx context.Context, tx *changelog.Tx, id int64) error {
	for _, table := range []string{"members", "api_keys", "invitations"} {
		if _, err := tx.ExecContext(ctx, `DELETE FROM `+table+` WHERE workspace_id = ?`, id); err != nil {
			return fmt.Errorf("delete from %s: %w", table, err)
		}
	}
	// No name is a number, so the id is a handle that no other workspace can want.
	_, err := tx.ExecContext(ctx, `UPDATE workspaces SET name = '', handle = ?, time_zone = 'UTC' WHERE id = ?`,
		strconv.FormatInt(id, 10), id)
	return err
}

// ForgetActors empties this control plane's cache of actors.
func (s *Store) ForgetActors() { s.generation.Add(1) }

// GetErasableUser is [FindErasableUser] outside of a transaction.
func (s *Store) GetErasableUser(ctx context.Context, actor Actor, ref string) (User, error) {
	return FindErasableUser(ctx, s.db, actor, ref)
}
