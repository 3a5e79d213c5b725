package accounts

import (
	"slices"
	"strings"

	"github.com/edgelink/edgelink/internal/problem"
)

// Scopes is a set of permissions. Its bits are stored with each API key, so their order must not change.
type Scopes uint8

// The scopes.
const (
	ReadLinks Scopes = 1 << iota
	WriteLinks
	ReadStats
	// ManageWorkspace covers a workspace's settings, members, keys, domains and audit log.
	ManageWorkspace
	// Moderate covers handling abuse, which reads and stops links in every workspace.
	Moderate
	// Administer covers everything, in every workspace.
	Administer
	// SendLogs lets a CDN report the clicks that it has answered.
	SendLogs
)

const (
	viewerScopes    = ReadLinks | ReadStats
	editorScopes    = viewerScopes | WriteLinks
	moderatorScopes = viewerScopes | Moderate
	allScopes       = editorScopes | ManageWorkspace | Moderate | SendLogs | Administer
)

// memberRoles gives the scopes of a member in one workspace.
var memberRoles = map[string]Scopes{
	"viewer": viewerScopes,
	"editor": editorScopes,
	"admin":  editorScopes | ManageWorkspace,
}

// installationRoles gives the scopes of a user in all workspaces.
var installationRoles = map[string]Scopes{
	"user":      0,
	"moderator": moderatorScopes,
	"admin":     allScopes,
}

type namedScope struct {
	name  string
	scope Scopes
	// implies holds the scopes that a key gets together with this one.
	implies Scopes
}

var namedScopes = []namedScope{
	{name: "links:read", scope: ReadLinks},
	{name: "links:write", scope: WriteLinks, implies: ReadLinks},
	{name: "stats:read", scope: ReadStats, implies: ReadLinks},
	{name: "workspace:admin", scope: ManageWorkspace, implies: editorScopes},
	{name: "moderate", scope: Moderate, implies: moderatorScopes},
	{name: "cdn:logs", scope: SendLogs},
	{name: "admin", scope: Administer, implies: allScopes},
}

// Names returns the scopes as users write them.
func (s Scopes) Names() []string {
	names := []string{}
	for _, n := range namedScopes {
		if s&n.scope != 0 {
			names = append(names, n.name)
		}
	}
	return names
}

// parseScopes returns the named scopes, with the scopes that they imply.
func parseScopes(names []string) (Scopes, error) {
	var scopes Scopes
	for _, name := range names {
		matches := func(n namedScope) bool { return strings.EqualFold(n.name, strings.TrimSpace(name)) }
		i := slices.IndexFunc(namedScopes, matches)
		if i < 0 {
			return 0, problem.Invalid("scopes", "scope_unknown",
				"%.40q is not one of the scopes: %s", name, strings.Join(allScopes.Names(), ", "))
		}
		scopes |= namedScopes[i].scope | namedScopes[i].implies
	}
	return scopes, nil
}
