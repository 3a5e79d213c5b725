package links

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// An Order is how a list is sorted.
type Order string

// The orders.
const (
	NewestFirst Order = "created"
	// MostClickedFirst has the newest first among equals.
	MostClickedFirst Order = "clicks"
)

// A cursor is a link's place in a list.
type cursor struct{ clicks, created, id int64 }

var beginning = cursor{math.MaxInt64, math.MaxInt64, math.MaxInt64}

func parseCursor(text string, order Order) (cursor, error) {
	c := beginning
	if _, err := fmt.Sscanf(text, string(order)+"-%d-%d-%d", &c.clicks, &c.created, &c.id); err != nil && text != "" {
		return c, problem.Invalid(
			"cursor",
			"cursor_invalid",
			"the cursor is not the next of an earlier page in this order",
		)
	}
	return c, nil
}

// List returns a page of links, and the cursor of the next page. An empty cursor
// is the first page going in, and the end coming out.
func (s *Store) List(
	ctx context.Context,
	actor accounts.Actor,
	f Filter,
	order Order,
	after string,
	limit int,
) (page []Link, next string, err error) {
	if err := actor.Need(accounts.ReadLinks); err != nil {
		return nil, "", err
	}
	at, err := parseCursor(after, order)
	if err != nil {
		return nil, "", err
	}
	q, err := s.query(ctx, actor, f)
	if err != nil {
		return nil, "", err
	}
	found, err := s.find(ctx, q, order, at, limit+1)
	if err != nil {
		return nil, "", fmt.Errorf("list links: %w", err)
	}
	if len(found) > limit {
		last := found[limit-1]
		found = found[:limit]
		next = fmt.Sprintf("%s-%d-%d-%d", order, last.clicks, last.created, last.id)
	}
	ids := make([]int64, len(found))
	for i, c := range found {
		ids[i] = c.id
	}
	page, err = s.InOrder(ctx, actor, ids)
	return page, next, err
}

// find puts the links that were never clicked, which have no total, after the others.
func (s *Store) find(ctx context.Context, q *query, order Order, at cursor, n int) (found []cursor, err error) {
	if order == MostClickedFirst {
		if at.clicks > 0 {
			var whole bool
			if found, whole, err = s.mostClicked(ctx, q, at, n); err != nil || whole || len(found) == n {
				return found, err
			}
			at = beginning
		}
		q.narrow("", "NOT EXISTS (SELECT 1 FROM link_totals c WHERE c.link_id = l.id AND c.clicks > 0)")
	}
	newest, err := s.byTime(ctx, q, backwards, at, n-len(found))
	return append(found, newest...), err
}

// joins returns the query's finders, but for one that it starts from.
func (q *query) joins(join, besides string) string {
	var tables strings.Builder
	for _, f := range q.joined {
		if f.table != besides {
			tables.WriteString(join + f.table + " ON " + f.table + ".link_id = l.id")
		}
	}
	return tables.String()
}

// likelyAmong is how many of the most clicked links are tried before all that pass are sorted.
const likelyAmong = 5000

