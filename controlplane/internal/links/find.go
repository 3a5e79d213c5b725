package links

import (
	"context"
	"maps"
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
	found, err := s.GetMany(ctx, actor, []int64{id})
	if l, ok := found[id]; ok || err != nil {
		return l, err
	}
	return Link{}, NotFound()
}

// GetMany returns those of the links that are there, and the actor's.
func (s *Store) GetMany(ctx context.Context, actor accounts.Actor, ids []int64) (map[int64]Link, error) {
	domains, err := origin.Domains(ctx, s.db)
	if err != nil {
		return nil, err
	}
	found, err := readByID(ctx, s.db, domains, ids)
	maps.DeleteFunc(found, func(_ int64, l Link) bool { return l.Workspace != actor.Workspace })
	return found, err
}

// Check returns nil if a link is there, and the actor's.
func Check(ctx context.Context, q origin.Querier, actor accounts.Actor, id int64) error {
	found, err := readByID(ctx, q, nil, []int64{id})
	if l, ok := found[id]; err == nil && (!ok || l.Workspace != actor.Workspace) {
		return NotFound()
	}
	return err
}

// A query is what follows the tables that [read] names.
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
