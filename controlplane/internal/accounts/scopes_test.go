package accounts

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
)

// These are the scopes of each role, as users see them.
const (
	asViewer         = "links:read stats:read"
	asEditor         = "links:read links:write stats:read"
	asWorkspaceAdmin = asEditor + " workspace:admin"
	asModerator      = asViewer + " moderate"
	asAdmin          = asWorkspaceAdmin + " moderate cdn:logs admin"
	hidden           = "workspace_not_found"
)

func TestTheStoredBitsOfScopesNeverChange(t *testing.T) {
	assert.Equal(t,
		[]Scopes{1, 2, 4, 8, 16, 32, 64},
		[]Scopes{ReadLinks, WriteLinks, ReadStats, ManageWorkspace, Moderate, Administer, SendLogs})
}

func TestASessionHasTheScopesOfBothItsRoles(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct{ installationRole, memberRole, inOwn, inOther string }{
		{"user", "", hidden, hidden},
		{"user", "viewer", asViewer, hidden},
		{"user", "editor", asEditor, hidden},
		{"user", "admin", asWorkspaceAdmin, hidden},
		{"moderator", "", asModerator, asModerator},
		{"moderator", "editor", asEditor + " moderate", asModerator},
		{"admin", "", asAdmin, asAdmin},
		{"admin", "viewer", asAdmin, asAdmin},
	} {
		u := f.addUser(c.installationRole, c.memberRole)
		assert.Equal(t, c.inOwn, f.access(u.token, "Default"), c)
		assert.Equal(t, c.inOther, f.access(u.token, "Sales"), c)
		assert.Equal(t, hidden, f.access(u.token, "Nowhere"), c)
	}
}

func TestAUserHasARoleInEachWorkspace(t *testing.T) {
	f := newFixture(t)
	u := f.addUser("user", "viewer")
	f.setRole(u, f.sales, "admin")
	assert.Equal(t, asViewer, f.access(u.token, ""), "the first workspace that the user joined")
	assert.Equal(t, asWorkspaceAdmin, f.access(u.token, " SALES "))
	assert.Equal(t, asWorkspaceAdmin, f.access(u.token, fmt.Sprint(f.sales)))

	key := f.addKey(f.actor(u.token))
	assert.Equal(t, hidden, f.access(key.Secret, "Sales"), "a key stays in the workspace that it was made for")
}

func TestAKeyHasItsScopesAndThoseThatTheyImply(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct{ scope, inOwn, inOther string }{
		{"links:read", "links:read", hidden},
		{"links:write", "links:read links:write", hidden},
		{" STATS:read ", asViewer, hidden},
		{"workspace:admin", asWorkspaceAdmin, hidden},
		{"cdn:logs", "cdn:logs", hidden},
		{"moderate", asModerator, asModerator},
		{"admin", asAdmin, asAdmin},
	} {
		key := f.addKey(f.root, c.scope)
		assert.Equal(t, c.inOwn, f.access(key.Secret, ""), c)
		assert.Equal(t, c.inOther, f.access(key.Secret, "Sales"), c)
	}
}

func TestAKeyGetsNoScopeThatItsCreatorLacks(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct{ role, asked, want string }{
		{"viewer", "", asViewer},
		{"admin", "", asEditor},
		{"viewer", "links:write", "forbidden"},
		{"editor", "links:read workspace:admin", "forbidden"},
		{"admin", "workspace:admin", asWorkspaceAdmin},
		{"admin", "moderate", "forbidden"},
		{"admin", "cdn:logs", "forbidden"},
		{"admin", "admin", "forbidden"},
		{"admin", "links:delete", "scope_unknown"},
	} {
		creator := f.actor(f.addUser("user", c.role).token)
		key, err := f.AddKey(t.Context(), creator, KeyFields{Name: "test", Scopes: strings.Fields(c.asked)})
		got := outcome(err)
		if err == nil {
			got = f.access(key.Secret, "")
		}
		assert.Equal(t, c.want, got, c)
	}
}

