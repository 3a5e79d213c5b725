package accounts

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/visitor"
)

// An Actor is the user, key or background job that makes a request, in the workspace that the request is about.
type Actor struct {
	audit.Who
	// Workspace is zero for a user who belongs to no workspace.
	Workspace int64
	Scopes    Scopes
	// From is the client that sent the request. It is zero for background work.
	From visitor.Client

	// session is zero unless the actor has signed in.
	session int64
	// expires is when the key or the session ends. Zero means never.
	expires time.Time
}

// SystemActor returns an actor with all scopes, for work that a control plane does by itself. The audit log shows the
// name.
func SystemActor(name string) Actor {
	return Actor{Who: audit.Who{Name: name}, Workspace: DefaultWorkspace, Scopes: allScopes}
}

// Anonymous returns the actor for a visitor without a key, who may only create links.
func Anonymous(workspace int64) Actor {
	return Actor{Who: audit.Who{Name: AnonymousName}, Workspace: workspace, Scopes: WriteLinks}
}

// AnonymousName is shown as the creator of a link that was made without a key or a session.
const AnonymousName = "anonymous"

// IsAnonymous reports whether the actor comes from [Anonymous].
func (a Actor) IsAnonymous() bool { return a.Creator() == 0 && !a.Can(Moderate) }

// Creator returns the id that is stored as the creator of the actor's links: the user's id, or else the key's.
func (a Actor) Creator() int64 { return cmp.Or(a.User, a.Key) }

// SessionID returns the id of the actor's session, or zero if the actor has not signed in.
func (a Actor) SessionID() int64 { return a.session }

// Can reports whether the actor has at least one of the scopes.
func (a Actor) Can(scopes Scopes) bool { return a.Scopes&scopes != 0 }

// Need refuses an actor who has none of the scopes.
func (a Actor) Need(scopes Scopes) error {
	if a.Can(scopes) {
		return nil
	}
	names := strings.Join(scopes.Names(), " or ")
	return forbidden("this needs the scope %s, which your key or your role does not give", names)
}

// NeedSession refuses an actor who has not signed in, such as one who uses a key.
func (a Actor) NeedSession() error {
	if a.session == 0 {
		return forbidden("this is for a user who has signed in, and not for a key")
	}
	return nil
}

// NeedKeyManagement refuses an actor who may not manage API keys. Any member who has signed in may manage their own
// keys. A key needs the scope workspace:admin, so that an ordinary key that has leaked cannot create more keys.
func (a Actor) NeedKeyManagement() error {
	if a.session != 0 {
		return a.Need(ReadLinks)
	}
	return a.Need(ManageWorkspace)
}

// In returns the actor as they are in a given workspace. Outside the actor's own workspace, only the installation's
// moderators and admins keep any scope.
func (a Actor) In(workspace int64) Actor {
	switch {
	case workspace == a.Workspace || a.Can(Administer):
	case a.Can(Moderate):
		a.Scopes = moderatorScopes
	default:
		a.Scopes = 0
	}
	a.Workspace = workspace
	return a
}

func forbidden(format string, args ...any) error {
	return problem.New(http.StatusForbidden, "forbidden", format, args...)
}
