package clicks

import (
	"context"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A Subject is what a user asks about: a link, the links that have all of some tags, or a domain. An empty subject
// means the whole workspace.
type Subject struct {
	Link   int64
	Tags   links.Tags
	Domain string
}

// A Scope is a link, a domain or a tag within a workspace, or the whole workspace. Unlike a list of links, it includes
// deleted links, because their clicks were still made.
type Scope struct {
	Workspace, Link, Domain int64
	Tag                     string
}

// A Selection is a scope, narrowed to the links that also have some other tags. Only a whole scope has rollups.
type Selection struct {
	Scope
	OtherTags []string
}

// Resolve checks that the actor may ask about the subject, and turns its names into ids.
func (s Subject) Resolve(ctx context.Context, q sqlscan.Querier, actor accounts.Actor) (Selection, error) {
	if err := actor.Need(accounts.ReadStats); err != nil {
		return Selection{}, err
	}
	tags, err := s.Tags.Clean()
	if err != nil {
		return Selection{}, err
	}
	tags = slices.DeleteFunc(tags, func(tag string) bool { return tag == "" })
	selection := Selection{Scope: Scope{Workspace: actor.Workspace, Link: s.Link}}
	if len(tags) > 0 {
		selection.Tag = tags[0]
		selection.OtherTags = tags[1:]
	}
	byLink := s.Link != 0
	byTag := len(tags) > 0
	byDomain := s.Domain != ""
	switch {
	case byLink && byTag, byLink && byDomain, byTag && byDomain:
		return Selection{}, problem.Invalid("", "subject_ambiguous",
			"ask about a link, a tag or a domain, and only one of them")
	case byLink:
		selection.Workspace, err = links.WorkspaceOf(ctx, q, actor, s.Link)
		return selection, err
	case byDomain:
		domains, err := origin.ReadDomains(ctx, q)
		if err != nil {
			return Selection{}, err
		}
		d, err := domains.ForWorkspace(actor.Workspace).ByName(s.Domain)
		selection.Domain = d.ID
		return selection, err
	}
	return selection, nil
}