func TestAKeyIsNarrowedByItsOwnersCurrentRole(t *testing.T) {
	f := newFixture(t)
	u := f.addUser("user", "admin")
	wide := f.addKey(f.actor(u.token), "workspace:admin")
	narrow := f.addKey(f.actor(u.token), "links:write")
	for _, c := range []struct{ role, wide, narrow string }{
		{"editor", asEditor, "links:read links:write"},
		{"viewer", asViewer, "links:read"},
		{"admin", asWorkspaceAdmin, "links:read links:write"},
	} {
		f.setRole(u, DefaultWorkspace, c.role)
		assert.Equal(t, c.wide, f.access(wide.Secret, ""), c)
		assert.Equal(t, c.narrow, f.access(narrow.Secret, ""), c)
	}

	require.NoError(t, errorOf(f.EditUser(t.Context(), f.root, u.Email, UserFields{Disabled: new(true)})))
	assert.Equal(t, "key_invalid", f.access(wide.Secret, ""))
	require.NoError(t, errorOf(f.EditUser(t.Context(), f.root, u.Email, UserFields{Disabled: new(false)})))
	assert.Equal(t, asWorkspaceAdmin, f.access(wide.Secret, ""))

	require.NoError(t, errorOf(f.RemoveMember(t.Context(), f.root, u.Email)))
	f.setRole(u, DefaultWorkspace, "admin")
	assert.Equal(t, "key_invalid", f.access(wide.Secret, ""), "a member who returns does not get their keys back")
}

func TestAModeratorsOtherScopesStayInTheirOwnWorkspace(t *testing.T) {
	moderator := Actor{Workspace: 1, Scopes: editorScopes | ManageWorkspace | Moderate}
	assert.Equal(t, moderator.Scopes, moderator.In(1).Scopes)
	assert.Equal(t, moderatorScopes, moderator.In(2).Scopes)
	assert.Zero(t, Anonymous(1).In(2).Scopes)
}

func TestWhoMayManageAccounts(t *testing.T) {
	f := newFixture(t)
	ctx := t.Context()
	editor := f.actor(f.addUser("user", "editor").token)
	actors := map[string]Actor{
		"viewer":          f.actor(f.addUser("user", "viewer").token),
		"editor":          editor,
		"editor-key":      f.actor(f.addKey(editor).Secret),
		"workspace-admin": f.actor(f.addUser("user", "admin").token),
		"moderator":       f.actor(f.addUser("moderator", "").token),
		"admin":           f.actor(f.addUser("admin", "").token),
		"anonymous":       Anonymous(DefaultWorkspace),
	}
	other := f.addUser("user", "viewer").Email
	readAudit := func(a Actor, installation bool) error {
		_, _, err := f.Audit(ctx, a, audit.Query{Limit: 1}, installation)
		return err
	}
	const (
		signedIn = "viewer editor workspace-admin moderator admin"
		managers = "workspace-admin admin"
	)
	for _, c := range []struct {
		action, allowed string
		do              func(Actor) error
	}{
		{"list own sessions", signedIn, func(a Actor) error { return errorOf(f.Sessions(ctx, a, "")) }},
		{"add a key", signedIn, func(a Actor) error { return errorOf(f.AddKey(ctx, a, KeyFields{Name: "k"})) }},
		{"list members", managers, func(a Actor) error { return errorOf(f.Members(ctx, a)) }},
		{"set a role", managers, func(a Actor) error { return errorOf(f.SetMember(ctx, a, other, "editor")) }},
		{"invite", managers, func(a Actor) error { return errorOf(f.Invite(ctx, a, "new@example.com", "viewer")) }},
		{"set the time zone", managers, func(a Actor) error {
			return errorOf(f.EditWorkspace(ctx, a, WorkspaceFields{TimeZone: "UTC"}))
		}},
		{"read the workspace's audit log", managers, func(a Actor) error { return readAudit(a, false) }},
		{"read the installation's audit log", "moderator admin", func(a Actor) error { return readAudit(a, true) }},
		{"rename the workspace", "admin", func(a Actor) error {
			return errorOf(f.EditWorkspace(ctx, a, WorkspaceFields{Name: "Main"}))
		}},
		{"add a workspace", "admin", func(a Actor) error {
			return errorOf(f.AddWorkspace(ctx, a, WorkspaceFields{Name: "Support"}))
		}},
		{"list users", "admin", func(a Actor) error { return errorOf(f.Users(ctx, a)) }},
		{"edit a user", "admin", func(a Actor) error { return errorOf(f.EditUser(ctx, a, other, UserFields{})) }},
		{"list another's sessions", "admin", func(a Actor) error { return errorOf(f.Sessions(ctx, a, other)) }},
	} {
		for name, actor := range actors {
			want := "forbidden"
			if slices.Contains(strings.Fields(c.allowed), name) {
				want = "ok"
			}
			assert.Equal(t, want, outcome(c.do(actor)), "%s: %s", name, c.action)
		}
	}
}

