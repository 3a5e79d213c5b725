package accounts

import (
	"context"
	"net/http"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// These checks keep users from locking themselves out. A change to another user needs no check, because the actor
// keeps the rights to undo it.

// checkNotLastAdmin refuses an edit by which the installation's only admin would stop being an admin.
func checkNotLastAdmin(ctx context.Context, q sqlscan.Querier, actor Actor, edited User) error {
	if actor.User != edited.ID || !actor.Can(Administer) || edited.Role == "admin" && !edited.Disabled {
		return nil
	}
	others, err := readUsers(ctx, q, `WHERE role = 'admin' AND NOT disabled AND id <> ? LIMIT 1`, edited.ID)
	if err != nil || len(others) > 0 {
		return err
	}
	return problem.New(http.StatusConflict, "last_admin", "you are the only admin; make another user an admin first")
}

// checkNotLastWorkspaceAdmin refuses to let the only admin of a workspace give up that role, or leave.
func checkNotLastWorkspaceAdmin(ctx context.Context, q sqlscan.Querier, actor Actor, user string) error {
	admins, err := readMembers(ctx, q, actor.Workspace, `AND m.role = 'admin' AND NOT u.disabled LIMIT 2`)
	if err != nil || len(admins) != 1 || admins[0].User != actor.User {
		return err
	}
	if admins[0].User != db.ParseID(user) && admins[0].Email != fold(user) {
		return nil
	}
	return problem.New(http.StatusConflict, "last_admin",
		"you are the workspace's only admin; make another member an admin first")
}
