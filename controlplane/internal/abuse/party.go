package abuse

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A Party names a creator, an API key, a workspace or a single link. Exactly one of its fields is set.
type Party struct {
	Creator   string `json:"creator,omitempty" doc:"A user's email address or id."`
	Key       string `json:"key,omitempty" doc:"An API key's id."`
	Workspace string `json:"workspace,omitempty" doc:"A workspace's name or id."`
	Link      string `json:"link,omitempty" doc:"A short URL or a link's id."`
}

// Fields returns the values of the party's fields, for [CheckExactlyOne].
func (p Party) Fields() []string { return []string{p.Creator, p.Key, p.Workspace, p.Link} }

// CheckExactlyOne returns an error unless exactly one of the values is set. The error lists the fields' names.
func CheckExactlyOne(values []string, names string) error {
	given := slices.DeleteFunc(values, func(value string) bool { return value == "" })
	if len(given) != 1 {
		return problem.Invalid("", "target_invalid", "give exactly one of %s", names)
	}
	return nil
}

// A ResolvedParty is a [Party] that has been found in the database.
type ResolvedParty struct {
	// Kind is "creator", "key", "workspace" or "link".
	Kind string
	ID   int64
	Name string
	// Owner selects the party's links. It is zero for a single link.
	Owner link.Owner
}

// A PartyFinder resolves the names that moderators give to users, keys, workspaces and links.
type PartyFinder struct {
	db    *db.DB
	links *links.Store
}

// NewPartyFinder returns a finder.
func NewPartyFinder(d *db.DB, linkStore *links.Store) *PartyFinder {
	return &PartyFinder{db: d, links: linkStore}
}

// Find resolves a party. The caller has checked that exactly one of its fields is set.
func (f *PartyFinder) Find(ctx context.Context, actor accounts.Actor, p Party) (ResolvedParty, error) {
	switch {
	case p.Workspace != "":
		w, err := accounts.FindWorkspace(ctx, f.db, actor, p.Workspace)
		if err != nil {
			return ResolvedParty{}, err
		}
		return ResolvedParty{Kind: "workspace", ID: w.ID, Name: w.Name, Owner: link.Owner{Workspace: w.ID}}, nil
	case strings.EqualFold(p.Creator, accounts.AnonymousName):
		return ResolvedParty{}, problem.Invalid("creator", "target_invalid",
			"anonymous links have no creator; name their workspace or their host")
	case p.Link != "":
		return f.findLink(ctx, actor, p.Link)
	default:
		return f.findUserOrKey(ctx, cmp.Or(p.Creator, p.Key))
	}
}

func (f *PartyFinder) findLink(ctx context.Context, actor accounts.Actor, name string) (ResolvedParty, error) {
	ids, err := f.LinkIDs(ctx, name)
	if err != nil {
		return ResolvedParty{}, problem.WithField("link", err)
	}
	found, err := f.links.GetInOrder(ctx, actor, ids)
	if err != nil {
		return ResolvedParty{}, err
	}
	if len(found) == 0 {
		return ResolvedParty{}, problem.New(http.StatusNotFound, "link_not_found", "there is no link %.100q", name)
	}
	return ResolvedParty{Kind: "link", ID: found[0].ID, Name: found[0].ShortURL()}, nil
}

func (f *PartyFinder) findUserOrKey(ctx context.Context, name string) (ResolvedParty, error) {
	id, err := accounts.FindCreator(ctx, f.db, name)
	if err != nil {
		return ResolvedParty{}, err
	}
	// A key that belongs to no user is itself the creator of its links.
	const query = `SELECT 'creator', id, email, id, 0 FROM users WHERE id = ? UNION ALL
		SELECT 'key', id, name, CASE WHEN user_id = 0 THEN id ELSE 0 END, CASE WHEN user_id = 0 THEN 0 ELSE id END
		FROM api_keys WHERE id = ?`
	columns := func(p *ResolvedParty) []any { return []any{&p.Kind, &p.ID, &p.Name, &p.Owner.Creator, &p.Owner.APIKey} }
	found, err := sqlscan.Select(ctx, f.db, columns, query, id, id)
	if err != nil {
		return ResolvedParty{}, err
	}
	if len(found) == 0 {
		return ResolvedParty{}, problem.New(http.StatusNotFound, "creator_not_found",
			"there is no user or key %.100q", name)
	}
	return found[0], nil
}

// LinkIDs resolves a link's id or a short URL. For a short URL, it includes the deleted links that once had it.
func (f *PartyFinder) LinkIDs(ctx context.Context, name string) ([]int64, error) {
	if id, err := strconv.ParseInt(strings.TrimSpace(name), 10, 64); err == nil {
		return []int64{id}, nil
	}
	return f.links.IDsByShortURL(ctx, name)
}
