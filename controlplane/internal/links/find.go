package links

import (
	"context"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
)

// A Filter selects among an actor's links. Empty fields select all.
type Filter struct {
	Domain string
	Code   string
	Tag    string
	State  link.State
}

// Get returns one of the actor's links.
func (s *Store) Get(ctx context.Context, actor accounts.Actor, id int64) (Link, error) {
	domains, err := origin.Domains(ctx, s.db)
	if err != nil {
		return Link{}, err
	}
	found, err := readByID(ctx, s.db, domains, []int64{id})
	if err != nil {
		return Link{}, err
	}
	if l, ok := found[id]; ok && l.Workspace == actor.Workspace {
		return l, nil
	}
	return Link{}, NotFound()
}

// List returns a page of links, newest first, and the cursor of the next page.
// A cursor of zero is the first page going in, and the end coming out.
func (s *Store) List(ctx context.Context, actor accounts.Actor, f Filter, cursor int64, limit int) (page []Link, next int64, err error) {
	domains, err := origin.Domains(ctx, s.db)
	if err != nil {
		return nil, 0, err
	}
	q, err := f.query(actor, domains)
	if err != nil {
		return nil, 0, err
	}
	if cursor != 0 {
		q.where(q.id+" < ?", cursor)
	}
	page, err = read(ctx, s.db, domains, q.String()+" ORDER BY "+q.id+" DESC LIMIT ?", append(q.args, limit+1)...)
	if len(page) > limit {
		page, next = page[:limit], page[limit-1].ID
	}
	return page, next, err
}

// A query is what follows "FROM links l".
type query struct {
	join string
	// id is the column with the link's id that an index keeps in order.
	id         string
	conditions []string
	args       []any
}

func (q *query) where(condition string, args ...any) {
	q.conditions, q.args = append(q.conditions, condition), append(q.args, args...)
}

func (q *query) String() string { return q.join + " WHERE " + strings.Join(q.conditions, " AND ") }

func (f Filter) query(actor accounts.Actor, domains link.Domains) (*query, error) {
	q := &query{id: "l.id"}
	q.where("l.workspace_id = ? AND l.deleted_seq = 0", actor.Workspace)
	if f.Tag != "" {
		q.join, q.id = "JOIN link_tags t ON t.link_id = l.id", "t.link_id"
		q.where("t.tag = ?", strings.TrimSpace(f.Tag))
	}
	if f.Domain != "" {
		d, err := domains.Named(f.Domain)
		if err != nil {
			return nil, err
		}
		q.where("l.domain_id = ?", d.ID)
	}
	if f.Code != "" {
		// Naming the domains lets the unique key find the code.
		var ids []int64
		for _, d := range domains {
			ids = append(ids, d.ID)
		}
		list, args := db.In(ids)
		q.where("l.domain_id IN "+list+" AND l.code = ?", append(args, f.Code)...)
	}

	now := time.Now().UnixMilli()
	switch f.State {
	case "":
	case link.Active:
		q.where("NOT l.disabled AND (l.expires_at = 0 OR l.expires_at > ?)", now)
	case link.Expired:
		q.where("NOT l.disabled AND l.expires_at BETWEEN 1 AND ?", now)
	case link.Disabled:
		q.where("l.disabled")
	default:
		return nil, problem.Invalid("state", "state_unknown", "the state must be active, disabled or expired")
	}
	return q, nil
}
