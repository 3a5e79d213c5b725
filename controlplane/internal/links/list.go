package links

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
)

// An Order is how a list is sorted.
type Order string

// The orders.
const (
	NewestFirst Order = "created"
	// MostClickedFirst has the newest first among equals.
	MostClickedFirst Order = "clicks"
)

// A cursor is the last link of a page.
type cursor struct{ clicks, id int64 }

func parseCursor(text string, order Order) (cursor, error) {
	c := cursor{math.MaxInt64, math.MaxInt64}
	if _, err := fmt.Sscanf(text, string(order)+"-%d-%d", &c.clicks, &c.id); err != nil && text != "" {
		return c, problem.Invalid("cursor", "cursor_invalid", "the cursor is not the next of an earlier page in this order")
	}
	return c, nil
}

// List returns a page of links, and the cursor of the next page. An empty cursor
// is the first page going in, and the end coming out.
func (s *Store) List(ctx context.Context, actor accounts.Actor, f Filter, order Order, after string, limit int) (page []Link, next string, err error) {
	at, err := parseCursor(after, order)
	if err != nil {
		return nil, "", err
	}
	domains, err := origin.Domains(ctx, s.db)
	if err != nil {
		return nil, "", err
	}
	q, err := f.query(actor, domains)
	if err != nil {
		return nil, "", err
	}

	// Links that were never clicked have no total, and come after the others.
	if order == MostClickedFirst {
		if at.clicks > 0 {
			rest := " AND c.workspace_id = ? AND c.clicks BETWEEN 1 AND ? AND (c.clicks < ? OR c.link_id < ?) ORDER BY c.clicks DESC, c.link_id DESC LIMIT ?"
			page, err = read(ctx, s.db, domains, q.String()+rest, slices.Concat(q.args, []any{actor.Workspace, at.clicks, at.clicks, at.id, limit + 1})...)
			at.id = math.MaxInt64
		}
		q.where("COALESCE(c.clicks, 0) = 0")
	}
	if err == nil && len(page) <= limit {
		var newest []Link
		q.where(q.id+" < ?", at.id)
		newest, err = read(ctx, s.db, domains, q.String()+" ORDER BY "+q.id+" DESC LIMIT ?", append(q.args, limit+1-len(page))...)
		page = append(page, newest...)
	}
	if len(page) > limit {
		last := page[limit-1]
		page, next = page[:limit], fmt.Sprintf("%s-%d-%d", order, last.Clicks, last.ID)
	}
	return page, next, err
}
