package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/internal/visitor"
)

func (a *API) userRoutes(r router) {
	signIn := create("sign-in", "/sessions", "Sign in, for a token that works like a key")
	signIn.Security = []map[string][]string{{}}
	route(r, signIn, a.signIn)
	route(r, get("list-sessions", "/sessions", "List your sessions, or a user's"), a.listSessions)
	route(
		r,
		operation(http.MethodDelete, "revoke-session", "/sessions/{id}", `End a session; "current" signs out`),
		a.endSession,
	)
	route(r, get("get-me", "/me", "Read who you are, and what you may do"), a.me)
	route(r, operation(http.MethodPut, "change-password", "/me/password", "Change your password"), a.changePassword)
	route(r, get("list-users", "/users", "List all users"), a.listUsers)
	route(r, create("add-user", "/users", "Add a user"), a.addUser)
	route(r, operation(http.MethodPatch, "edit-user", "/users/{user}", "Edit or disable a user"), a.editUser)
}

// A Peer is who is at the other end of a request.
type Peer struct {
	address visitor.Client
	agent   string
}

// Resolve implements [huma.Resolver].
func (p *Peer) Resolve(ctx huma.Context) []error {
	p.address = visitor.ClientFrom(ctx.Context())
	p.agent = ctx.Header("User-Agent")
	return nil
}

type signInRequest struct {
	Peer
	Body struct {
		Email    string `json:"email"`
		Password string `json:"password"`
	}
}

func (a *API) signIn(ctx context.Context, _ accounts.Actor, in *signInRequest) (accounts.Session, error) {
	return a.Accounts.SignIn(
		ctx,
		accounts.SignIn{Email: in.Body.Email, Password: in.Body.Password, From: in.address, UserAgent: in.agent},
	)
}

// Whose names the user whose sessions an admin means.
type Whose struct {
	User string `query:"user" doc:"An id or an email address. Without it, you."`
}

// SessionList is a user's sessions, the newest first.
type SessionList struct {
	Sessions []accounts.Session `json:"sessions" nullable:"false"`
}

func (a *API) listSessions(ctx context.Context, actor accounts.Actor, in *Whose) (SessionList, error) {
	all, err := a.Accounts.Sessions(ctx, actor, in.User)
	return SessionList{orEmpty(all)}, err
}

type sessionRequest struct {
	IDPath
	Whose
}

func (a *API) endSession(ctx context.Context, actor accounts.Actor, in *sessionRequest) (accounts.Session, error) {
	return a.Accounts.EndSession(ctx, actor, in.User, in.ID)
}

// Me is an actor.
type Me struct {
	audit.Who
	Workspace int64    `json:"workspace_id,string,omitempty"`
	Scopes    []string `json:"scopes" nullable:"false"`
}

func (a *API) me(_ context.Context, actor accounts.Actor, _ *struct{}) (Me, error) {
	return Me{actor.Who, actor.Workspace, actor.Scopes.Names()}, nil
}

type passwordRequest struct {
	Body struct {
		Current  string `json:"current_password"`
		Password string `json:"password"`
	}
}

func (a *API) changePassword(ctx context.Context, actor accounts.Actor, in *passwordRequest) (accounts.User, error) {
	return a.Accounts.ChangePassword(ctx, actor, actor.From, in.Body.Current, in.Body.Password)
}

// UserList is all users.
type UserList struct {
	Users []accounts.User `json:"users" nullable:"false"`
}

func (a *API) listUsers(ctx context.Context, actor accounts.Actor, _ *struct{}) (UserList, error) {
	all, err := a.Accounts.Users(ctx, actor)
	return UserList{orEmpty(all)}, err
}

// NewUser is the body that adds a user, who needs a password.
type NewUser struct {
	Email string `json:"email"`
	accounts.UserFields
}

func (a *API) addUser(ctx context.Context, actor accounts.Actor, in *struct{ Body NewUser }) (accounts.User, error) {
	return a.Accounts.AddUser(ctx, actor, in.Body.Email, in.Body.UserFields)
}

// UserPath names a user in a route.
type UserPath struct {
	User string `path:"user" doc:"An id or an email address."`
}

type editUserRequest struct {
	UserPath
	Body accounts.UserFields
}

func (a *API) editUser(ctx context.Context, actor accounts.Actor, in *editUserRequest) (accounts.User, error) {
	return a.Accounts.EditUser(ctx, actor, in.User, in.Body)
}
