package accounts

import (
	"cmp"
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

func readMembers(ctx context.Context, q sqlscan.Querier, workspace int64, rest string, args ...any) ([]Member, error) {
	all, err := sqlscan.Select(
		ctx,
		q,
		func(m *Member) []any { return []any{&m.User, &m.Email, &m.Name, &m.Role} },
		`SELECT u.id, u.email, u.name, m.role FROM members m JOIN users u ON u.id = m.user_id WHERE m.workspace_id = ? `+rest,
		append([]any{workspace}, args...)...)
	if err != nil {
		return nil, fmt.Errorf("read members: %w", err)
	}
	return all, nil
}

// Members returns those of the actor's workspace, by email address.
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
	if role, err = cleanMemberRole(role); err != nil {
		return Member{}, err
	}
	err = s.change(ctx, actor, func(ctx context.Context, tx *changelog.Tx, c *audit.Change) error {
		if role != "admin" {
			if err := keepAWorkspaceAdmin(ctx, tx, actor, user); err != nil {
				return err
			}
		}
		m, err = s.putMember(ctx, tx, c, actor.Workspace, user, role)
		return err
	})
	return m, err
}

func cleanMemberRole(role string) (string, error) {
	if role = strings.ToLower(role); memberRoles[role] == 0 {
		return "", problem.Invalid("role", "role_unknown", "a member's role is viewer, editor or admin")
	}
	return role, nil
}

// putMember also ends the user's invitation, which must not bring them back later.
func (s *Store) putMember(
	ctx context.Context,
	tx *changelog.Tx,
	c *audit.Change,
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
	c.Workspace = workspace
	c.Action = "member.add"
	c.Subject = "member/" + u.Email
	c.After = m
	if len(before) > 0 {
		c.Action = "member.edit"
		c.Before = before[0]
	}
	if _, err := tx.ExecContext(
		ctx,
		`DELETE FROM invitations WHERE workspace_id = ? AND email = ?`,
		workspace,
		u.Email,
	); err != nil {
		return Member{}, err
	}
	return m, s.db.Upsert(
		ctx,
		tx.Tx,
		"members (workspace_id, user_id, role, joined_at)",
		[][]any{{workspace, u.ID, role, tx.Now.UnixMilli()}},
		"role = new.role",
	)
}

// RemoveMember takes a user out of the actor's workspace, and revokes their keys
// to it. Their links stay.
func (s *Store) RemoveMember(ctx context.Context, actor Actor, user string) (m Member, err error) {
	if err := actor.Need(ManageWorkspace); err != nil {
		return Member{}, err
	}
	err = s.change(ctx, actor, func(ctx context.Context, tx *changelog.Tx, c *audit.Change) error {
		found, err := readMembers(
			ctx,
			tx,
			actor.Workspace,
			`AND (u.id = ? OR u.email = ?)`,
			db.ParseID(user),
			handle(user),
		)
		if err != nil || len(found) == 0 {
			return cmp.Or[error](
				err,
				problem.New(http.StatusNotFound, "member_not_found", "no member has this id or email address"),
			)
		}
		m = found[0]
		if err := keepAWorkspaceAdmin(ctx, tx, actor, user); err != nil {
			return err
		}
		c.Workspace = actor.Workspace
		c.Action = "member.remove"
		c.Subject = "member/" + m.Email
		c.Before = m
		if _, err := tx.ExecContext(
			ctx,
			`DELETE FROM members WHERE workspace_id = ? AND user_id = ?`,
			actor.Workspace,
			m.User,
		); err != nil {
			return err
		}
		_, err = tx.ExecContext(
			ctx,
			`UPDATE api_keys SET revoked_at = ? WHERE workspace_id = ? AND user_id = ? AND revoked_at = 0 AND scopes & ? = 0`,
			tx.Now.UnixMilli(),
			actor.Workspace,
			m.User,
			int(Moderate),
		)
		return err
	})
	return m, err
}
