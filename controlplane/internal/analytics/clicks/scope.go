package clicks

import (
	"context"
	"fmt"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// A Subject is what a user asks about: a link, the links that have all of some tags, a domain or, if all are
// empty, everything.
type Subject struct {
	Link   int64
	Tags   links.Tags
	Domain string
}

// A Scope is a subject within a workspace. Unlike a list, it takes in the links
// that have been deleted: their clicks were made all the same.
type Scope struct {
	Workspace, Link, Domain int64
	Tag                     string
}

// A Selection is a scope, narrowed to the links that have some other tags as well. Only a scope has tallies.
type Selection struct {
	Scope
	OtherTags []string
}

// Resolve checks that the actor may ask about the subject.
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
	switch link, tag, domain := s.Link != 0, len(tags) > 0, s.Domain != ""; {
	case link && tag, link && domain, tag && domain:
		return Selection{}, problem.Invalid(
			"",
			"subject_ambiguous",
			"ask about a link, a tag or a domain, and only one of them",
		)
	case link:
		selection.Workspace, err = links.WorkspaceOf(ctx, q, actor, s.Link)
		return selection, err
	case domain:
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

// A Filter finds a scope's links in batches. It remembers each link, and so does
// not notice when one gets or loses a tag.
type Filter struct {
	scope   Selection
	catalog *OwnerCache
	db      sqlscan.Querier
	tagged  map[int64]bool
}

// NewFilter returns a sieve for the scope.
func (c *OwnerCache) NewFilter(q sqlscan.Querier, scope Selection) *Filter {
	return &Filter{scope: scope, catalog: c, db: q, tagged: map[int64]bool{}}
}

// Match returns the places of a batch's clicks that are in the scope.
func (s *Filter) Match(ctx context.Context, b *wire.ClickBatch) (picked []int, _ error) {
	if err := s.readTags(ctx, b.Links); err != nil {
		return nil, err
	}
	var (
		likely []wire.ClickedLink
		places []int
	)
	for i, l := range b.Links {
		if sc := s.scope; (sc.Link == 0 || sc.Link == l.ID) && (sc.Domain == 0 || sc.Domain == l.Key.Domain) &&
			(sc.Tag == "" || s.tagged[l.ID]) {
			likely = append(likely, l)
			places = append(places, i)
		}
	}
	owners, err := s.catalog.Workspaces(ctx, s.db, likely)
	in := make([]bool, len(b.Links))
	for i, owner := range owners {
		in[places[i]] = owner == s.scope.Workspace
	}
	for i := range b.Clicks {
		if in[b.Clicks[i].Link] {
			picked = append(picked, i)
		}
	}
	return picked, err
}

func (s *Filter) readTags(ctx context.Context, clicked []wire.ClickedLink) error {
	if s.scope.Tag == "" {
		return nil
	}
	var missing []int64
	for _, l := range clicked {
		if _, known := s.tagged[l.ID]; !known {
			s.tagged[l.ID] = false
			missing = append(missing, l.ID)
		}
	}
	query := `SELECT link_id FROM link_tags t WHERE link_id IN %s AND tag = ?`
	args := []any{s.scope.Tag}
	if len(s.scope.OtherTags) > 0 {
		condition, more := links.HasTags("t.link_id", s.scope.OtherTags)
		query = query + " AND " + condition
		args = append(args, more...)
	}
	ids, err := db.SelectIn(ctx, s.db, sqlscan.One[int64], query, missing, args...)
	if err != nil {
		return fmt.Errorf("read tags: %w", err)
	}
	for _, id := range ids {
		s.tagged[id] = true
	}
	return nil
}
