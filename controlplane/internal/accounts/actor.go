package accounts

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/visitor"
)

// Scopes is a set of things that may be done.
type Scopes uint8

// The scopes.
const (
	ReadLinks Scopes = 1 << iota
	WriteLinks
	ReadStats
	// ManageWorkspace is for its settings, members, keys, domains and audit log.
	ManageWorkspace
	// Moderate is for the abuse desk, which reads and stops links in every workspace.
	Moderate
	// Administer is for everything, everywhere.
	Administer
	// SendLogs is for a CDN, which reports the clicks that it has answered.
	SendLogs
)

const (
	viewer     = ReadLinks | ReadStats
	editor     = viewer | WriteLinks
	moderator  = viewer | Moderate
	everything = editor | ManageWorkspace | Moderate | SendLogs | Administer
)

type scopeName struct {
	name string
	// is is the scope itself, and brings those that come with it.
	is, brings Scopes
}

var scopeNames = []scopeName{
	{"links:read", ReadLinks, 0},
	{"links:write", WriteLinks, ReadLinks},
	{"stats:read", ReadStats, ReadLinks},
	{"workspace:admin", ManageWorkspace, editor},
	{"moderate", Moderate, moderator},
	{"cdn:logs", SendLogs, 0},
	{"admin", Administer, everything},
}

// Names returns the scopes as users write them.
func (s Scopes) Names() []string {
	names := []string{}
	for _, n := range scopeNames {
		if s&n.is != 0 {
			names = append(names, n.name)
		}
	}
	return names
}

func parseScopes(names []string) (s Scopes, _ error) {
	for _, name := range names {
		i := slices.IndexFunc(
			scopeNames,
			func(n scopeName) bool { return strings.EqualFold(n.name, strings.TrimSpace(name)) },
		)
		if i < 0 {
			return 0, problem.Invalid(
				"scopes",
				"scope_unknown",
				"%.40q is not one of the scopes: %s",
				name,
				strings.Join(everything.Names(), ", "),
			)
		}
		s |= scopeNames[i].is | scopeNames[i].brings
	}
	return s, nil
}

// What a member may do in their workspace, and a user in all.
var (
	memberRoles       = map[string]Scopes{"viewer": viewer, "editor": editor, "admin": editor | ManageWorkspace}
	installationRoles = map[string]Scopes{"user": 0, "moderator": moderator, "admin": everything}
)

// An Actor is whoever a request was made by, in the workspace that it is about.
type Actor struct {
	audit.Who
	// Workspace is zero for a user who is in none.
	Workspace int64
	Scopes    Scopes
	// From is where the request came from, if there is one.
	From visitor.Client

	session int64
	// expires is when the key or the session ends, and zero for never.
	expires time.Time
}

// SystemActor returns the actor for what a control plane does by itself.
func SystemActor(name string) Actor {
	return Actor{Who: audit.Who{Name: name}, Workspace: defaultWorkspace, Scopes: everything}
}

// Anonymous returns the actor for somebody without a key, who may make links.
func Anonymous(workspace int64) Actor {
	return Actor{Who: audit.Who{Name: AnonymousName}, Workspace: workspace, Scopes: WriteLinks}
}

// AnonymousName stands for the creator of a link that has none.
const AnonymousName = "anonymous"

// IsAnonymous reports whether the actor is from [Anonymous].
func (a Actor) IsAnonymous() bool { return a.Creator() == 0 && !a.Can(Moderate) }

// Creator returns the id that the actor's links are filed under.
func (a Actor) Creator() int64 { return cmp.Or(a.User, a.Key) }

// Can reports whether the actor has any of the scopes.
func (a Actor) Can(scopes Scopes) bool { return a.Scopes&scopes != 0 }

// Need is [Actor.Can] with a refusal.
func (a Actor) Need(scopes Scopes) error {
	if a.Can(scopes) {
		return nil
	}
	return forbidden(
		"this needs the scope %s, which your key or your role does not give",
		strings.Join(scopes.Names(), " or "),
	)
}

// In returns the actor in a workspace that may be another's. Only the
// installation's moderators and admins take any scope along.
func (a Actor) In(workspace int64) Actor {
	switch {
	case workspace == a.Workspace || a.Can(Administer):
	case a.Can(Moderate):
		a.Scopes = moderator
	default:
		a.Scopes = 0
	}
	a.Workspace = workspace
	return a
}

func forbidden(format string, args ...any) error {
	return problem.New(http.StatusForbidden, "forbidden", format, args...)
}