func TestAnActorManagesOnlyKeysWithinTheirOwnRights(t *testing.T) {
	f := newFixture(t)
	editor := f.actor(f.addUser("user", "editor").token)
	admin := f.actor(f.addUser("user", "admin").token)
	editorsKey := f.addKey(editor).ID
	adminsKey := f.addKey(admin).ID
	f.addKey(f.root, "moderate")
	f.addKey(f.root.In(f.sales))
	managedBy := func(a Actor) (ids []int64) {
		keys, err := f.Keys(t.Context(), a)
		require.NoError(t, err)
		for _, k := range keys {
			ids = append(ids, k.ID)
		}
		return ids
	}
	assert.ElementsMatch(t, []int64{editorsKey}, managedBy(editor))
	assert.ElementsMatch(t, []int64{editorsKey, adminsKey}, managedBy(admin))
	assert.Equal(t, "key_not_found", outcome(errorOf(f.RevokeKey(t.Context(), editor, fmt.Sprint(adminsKey)))))
}

func TestAKeyDoesNotOutlastTheKeyThatCreatedIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := time.Now().UTC().Add(time.Hour)
		parent := Actor{Who: audit.Who{Key: 7}, Scopes: allScopes, expires: limit}
		for asked, want := range map[string]time.Time{
			"": limit,
			limit.Add(time.Minute).Format(time.RFC3339):  limit,
			limit.Add(-time.Minute).Format(time.RFC3339): limit.Add(-time.Minute),
		} {
			key, err := newKey(parent, KeyFields{Name: "child", ExpiresAt: asked})
			require.NoError(t, err)
			assert.WithinDuration(t, want, key.ExpiresAt, 0, asked)
		}

		time.Sleep(time.Hour - time.Millisecond)
		assert.NoError(t, parent.checkExpiry())
		time.Sleep(time.Millisecond)
		assert.Equal(t, "key_expired", outcome(parent.checkExpiry()))
	})
}

func TestBackgroundWorkOutlivesASessionButNotAKey(t *testing.T) {
	f := newFixture(t)
	ctx := t.Context()
	u := f.addUser("user", "editor")
	session := f.actor(u.token)
	key := f.actor(f.addKey(session).Secret)
	require.NoError(t, errorOf(f.RevokeKey(ctx, session, fmt.Sprint(key.Key))))
	require.NoError(t, errorOf(f.EndSession(ctx, session, "", "current")))

	assert.Equal(t, "key_invalid", f.access(u.token, ""))
	assert.Equal(t, "key_invalid", outcome(errorOf(f.Reauthorize(ctx, key.Who, DefaultWorkspace))))
	resumed, err := f.Reauthorize(ctx, session.Who, DefaultWorkspace)
	require.NoError(t, err)
	assert.Equal(t, editorScopes, resumed.Scopes)
}

func TestTheLastAdminCannotStepDown(t *testing.T) {
	f := newFixture(t)
	ctx := t.Context()
	self := f.actor(f.addUser("admin", "admin").token)
	leaveWorkspace := func() string { return outcome(errorOf(f.RemoveMember(ctx, self, self.Name))) }
	becomeUser := func() string { return outcome(errorOf(f.EditUser(ctx, self, self.Name, UserFields{Role: "user"}))) }
	assert.Equal(t, "last_admin", outcome(errorOf(f.SetMember(ctx, self, self.Name, "editor"))))
	assert.Equal(t, "last_admin", leaveWorkspace())
	assert.Equal(t, "last_admin", becomeUser())

	f.addUser("admin", "admin")
	assert.Equal(t, "ok", leaveWorkspace())
	assert.Equal(t, "ok", becomeUser())
}

func TestAnInvitationIsValidOnlyWhileItsInviterIsAnAdmin(t *testing.T) {
	f := newFixture(t)
	inviter := f.addUser("user", "admin")
	invitation, err := f.Invite(t.Context(), f.actor(inviter.token), "new@example.com", "editor")
	require.NoError(t, err)
	find := func() string { return outcome(errorOf(f.FindInvitation(t.Context(), invitation.Token))) }
	assert.Equal(t, "ok", find())
	f.setRole(inviter, DefaultWorkspace, "editor")
	assert.Equal(t, "invitation_not_found", find())
	require.NoError(t, errorOf(f.RemoveMember(t.Context(), f.root, inviter.Email)))
	assert.Equal(t, "invitation_not_found", find())
}
