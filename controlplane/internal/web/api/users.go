package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/internal/visitor"
)

func (a *API) userRoutes(r router) {
	signIn := r.create("sign-in", "/sessions", "Sign in, and get a token that works like an API key").
		authorizedBy(func(accounts.Actor) error { return nil })
	signIn.Security = []map[string][]string{{}} // Signing in needs no key.
	route(signIn, a.signIn)
	route(r.get("list-sessions", "/sessions", "List your sessions, or a user's"), a.listSessions)
	route(r.delete("revoke-session", "/sessions/{id}", `End a session; the id "current" signs you out`), a.endSession)
	route(r.get("get-me", "/me", "Read your identity and scopes"), a.me)
	route(
		r.put("change-password", "/me/password", "Change your password").authorizedBy(accounts.Actor.NeedSession),
		a.changePassword,
	)
	route(r.get("list-users", "/users", "List all users"), a.listUsers)
	route(r.create("add-user", "/users", "Add a user").needs(accounts.Administer), a.addUser)
	route(r.patch("edit-user", "/users/{user}", "Edit or disable a user").needs(accounts.Administer), a.editUser)
}

// ClientInfo holds the address and the user agent of a request's client.
type ClientInfo struct {
	address   visitor.Client
	userAgent string
}

// Resolve implements [huma.Resolver].
func (p *ClientInfo) Resolve(ctx huma.Context) []error {
	p.address = visitor.ClientFrom(ctx.Context())
	p.userAgent = ctx.Header("User-Agent")
	return nil
}

type signInRequest struct {
	ClientInfo
	Body struct {
		Email    string `json:"email"`
		Password string `json:"password"`
	}
}

func (a *API) signIn(ctx context.Context, _ accounts.Actor, in *signInRequest) (accounts.Session, error) {
	attempt := accounts.SignIn{
		Email:     in.Body.Email,
		Password:  in.Body.Password,
		From:      in.address,
		UserAgent: in.userAgent,
	}
	return a.Accounts.SignIn(ctx, attempt)
}

// SessionOwner names the user whose sessions an admin asks about.
type SessionOwner struct {
	User string `query:"user" doc:"The id or email address of the user whose sessions are meant. The default is the caller."`
}

// SessionList lists a user's sessions, the newest first.
type SessionList struct {
	Sessions []accounts.Session `json:"sessions" nullable:"false"`
}

func (a *API) listSessions(ctx context.Context, actor accounts.Actor, in *SessionOwner) (SessionList, error) {
	all, err := a.Accounts.Sessions(ctx, actor, in.User)
	return SessionList{Sessions: orEmpty(all)}, err
}

type sessionRequest struct {
	IDPath
	SessionOwner
}

func (a *API) endSession(ctx context.Context, actor accounts.Actor, in *sessionRequest) (accounts.Session, error) {
	return a.Accounts.EndSession(ctx, actor, in.User, in.ID)
}

// Me describes the caller.
type Me struct {
	audit.Who
	Workspace int64    `json:"workspace_id,string,omitempty"`
	Scopes    []string `json:"scopes" nullable:"false"`
}

func (a *API) me(_ context.Context, actor accounts.Actor, _ *struct{}) (Me, error) {
	return Me{Who: actor.Who, Workspace: actor.Workspace, Scopes: actor.Scopes.Names()}, nil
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

// UserList lists all users.
type UserList struct {
	Users []accounts.User `json:"users" nullable:"false"`
}

func (a *API) listUsers(ctx context.Context, actor accounts.Actor, _ *struct{}) (UserList, error) {
	all, err := a.Accounts.Users(ctx, actor)
	return UserList{Users: orEmpty(all)}, err
}

// NewUser is the request body that adds a user. It must include a password.
type NewUser struct {
	Email string `json:"email"`
	accounts.UserFields
}

func (a *API) addUser(ctx context.Context, actor accounts.Actor, in *struct{ Body NewUser }) (accounts.User, error) {
	return a.Accounts.AddUser(ctx, actor, in.Body.Email, in.Body.UserFields)
}

// UserPath names a user in a route.
type UserPath struct {
	User string `path:"user" doc:"The user's id or email address."`
}

type editUserRequest struct {
	UserPath
	Body accounts.UserFields
}

func (a *API) editUser(ctx context.Context, actor accounts.Actor, in *editUserRequest) (accounts.User, error) {
	return a.Accounts.EditUser(ctx, actor, in.User, in.Body)
}
