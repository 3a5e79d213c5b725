package api

import (
	"context"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/demo"
)

func (a *API) workspaceRoutes(r router) {
	route(r.get("list-workspaces", "/workspaces", "List the workspaces that you can work in"), a.listWorkspaces)
	route(r.create("add-workspace", "/workspaces", "Add a workspace").needs(accounts.Administer), a.addWorkspace)
	route(r.get("get-workspace", "/workspace", "Read the workspace"), a.getWorkspace)
	route(
		r.patch("edit-workspace", "/workspace", "Set the workspace's time zone or name").
			needs(accounts.ManageWorkspace),
		a.editWorkspace,
	)
	route(
		r.create("add-demo", "/demo", "Add a workspace with sample links and clicks").needs(accounts.Administer),
		a.addDemo,
	)
	route(r.get("list-members", "/members", "List the workspace's members"), a.listMembers)
	route(
		r.put("set-member", "/members/{user}", "Give a user a role in the workspace").needs(accounts.ManageWorkspace),
		a.setMember,
	)
	route(r.delete("remove-member", "/members/{user}", "Remove a user from the workspace"), a.removeMember)
	route(r.get("list-invitations", "/invitations", "List the open invitations"), a.listInvitations)
	route(
		r.create("invite", "/invitations", "Create an invitation, whose link is shown only once").
			needs(accounts.ManageWorkspace),
		a.invite,
	)
	route(r.delete("revoke-invitation", "/invitations/{id}", "Revoke an invitation"), a.revokeInvitation)
	route(r.get("list-keys", "/keys", "List API keys"), a.listKeys)
	route(
		r.create("add-key", "/keys", "Create an API key, whose secret is shown only once").
			authorizedBy(accounts.Actor.NeedKeyManagement),
		a.addKey,
	)
	route(r.delete("revoke-key", "/keys/{id}", "Revoke an API key"), a.revokeKey)
}

// WorkspaceList lists workspaces.
type WorkspaceList struct {
	Workspaces []accounts.Workspace `json:"workspaces" nullable:"false"`
}

func (a *API) listWorkspaces(ctx context.Context, actor accounts.Actor, _ *struct{}) (WorkspaceList, error) {
	all, err := a.Accounts.Workspaces(ctx, actor)
	return WorkspaceList{Workspaces: orEmpty(all)}, err
}

type workspaceInput struct{ Body accounts.WorkspaceFields }

func (a *API) addWorkspace(ctx context.Context, actor accounts.Actor, in *workspaceInput) (accounts.Workspace, error) {
	return a.Accounts.AddWorkspace(ctx, actor, in.Body)
}

func (a *API) getWorkspace(ctx context.Context, actor accounts.Actor, _ *struct{}) (accounts.Workspace, error) {
	return a.Accounts.Workspace(ctx, actor)
}

func (a *API) editWorkspace(ctx context.Context, actor accounts.Actor, in *workspaceInput) (accounts.Workspace, error) {
	return a.Accounts.EditWorkspace(ctx, actor, in.Body)
}

type demoRequest struct {
	Body *struct {
		Force bool `json:"force,omitempty" doc:"If true, the demo is added even if the installation already has links."`
	}
}

func (a *API) addDemo(ctx context.Context, actor accounts.Actor, in *demoRequest) (demo.Filled, error) {
	force := in.Body != nil && in.Body.Force
	return a.Demo.Fill(ctx, actor, force)
}

// MemberList lists a workspace's members.
type MemberList struct {
	Members []accounts.Member `json:"members" nullable:"false"`
}

func (a *API) listMembers(ctx context.Context, actor accounts.Actor, _ *struct{}) (MemberList, error) {
	all, err := a.Accounts.Members(ctx, actor)
	return MemberList{Members: orEmpty(all)}, err
}

type memberRequest struct {
	UserPath
	Body struct {
		Role string `json:"role" doc:"The role in the workspace: viewer, editor or admin."`
	}
}

func (a *API) setMember(ctx context.Context, actor accounts.Actor, in *memberRequest) (accounts.Member, error) {
	return a.Accounts.SetMember(ctx, actor, in.User, in.Body.Role)
}

func (a *API) removeMember(ctx context.Context, actor accounts.Actor, in *UserPath) (accounts.Member, error) {
	return a.Accounts.RemoveMember(ctx, actor, in.User)
}

// InvitationList lists invitations, without their tokens.
type InvitationList struct {
	Invitations []accounts.Invitation `json:"invitations" nullable:"false"`
}

func (a *API) listInvitations(ctx context.Context, actor accounts.Actor, _ *struct{}) (InvitationList, error) {
	all, err := a.Accounts.Invitations(ctx, actor)
	return InvitationList{Invitations: orEmpty(all)}, err
}

// NewInvitation is the request body that creates an invitation.
type NewInvitation struct {
	Email string `json:"email"`
	Role  string `json:"role" doc:"The role in the workspace: viewer, editor or admin."`
}

type inviteRequest struct{ Body NewInvitation }

func (a *API) invite(ctx context.Context, actor accounts.Actor, in *inviteRequest) (accounts.Invitation, error) {
	return a.Accounts.Invite(ctx, actor, in.Body.Email, in.Body.Role)
}

func (a *API) revokeInvitation(ctx context.Context, actor accounts.Actor, in *IDPath) (accounts.Invitation, error) {
	return a.Accounts.RevokeInvitation(ctx, actor, in.ID)
}

// KeyList lists API keys, without their secrets.
type KeyList struct {
	Keys []accounts.Key `json:"keys" nullable:"false"`
}

func (a *API) listKeys(ctx context.Context, actor accounts.Actor, _ *struct{}) (KeyList, error) {
	all, err := a.Accounts.Keys(ctx, actor)
	return KeyList{Keys: orEmpty(all)}, err
}

type addKeyRequest struct{ Body accounts.KeyFields }

func (a *API) addKey(ctx context.Context, actor accounts.Actor, in *addKeyRequest) (accounts.Key, error) {
	return a.Accounts.AddKey(ctx, actor, in.Body)
}

func (a *API) revokeKey(ctx context.Context, actor accounts.Actor, in *IDPath) (accounts.Key, error) {
	return a.Accounts.RevokeKey(ctx, actor, in.ID)
}
