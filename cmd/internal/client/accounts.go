package client

import (
	"context"
	"net/http"
)

type signIn struct {
	Email string `arg:"" help:"The user's email address. The password is asked for, or read from standard input."`
	server
}

func (c *signIn) Run(ctx context.Context) error {
	password, err := askPassword()
	if err != nil {
		return err
	}
	return c.do(ctx, post("/sessions", fields{"email": c.Email, "password": password}), line("token"))
}

type sessions struct {
	List   listSessions  `cmd:"" default:"withargs" help:"List your sessions."`
	Revoke revokeSession `cmd:"" help:"End a session."`
}

type listSessions struct {
	User string `placeholder:"EMAIL" help:"For an admin: this user's."`
	server
}

func (c *listSessions) Run(ctx context.Context) error {
	return c.do(
		ctx,
		get("/sessions", map[string]string{"user": c.User}),
		table("sessions", "id", "created_at", "expires_at", "client"),
	)
}

type revokeSession struct {
	ID   string `arg:"" help:"Its id, or current to sign out."`
	User string `placeholder:"EMAIL" help:"For an admin: whose it is."`
	server
}

func (c *revokeSession) Run(ctx context.Context) error {
	return c.do(
		ctx,
		request{method: http.MethodDelete, path: at("sessions", c.ID), query: map[string]string{"user": c.User}},
		line("id"),
	)
}

type workspaces struct {
	List listWorkspaces `cmd:"" default:"withargs" help:"List the workspaces that you can work in."`
	Add  addWorkspace   `cmd:"" help:"Add a workspace."`
	Edit editWorkspace  `cmd:"" help:"Change the workspace that you work in."`
}

var workspaceDetails = details("id", "name", "time_zone")

type listWorkspaces struct{ server }

func (c *listWorkspaces) Run(ctx context.Context) error {
	return c.do(ctx, get("/workspaces", nil), table("workspaces", "id", "time_zone", "name"))
}

type addWorkspace struct {
	Name     string `arg:""`
	TimeZone string `placeholder:"ZONE" help:"What its reports go by, as Asia/Shanghai (UTC)."`
	server
}

func (c *addWorkspace) Run(ctx context.Context) error {
	return c.do(ctx, post("/workspaces", fields{"name": c.Name, "time_zone": c.TimeZone}), workspaceDetails)
}

type editWorkspace struct {
	Name     string `help:"Its new name."`
	TimeZone string `placeholder:"ZONE" help:"What its reports go by, as Asia/Shanghai."`
	server
}

func (c *editWorkspace) Run(ctx context.Context) error {
	return c.do(
		ctx,
		request{method: http.MethodPatch, path: "/workspace", body: fields{"name": c.Name, "time_zone": c.TimeZone}},
		workspaceDetails,
	)
}

type users struct {
	List listUsers `cmd:"" default:"withargs" help:"List all users."`
	Add  addUser   `cmd:"" help:"Add a user, whose password is asked for or read from standard input."`
	Edit editUser  `cmd:"" help:"Change or disable a user."`
}

var userDetails = details("id", "email", "name", "role", "disabled")

type listUsers struct{ server }

func (c *listUsers) Run(ctx context.Context) error {
	return c.do(ctx, get("/users", nil), table("users", "id", "email", "role", "disabled", "name"))
}

type oneUser struct {
	Email string `arg:""`
	Name  string `help:"What to call them."`
	Role  string `help:"In the installation: user, moderator or admin."`
	server
}

type addUser struct{ oneUser }

func (c *addUser) Run(ctx context.Context) error {
	password, err := askPassword()
	if err != nil {
		return err
	}
	return c.do(
		ctx,
		post("/users", fields{"email": c.Email, "name": c.Name, "role": c.Role, "password": password}),
		userDetails,
	)
}

type editUser struct {
	Password bool  `help:"Set a new password, which ends their sessions."`
	Disabled *bool `negatable:"" help:"Keep them from signing in, and their keys from working."`
	oneUser
}

func (c *editUser) Run(ctx context.Context) (err error) {
	body := fields{"name": c.Name, "role": c.Role}
	set(body, "disabled", c.Disabled)
	if c.Password {
		if body["password"], err = askPassword(); err != nil {
			return err
		}
	}
	return c.do(ctx, request{method: http.MethodPatch, path: at("users", c.Email), body: body}, userDetails)
}

type members struct {
	List   listMembers  `cmd:"" default:"withargs" help:"List the workspace's members."`
	Set    setMember    `cmd:"" aliases:"add" help:"Give a user a role in the workspace."`
	Remove removeMember `cmd:"" help:"Take a user out of the workspace, and revoke their keys to it."`
}

type listMembers struct{ server }

func (c *listMembers) Run(ctx context.Context) error {
	return c.do(ctx, get("/members", nil), table("members", "email", "role", "name"))
}

type setMember struct {
	Email string `arg:""`
	Role  string `arg:"" enum:"viewer,editor,admin" help:"viewer, editor or admin."`
	server
}

func (c *setMember) Run(ctx context.Context) error {
	return c.do(
		ctx,
		request{method: http.MethodPut, path: at("members", c.Email), body: fields{"role": c.Role}},
		line("email", "role"),
	)
}

type removeMember struct {
	Email string `arg:""`
	server
}

func (c *removeMember) Run(ctx context.Context) error {
	return c.do(ctx, request{method: http.MethodDelete, path: at("members", c.Email)}, line("email"))
}

type keys struct {
	List   listKeys  `cmd:"" default:"withargs" help:"List the keys that you manage."`
	Add    addKey    `cmd:"" aliases:"create" help:"Make a key, and print it this once."`
	Revoke revokeKey `cmd:"" help:"End a key for good."`
}

type listKeys struct{ server }

func (c *listKeys) Run(ctx context.Context) error {
	return c.do(ctx, get("/keys", nil), table("keys", "id", "name", "owner", "expires_at", "revoked_at", "scopes"))
}

type addKey struct {
	Name    string   `arg:"" help:"What it is for."`
	Scope   []string `help:"Of links:read, links:write, stats:read, workspace:admin, moderate, cdn:logs and admin (the first three)."`
	Expires *string  `placeholder:"WHEN" help:"An RFC 3339 time, a date, or how long from now, as in 90d."`
	server
}

func (c *addKey) Run(ctx context.Context) error {
	body := fields{"name": c.Name, "scopes": c.Scope}
	setTime(body, "expires_at", c.Expires)
	return c.do(ctx, post("/keys", body), line("key"))
}

type revokeKey struct {
	ID string `arg:""`
	server
}

func (c *revokeKey) Run(ctx context.Context) error {
	return c.do(ctx, request{method: http.MethodDelete, path: at("keys", c.ID)}, details("id", "name", "revoked_at"))
}

type audit struct {
	Subject      string `help:"Only the entries about this, as link/12."`
	Action       string `help:"Only those of this kind, as link.disable."`
	Actor        string `placeholder:"NAME" help:"Only those of this user or key."`
	Search       string `short:"q" placeholder:"WORDS" help:"Only those that have all these words, among the newest 20,000."`
	Installation bool   `help:"In place of the workspace's log, that of users, shared domains and edges."`
	Limit        string `default:"50" help:"The most entries to show."`
	server
}

func (c *audit) Run(ctx context.Context) error {
	query := map[string]string{
		"subject": c.Subject,
		"action":  c.Action,
		"actor":   c.Actor,
		"q":       c.Search,
		"limit":   c.Limit,
	}
	if c.Installation {
		query["installation"] = "true"
	}
	return c.do(ctx, get("/audit", query), entries)
}
