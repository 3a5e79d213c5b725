package accounts

import (
	"context"
	"fmt"
	"net/http"

	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
)

// These checks keep users from locking themselves out. Whoever changes another user still has the rights to undo it.

// keepAnAdmin refuses an edit by which the installation's only admin would stop being one.
func keepAnAdmin(ctx context.Context, q origin.Querier, actor Actor, edited User) error {
	if actor.User != edited.ID || !actor.Can(Administer) || edited.Role == "admin" && !edited.Disabled {
		return nil
	}
	others, err := readUsers(ctx, q, `WHERE role = 'admin' AND NOT disabled AND id <> ? LIMIT 1`, edited.ID)
	if err != nil || len(others) > 0 {
		return err
	}
	return problem.New(http.StatusConflict, "last_admin", "you are the only admin; make another user an admin first")
}

// keepAWorkspaceAdmin refuses to let the only admin of a workspace give up that role, or leave.
func keepAWorkspaceAdmin(ctx context.Context, q origin.Querier, actor Actor, user int64) error {
	if actor.User != user {
		return nil
	}
	var canBeUndone bool
	err := q.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM users WHERE id = ? AND role = 'admin')
		OR EXISTS (SELECT 1 FROM members m JOIN users u ON u.id = m.user_id
			WHERE m.workspace_id = ? AND m.role = 'admin' AND NOT u.disabled AND u.id <> ?)`,
		user, actor.Workspace, user).Scan(&canBeUndone)
	if err != nil {
		return fmt.Errorf("look for another admin: %w", err)
	}
	if canBeUndone {
		return nil
	}
	return problem.New(http.StatusConflict, "last_admin",
		"you are the workspace's only admin; make another member an admin first")
}
