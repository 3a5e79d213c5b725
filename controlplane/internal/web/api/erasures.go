package api

import (
	"cmp"
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/erasure"
)

func (a *API) erasureRoutes(r router) {
	const follow = "It cannot be undone. The erasure goes on in the background, and its state says when it is done."
	eraseLink := r.post("erase-link", "/links/{id}/erase", "Erase a live or a deleted link").needs(accounts.WriteLinks)
	eraseLink.Description = "This deletes the link, and removes its destinations and texts from all places. " + follow +
		" For a link that is erased already, the response is that erasure."
	route(eraseLink, a.eraseLink)

	eraseUser := r.post("erase-user", "/users/{user}/erase", "Erase a user, or your own account").
		authorizedBy(func(actor accounts.Actor) error {
			if actor.SessionID() != 0 {
				return nil
			}
			return actor.Need(accounts.Administer)
		})
	eraseUser.Description = "This deletes the user with all sessions, keys and memberships, and removes the user's " +
		"address and name from all places. The user's links stay. " + follow
	route(eraseUser, a.eraseUser)

	eraseWorkspace := r.post("erase-workspace", "/workspaces/{workspace}/erase", "Erase a workspace").
		needs(accounts.Administer)
	eraseWorkspace.Description = "This deletes the workspace with all that it owns. Its members stay users. " + follow
	route(eraseWorkspace, a.eraseWorkspace)

	route(r.get("list-erasures", "/erasures", "List erasures"), a.listErasures)
	route(r.get("get-erasure", "/erasures/{id}", "Read the state of an erasure"), a.getErasure)
}

// ErasureInput is the optional body of a request that starts an erasure.
type ErasureInput struct{ Body *erasure.Options }

func (in ErasureInput) options() erasure.Options { return *cmp.Or(in.Body, new(erasure.Options)) }

type eraseLinkRequest struct {
	LinkPath
	ErasureInput
}

func (a *API) eraseLink(ctx context.Context, actor accounts.Actor, in *eraseLinkRequest) (erasure.Erasure, error) {
	return a.Erasures.EraseLink(ctx, actor, in.id(), in.options())
}

type eraseUserRequest struct {
	UserPath
	ErasureInput
}

func (a *API) eraseUser(ctx context.Context, actor accounts.Actor, in *eraseUserRequest) (erasure.Erasure, error) {
	return a.Erasures.EraseUser(ctx, actor, in.User, in.options())
}

type eraseWorkspaceRequest struct {
	Workspace string `path:"workspace" doc:"The workspace's id or name."`
	ErasureInput
}

func (a *API) eraseWorkspace(
	ctx context.Context, actor accounts.Actor, in *eraseWorkspaceRequest,
) (erasure.Erasure, error) {
	return a.Erasures.EraseWorkspace(ctx, actor, in.Workspace, in.options())
}

// ErasurePage is a page of erasures, the newest first.
type ErasurePage struct {
	Erasures []erasure.Erasure `json:"erasures" nullable:"false"`
	Next     *string           `json:"next" doc:"The cursor of the next page, or null on the last page."`
}

func (a *API) listErasures(ctx context.Context, actor accounts.Actor, in *Paging) (ErasurePage, error) {
	page, next, err := a.Erasures.List(ctx, actor, in.Cursor, in.Limit)
	return ErasurePage{Erasures: orEmpty(page), Next: orNull(next)}, err
}

func (a *API) getErasure(ctx context.Context, actor accounts.Actor, in *IDPath) (erasure.Erasure, error) {
	return a.Erasures.Get(ctx, actor, db.ParseID(in.ID))
}
