package client

import (
	"context"
)

type signIn struct {
	Email string `arg:"" help:"The user's email address. The password is asked for, or read from standard input."`
	apiClient
}

func (c *signIn) Run(ctx context.Context) error {
	password, err := askPassword()
	if err != nil {
		return err
	}
	return c.callAndPrint(ctx, post("/sessions", fields{"email": c.Email, "password": password}), linePrinter("token"))
}

type sessions struct {
	List   listSessions  `cmd:"" default:"withargs" help:"List your sessions."`
	Revoke revokeSession `cmd:"" help:"End a session."`
}

type listSessions struct {
	User string `placeholder:"EMAIL" help:"List this user's sessions instead. Only an admin may do this."`
	apiClient
}

func (c *listSessions) Run(ctx context.Context) error {
	return c.callAndPrint(
		ctx,
		get("/sessions", map[string]string{"user": c.User}),
		tablePrinter("sessions", "id", "created_at", "expires_at", "client"),
	)
}

type revokeSession struct {
	ID   string `arg:"" help:"The session's id, or current to sign out."`
	User string `placeholder:"EMAIL" help:"The user whose session an admin ends."`
	apiClient
}

func (c *revokeSession) Run(ctx context.Context) error {
	r := del(apiPath("sessions", c.ID))
	r.query = map[string]string{"user": c.User}
	return c.callAndPrint(ctx, r, linePrinter("id"))
}

type workspaces struct {
	List  listWorkspaces `cmd:"" default:"withargs" help:"List the workspaces that you can work in."`
	Add   addWorkspace   `cmd:"" help:"Add a workspace."`
	Edit  editWorkspace  `cmd:"" help:"Change the workspace that you work in."`
	Erase eraseWorkspace `cmd:"" aliases:"delete,remove" help:"Delete a workspace for good, with all that it owns."`
}

var workspaceDetails = detailsPrinter("id", "name", "time_zone")

type listWorkspaces struct{ apiClient }

func (c *listWorkspaces) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, get("/workspaces", nil), tablePrinter("workspaces", "id", "time_zone", "name"))
}

type addWorkspace struct {
	Name     string `arg:""`
	TimeZone string `placeholder:"ZONE" help:"The time zone of the workspace's statistics, as Asia/Shanghai. The default is UTC."`
	apiClient
}

func (c *addWorkspace) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, post("/workspaces", fields{"name": c.Name, "time_zone": c.TimeZone}), workspaceDetails)
}

type editWorkspace struct {
	Name     string `help:"The workspace's new name."`
	TimeZone string `placeholder:"ZONE" help:"The time zone of the workspace's statistics, as Asia/Shanghai."`
	apiClient
}

func (c *editWorkspace) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, patch("/workspace", fields{"name": c.Name, "time_zone": c.TimeZone}), workspaceDetails)
}

type users struct {
	List  listUsers `cmd:"" default:"withargs" help:"List all users."`
	Add   addUser   `cmd:"" help:"Add a user, whose password is asked for or read from standard input."`
	Edit  editUser  `cmd:"" help:"Change or disable a user."`
	Erase eraseUser `cmd:"" aliases:"delete,remove" help:"Delete a user for good, and remove their address and name from everywhere."`
}

var userDetails = detailsPrinter("id", "email", "name", "role", "disabled")

type listUsers struct{ apiClient }

func (c *listUsers) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, get("/users", nil), tablePrinter("users", "id", "email", "role", "disabled", "name"))
}

type userFlags struct {
	Email string `arg:""`
	Name  string `help:"The user's display name."`
	Role  string `help:"The user's role in the installation: user, moderator or admin."`
	apiClient
}

type addUser struct{ userFlags }

func (c *addUser) Run(ctx context.Context) error {
	password, err := askPassword()
	if err != nil {
		return err
	}
	return c.callAndPrint(
		ctx,
		post("/users", fields{"email": c.Email, "name": c.Name, "role": c.Role, "password": password}),
		userDetails,
	)
}

type editUser struct {
	Password bool  `help:"Set a new password, which ends the user's sessions."`
	Disabled *bool `negatable:"" help:"Prevent the user from signing in, and the user's keys from working."`
	userFlags
}

func (c *editUser) Run(ctx context.Context) (err error) {
	body := fields{"name": c.Name, "role": c.Role}
	setIfGiven(body, "disabled", c.Disabled)
	if c.Password {
		body["password"], err = askPassword()
		if err != nil {
			return err
		}
	}
	return c.callAndPrint(ctx, patch(apiPath("users", c.Email), body), userDetails)
}

type members struct {
	List   listMembers  `cmd:"" default:"withargs" help:"List the workspace's members."`
	Set    setMember    `cmd:"" aliases:"add" help:"Give a user a role in the workspace."`
	Remove removeMember `cmd:"" help:"Remove a user from the workspace, and revoke the user's keys for it."`
}

type listMembers struct{ apiClient }

func (c *listMembers) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, get("/members", nil), tablePrinter("members", "email", "role", "name"))
}

type setMember struct {
	Email string `arg:""`
	Role  string `arg:"" enum:"viewer,editor,admin" help:"viewer, editor or admin."`
	apiClient
}

func (c *setMember) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, put(apiPath("members", c.Email), fields{"role": c.Role}), linePrinter("email", "role"))
}

type removeMember struct {
	Email string `arg:""`
	apiClient
}

func (c *removeMember) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, del(apiPath("members", c.Email)), linePrinter("email"))
}

type keys struct {
	List   listKeys  `cmd:"" default:"withargs" help:"List the keys that you manage."`
	Add    addKey    `cmd:"" aliases:"create" help:"Create an API key, and print it. The key is shown only once."`
	Revoke revokeKey `cmd:"" help:"Revoke a key permanently."`
}

type listKeys struct{ apiClient }

func (c *listKeys) Run(ctx context.Context) error {
	return c.callAndPrint(
		ctx,
		get("/keys", nil),
		tablePrinter("keys", "id", "name", "owner", "expires_at", "revoked_at", "scopes"),
	)
}

type addKey struct {
	Name    string   `arg:"" help:"A name that says what the key is for."`
	Scope   []string `help:"Any of links:read, links:write, stats:read, workspace:admin, moderate, cdn:logs and admin. The default is the first three."`
	Expires *string  `placeholder:"WHEN" help:"When the key expires: an RFC 3339 time, a date, or a span from now such as 90d."`
	apiClient
}

func (c *addKey) Run(ctx context.Context) error {
	body := fields{"name": c.Name, "scopes": c.Scope}
	setTime(body, "expires_at", c.Expires)
	return c.callAndPrint(ctx, post("/keys", body), linePrinter("key"))
}

type revokeKey struct {
	ID string `arg:""`
	apiClient
}

func (c *revokeKey) Run(ctx context.Context) error {
	return c.callAndPrint(ctx, del(apiPath("keys", c.ID)), detailsPrinter("id", "name", "revoked_at"))
}
