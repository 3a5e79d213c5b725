package accounts

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db/dbtest"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/problem"
)

// A fixture is a store on a new SQLite database, with the workspaces Default and Sales.
type fixture struct {
	*Store
	t *testing.T
	// root is an admin of the installation in the default workspace.
	root  Actor
	sales int64
}

func newFixture(t *testing.T) *fixture {
	ctx := t.Context()
	log := slog.New(slog.DiscardHandler)
	d := dbtest.Open(t, 2)
	changes, err := changelog.Open(ctx, d, nil, nil, log)
	require.NoError(t, err)
	store, err := Open(ctx, d, changes, nil, func(context.Context, Actor) error { return nil })
	require.NoError(t, err)
	root := SystemActor("test")
	sales, err := store.AddWorkspace(ctx, root, WorkspaceFields{Name: "Sales"})
	require.NoError(t, err)
	return &fixture{Store: store, t: t, root: root, sales: sales.ID}
}

// A testUser is a user with the token of a session.
type testUser struct {
	User
	token string
}

// addUser creates and signs in a user, without the slow password hash. Unless memberRole is empty, the user is a
// member of the default workspace.
func (f *fixture) addUser(installationRole, memberRole string) testUser {
	id := NewID()
	u := User{ID: id, Email: fmt.Sprint(id, "@example.com"), Role: installationRole}
	insert := func(ctx context.Context, tx *changelog.Tx, _ *audit.Change) error {
		return insertUser(ctx, tx, f.root.Who, &u)
	}
	require.NoError(f.t, f.commit(f.t.Context(), f.root, insert))
	session, err := f.startSession(f.t.Context(), u, "")
	require.NoError(f.t, err)
	user := testUser{User: u, token: session.Token}
	if memberRole != "" {
		f.setRole(user, DefaultWorkspace, memberRole)
	}
	return user
}

func (f *fixture) setRole(u testUser, workspace int64, role string) {
	_, err := f.SetMember(f.t.Context(), f.root.In(workspace), u.Email, role)
	require.NoError(f.t, err)
}

// actor authenticates a token in its own workspace.
func (f *fixture) actor(token string) Actor {
	a, err := f.Authenticate(f.t.Context(), token, "")
	require.NoError(f.t, err)
	return a
}

func (f *fixture) addKey(creator Actor, scopes ...string) Key {
	k, err := f.AddKey(f.t.Context(), creator, KeyFields{Name: "test", Scopes: scopes})
	require.NoError(f.t, err)
	return k
}

// access returns the names of a token's scopes in a workspace, or the code of the refusal.
func (f *fixture) access(token, workspace string) string {
	a, err := f.Authenticate(f.t.Context(), token, workspace)
	if err != nil {
		return outcome(err)
	}
	return strings.Join(a.Scopes.Names(), " ")
}

// outcome returns "ok", a problem's code, or the text of any other error.
func outcome(err error) string {
	if err == nil {
		return "ok"
	}
	return cmp.Or(problem.Code(err), err.Error())
}

func errorOf[T any](_ T, err error) error { return err }
