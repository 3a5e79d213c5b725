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

// A PartyFinder resolves the names that moderators give to users, keys, workspaces and links.
type PartyFinder struct {
	db    *db.DB
	links *links.Store
}

// NewPartyFinder returns a finder.
func NewPartyFinder(
	d *db.DB,
	linkStore *links.Store,
) *PartyFinder {
	return &PartyFinder{
		db:    d,
		links: linkStore,
	}
}

// A Party names whose links are meant, or a single one. One of its fields is set.
type Party struct {
	Creator   string `json:"creator,omitempty" doc:"A user's email address or id."`
	Key       string `json:"key,omitempty" doc:"An API key's id."`
	Workspace string `json:"workspace,omitempty" doc:"A workspace's name or id."`
	Link      string `json:"link,omitempty" doc:"A short URL or a link's id."`
}

// A ResolvedParty is a [Party] that has been found.
type ResolvedParty struct {
	// Kind is the field that named it.
	Kind string
	ID   int64
	Name string
	// Owner is zero for a link.
	Owner link.Owner
}

func Subject(kind string, id int64) string { return kind + "/" + strconv.FormatInt(id, 10) }

func (p Party) Fields() []string { return []string{p.Creator, p.Key, p.Workspace, p.Link} }

func CheckExactlyOne(fields []string, names string) error {
	if len(slices.DeleteFunc(fields, func(f string) bool { return f == "" })) != 1 {
		return problem.Invalid("", "target_invalid", "give exactly one of %s", names)
	}
	return nil
}

func (d *PartyFinder) Find(ctx context.Context, actor accounts.Actor, p Party) (ResolvedParty, error) {
	switch {
	case p.Workspace != "":
		w, err := accounts.FindWorkspace(ctx, d.db, actor, p.Workspace)
		return ResolvedParty{"workspace", w.ID, w.Name, link.Owner{Workspace: w.ID}}, err
	case strings.EqualFold(p.Creator, accounts.AnonymousName):
		return ResolvedParty{}, problem.Invalid(
			"creator",
			"target_invalid",
			"anonymous links have no creator; name their workspace or their host",
		)
	case p.Link != "":
		ids, err := d.LinkIDs(ctx, p.Link)
		if err != nil {
			return ResolvedParty{}, problem.WithField("link", err)
		}
		found, err := d.links.InOrder(ctx, actor, ids)
		if len(found) == 0 {
			return ResolvedParty{}, cmp.Or[error](
				err,
				problem.New(http.StatusNotFound, "link_not_found", "there is no link %.100q", p.Link),
			)
		}
		return ResolvedParty{Kind: "link", ID: found[0].ID, Name: found[0].ShortURL()}, nil
	}
	id, err := accounts.FindCreator(ctx, d.db, cmp.Or(p.Creator, p.Key))
	if err != nil {
		return ResolvedParty{}, err
	}
	found, err := sqlscan.Select(
		ctx,
		d.db,
		func(p *ResolvedParty) []any { return []any{&p.Kind, &p.ID, &p.Name, &p.Owner.Creator, &p.Owner.APIKey} },
		`SELECT 'creator', id, email, id, 0 FROM users WHERE id = ? UNION ALL
		SELECT 'key', id, name, CASE WHEN user_id = 0 THEN id ELSE 0 END, CASE WHEN user_id = 0 THEN 0 ELSE id END FROM api_keys WHERE id = ?`,
		id,
		id,
	)
	if len(found) == 0 {
		return ResolvedParty{}, cmp.Or[error](
			err,
			problem.New(
				http.StatusNotFound,
				"creator_not_found",
				"there is no user or key %.100q",
				cmp.Or(p.Creator, p.Key),
			),
		)
	}
	return found[0], nil
}

// LinkIDs takes an id or a short URL, and returns deleted links too.
func (d *PartyFinder) LinkIDs(ctx context.Context, name string) ([]int64, error) {
	if id, err := strconv.ParseInt(strings.TrimSpace(name), 10, 64); err == nil {
		return []int64{id}, nil
	}
	return d.links.EverAt(ctx, name)
}
