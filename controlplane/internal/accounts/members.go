package accounts

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A Member is a user in a workspace.
type Member struct {
	User  int64  `json:"user_id,string"`
	Email string `json:"email"`
	Name  string `json:"name"`
	Role  string `json:"role" enum:"viewer,editor,admin"`
}

func readMembers(
	ctx context.Context, q sqlscan.Querier, workspace int64, clauses string, args ...any,
) ([]Member, error) {
	const query = `SELECT u.id, u.email, u.name, m.role FROM members m JOIN users u ON u.id = m.user_id
		WHERE m.workspace_id = ? `
	fields := func(m *Member) []any { return []any{&m.User, &m.Email, &m.Name, &m.Role} }
	all, err := sqlscan.Select(ctx, q, fields, query+clauses, append([]any{workspace}, args...)...)
	if err != nil {
		return nil, fmt.Errorf("read members: %w", err)
	}
	return all, nil
}

// Members returns the members of the actor's workspace, ordered by email address.
func (s *Store) Members(ctx context.Context, actor Actor) ([]Member, error) {
	if err := actor.Need(ManageWorkspace); err != nil {
		return nil, err
	}
	return readMembers(ctx, s.db, actor.Workspace, `ORDER BY u.email`)
}

// SetMember gives a user a role in the actor's workspace.
func (s *Store) SetMember(ctx context.Context, actor Actor, user, role string) (m Member, err error) {
	if err := actor.Need(ManageWorkspace); err != nil {
		return Member{}, err
	}
	role, err = cleanMemberRole(role)
	if err != nil {
		return Member{}, err
	}
	err = s.commit(ctx, actor, func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		if role != "admin" {
			if err := checkNotLastWorkspaceAdmin(ctx, tx, actor, user); err != nil {
				return err
			}
		}
		m, err = s.putMember(ctx, tx, entry, actor.Workspace, user, role)
		return err
	})
	return m, err
}

func cleanMemberRole(role string) (string, error) {
	role = strings.ToLower(role)
	if memberRoles[role] == 0 {
		return "", problem.Invalid("role", "role_unknown", "a member's role is viewer, editor or admin")
	}
	return role, nil
}

// putMember adds a member, or changes a member's role. It also deletes the user's invitation, which could otherwise
// let the user rejoin after being removed.
func (s *Store) putMember(
	ctx context.Context,
	tx *changelog.Tx,
	entry *audit.Change,
	workspace int64,
	user, role string,
) (Member, error) {
	u, err := findUser(ctx, tx, user)
	if err != nil {
		return Member{}, err
	}
	before, err := readMembers(ctx, tx, workspace, `AND u.id = ?`, u.ID)
	if err != nil {
		return Member{}, err
	}
	m := Member{User: u.ID, Email: u.Email, Name: u.Name, Role: role}
	entry.Workspace = workspace
	entry.Action = "member.add"
	entry.Subject = "member/" + u.Email
	entry.After = m
	if len(before) > 0 {
		entry.Action = "member.edit"
		entry.Before = before[0]
	}
	_, err = tx.ExecContext(ctx, `DELETE FROM invitations WHERE workspace_id = ? AND email = ?`,
		workspace, u.Email)
	if err != nil {
		return Member{}, err
	}
	return m, s.db.Upsert(ctx, tx.Tx, "members (workspace_id, user_id, role, joined_at)",
		[][]any{{workspace, u.ID, role, tx.Now.UnixMilli()}}, "role = new.role")
}

// RemoveMember removes a user from the actor's workspace, and revokes the user's keys for that workspace. Keys with the
// scope moderate are not revoked, because they rest on the user's role in the installation. The user's links stay.
func (s *Store) RemoveMember(ctx context.Context, actor Actor, user string) (m Member, err error) {
	if err := actor.Need(ManageWorkspace); err != nil {
		return Member{}, err
	}
	err = s.commit(ctx, actor, func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		found, err := readMembers(ctx, tx, actor.Workspace, `AND (u.id = ? OR u.email = ?)`,
			db.ParseID(user), fold(user))
		if err != nil {
			return err
		}
		if len(found) == 0 {
			return problem.New(http.StatusNotFound, "member_not_found", "no member has this id or email address")
		}
		m = found[0]
		if err := checkNotLastWorkspaceAdmin(ctx, tx, actor, user); err != nil {
			return err
		}
		entry.Workspace = actor.Workspace
		entry.Action = "member.remove"
		entry.Subject = "member/" + m.Email
		entry.Before = m
		_, err = tx.ExecContext(ctx, `DELETE FROM members WHERE workspace_id = ? AND user_id = ?`,
			actor.Workspace, m.User)
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx,
			`UPDATE api_keys SET revoked_at = ? WHERE workspace_id = ? AND user_id = ?
			AND revoked_at = 0 AND scopes & ? = 0`,
			tx.Now.UnixMilli(), actor.Workspace, m.User, int(Moderate))
		return err
	})
	return m, err
}