// mostClicked spares the planner a guess. What many links have, the most clicked soon have
// too, and what few have is quickly sorted. Only then is the answer whole, with the links
// that were never clicked.
func (s *Store) mostClicked(ctx context.Context, q *query, at cursor, n int) (found []cursor, whole bool, err error) {
	if !q.leadsByFinder() {
		tables := "links l JOIN link_totals c ON c.link_id = l.id AND c.workspace_id = l.workspace_id" + q.joins(
			" JOIN ",
			"",
		)
		found, err = s.selectCursors(
			ctx,
			"c.clicks",
			tables,
			q,
			"c.clicks BETWEEN 1 AND ? AND (c.clicks < ? OR c.link_id < ?) ORDER BY c.clicks DESC, c.link_id DESC LIMIT ?",
			at.clicks,
			at.clicks,
			at.id,
			n,
		)
		return found, false, err
	}
	byClicks := func(clicks, tables string) ([]cursor, error) {
		rest := fmt.Sprintf("(%[1]s < ? OR %[1]s = ? AND l.id < ?) ORDER BY %[1]s DESC, l.id DESC LIMIT ?", clicks)
		return s.selectCursors(ctx, clicks, tables, q, rest, at.clicks, at.clicks, at.id, n)
	}
	top := fmt.Sprintf(`(SELECT link_id, clicks FROM link_totals%s WHERE workspace_id = %d AND clicks BETWEEN 1 AND %d
		ORDER BY clicks DESC, link_id DESC LIMIT %d) c`, s.db.Using("link_totals_by_clicks"), q.workspace, at.clicks, likelyAmong)
	found, err = byClicks(
		"c.clicks",
		top+s.db.Then()+"links l"+s.db.ByKey()+" ON l.id = c.link_id"+q.joins(s.db.Then(), ""),
	)
	if err != nil || len(found) == n {
		return found, false, err
	}
	var tried int
	if err := s.db.QueryRowContext(ctx, "SELECT COUNT(*) FROM "+top).Scan(&tried); err != nil || tried < likelyAmong {
		return found, false, err
	}
	tables, _ := s.fromLead(q)
	found, err = byClicks("COALESCE(c.clicks, 0)", tables+" LEFT JOIN link_totals c ON c.link_id = l.id")
	return found, true, err
}

// A direction is the words that walk an index one way.
type direction struct{ past, order string }

var backwards, forwards = direction{"<", "DESC"}, direction{">", "ASC"}

func (q *query) leadsByFinder() bool {
	return slices.ContainsFunc(q.joined, func(f finder) bool { return f.table == q.lead })
}

// fromLead returns the query's tables, starting with its lead, and the lead's column of ids.
func (s *Store) fromLead(q *query) (tables, id string) {
	tables = "links l" + s.db.Using(q.lead)
	id = "l.id"
	if q.lead == byID {
		tables = "links l" + s.db.ByKey()
	} else if q.leadsByFinder() {
		id = q.lead + ".link_id"
		index := s.db.ByKey()
		if q.lead == byTag.table { // or else MariaDB reads each page from the tag's start
			index = s.db.Using("link_tags_by_tag")
		}
		tables = q.lead + index + s.db.Then() + "links l" + s.db.ByKey() + " ON l.id = " + id
	}
	return tables + q.joins(s.db.Then(), q.lead), id
}

// byTime returns the links that follow a cursor in the query's lead.
func (s *Store) byTime(ctx context.Context, q *query, d direction, at cursor, n int) ([]cursor, error) {
	tables, id := s.fromLead(q)
	if q.lead == byAge {
		rest := "l.created_at %[1]s= ? AND (l.created_at %[1]s ? OR l.id %[1]s ?) ORDER BY l.created_at %[2]s, l.id %[2]s LIMIT ?"
		return s.selectCursors(
			ctx,
			"0",
			tables,
			q,
			fmt.Sprintf(rest, d.past, d.order),
			at.created,
			at.created,
			at.id,
			n,
		)
	}
	return s.selectCursors(
		ctx,
		"0",
		tables,
		q,
		fmt.Sprintf("%s %s ? ORDER BY %[1]s %[3]s LIMIT ?", id, d.past, d.order),
		at.id,
		n,
	)
}

func (s *Store) selectCursors(
	ctx context.Context,
	clicks, tables string,
	q *query,
	rest string,
	args ...any,
) ([]cursor, error) {
	return sqlscan.Select(
		ctx,
		s.db,
		func(c *cursor) []any { return []any{&c.clicks, &c.created, &c.id} },
		"SELECT "+clicks+", l.created_at, l.id FROM "+tables+" WHERE "+strings.Join(
			q.conditions,
			" AND ",
		)+" AND "+rest,
		slices.Concat(q.args, args)...)
}
