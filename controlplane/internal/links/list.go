package links

import (
	"cmp"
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

// A list has one of these orders.
const (
	NewestFirst Order = "created"
	// MostClickedFirst sorts links with equal clicks by age, the newest first.
	MostClickedFirst Order = "clicks"
)

// A cursor is a link's position in a list, for keyset pagination. Its key is the value of [query.sortKey].
type cursor struct{ clicks, key, id int64 }

var firstPage = cursor{clicks: math.MaxInt64, key: math.MaxInt64, id: math.MaxInt64}

func parseCursor(text string, order Order) (cursor, error) {
	c := firstPage
	_, err := fmt.Sscanf(text, string(order)+"-%d-%d-%d", &c.clicks, &c.key, &c.id)
	if err != nil && text != "" {
		return c, problem.Invalid("cursor", "cursor_invalid",
			"the cursor is not the next of an earlier page in this order")
	}
	return c, nil
}

// List returns a page of links, and the cursor of the next page. An empty cursor asks for the first page, and an empty
// next marks the last page.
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
	if order != MostClickedFirst {
		q.sortByRecency()
	}
	found, err := s.findMatching(ctx, actor, q, order, at, limit+1)
	if err != nil {
		return nil, "", fmt.Errorf("list links: %w", err)
	}
	if len(found) > limit {
		last := found[limit-1]
		found = found[:limit]
		next = fmt.Sprintf("%s-%d-%d-%d", order, last.clicks, last.key, last.id)
	}
	page, err = s.readFound(ctx, actor, q, idsOf(found))
	return page, next, err
}

// sortByRecency sorts a query for deleted or updated links by the time of that change. A query by ids keeps its driver,
// because it finds few links.
func (q *query) sortByRecency() {
	if q.recency == (ordering{}) {
		return
	}
	q.key = q.recency.key
	if q.driver != byID {
		q.driver = q.recency.driver
	}
}

// sortKey returns the SQL expression whose value a cursor holds.
func (q *query) sortKey() string { return cmp.Or(q.key, "l.created_at") }

func idsOf(found []cursor) []int64 {
	ids := make([]int64, len(found))
	for i, c := range found {
		ids[i] = c.id
	}
	return ids
}

// readFound reads the links that a query has found. It leaves out those that have been deleted or restored since.
func (s *Store) readFound(ctx context.Context, actor accounts.Actor, q *query, ids []int64) ([]Link, error) {
	found, err := s.GetEvenIfDeleted(ctx, actor, ids)
	return slices.DeleteFunc(found, func(l Link) bool { return l.Deleted() != q.deleted }), err
}

// findMatching is [Store.findPage] for a query that may have a residual test.
func (s *Store) findMatching(
	ctx context.Context, actor accounts.Actor, q *query, order Order, at cursor, n int,
) (matching []cursor, _ error) {
	if q.residual == nil {
		return s.findPage(ctx, *q, order, at, n)
	}
	for {
		candidates, err := s.findPage(ctx, *q, order, at, MaxBatch)
		if err != nil {
			return nil, err
		}
		passed, err := s.applyResidual(ctx, actor, q, candidates)
		if err != nil {
			return nil, err
		}
		matching = append(matching, passed...)
		if len(matching) >= n || len(candidates) < MaxBatch {
			return matching[:min(len(matching), n)], nil
		}
		at = candidates[len(candidates)-1]
	}
}

// applyResidual returns the candidates that pass the query's residual test.
func (s *Store) applyResidual(
	ctx context.Context, actor accounts.Actor, q *query, candidates []cursor,
) ([]cursor, error) {
	if q.residual == nil {
		return candidates, nil
	}
	found, err := s.readable(ctx, actor, idsOf(candidates))
	fails := func(c cursor) bool { return !q.residual(found[c.id]) }
	return slices.DeleteFunc(slices.Clone(candidates), fails), err
}

// findPage returns the positions of the n links after a cursor. In the order by clicks, links that were never clicked
// have no total, and follow the others by age.
func (s *Store) findPage(ctx context.Context, q query, order Order, at cursor, n int) (found []cursor, err error) {
	if order == MostClickedFirst {
		if at.clicks > 0 {
			var complete bool
			found, complete, err = s.mostClicked(ctx, &q, at, n)
			if err != nil || complete || len(found) == n {
				return found, err
			}
			at = firstPage
		}
		q.where("", "NOT EXISTS (SELECT 1 FROM link_totals c WHERE c.link_id = l.id AND c.clicks > 0)")
	}
	newest, err := s.pageByTime(ctx, &q, backwards, at, n-len(found))
	return append(found, newest...), err
}

// joins returns the SQL that joins the query's index tables, except the table that the query starts from.
func (q *query) joins(join, except string) string {
	var tables strings.Builder
	for _, f := range q.joined {
		if f.table != except {
			tables.WriteString(join + f.table + " ON " + f.table + ".link_id = l.id")
		}
	}
	return tables.String()
}

// topCandidates is how many of the most clicked links are tried before all matching links are sorted.
const topCandidates = 5000

// mostClicked returns the n most clicked matching links after a cursor. It chooses the query plan itself: a filter that
// matches many links soon finds them among the most clicked, and the links of any other filter are quickly sorted.
// Only that sort includes the links that were never clicked, and so gives a complete answer.
func (s *Store) mostClicked(ctx context.Context, q *query, at cursor, n int) (_ []cursor, complete bool, _ error) {
	if !q.drivenByIndexTable() {
		tables := "links l JOIN link_totals c ON c.link_id = l.id AND c.workspace_id = l.workspace_id" +
			q.joins(" JOIN ", "")
		const rest = `c.clicks BETWEEN 1 AND ? AND (c.clicks < ? OR c.link_id < ?)
			ORDER BY c.clicks DESC, c.link_id DESC LIMIT ?`
		found, err := s.selectCursors(ctx, "c.clicks", tables, q, rest, at.clicks, at.clicks, at.id, n)
		return found, false, err
	}
	byClicks := func(clicks, tables string) ([]cursor, error) {
		rest := fmt.Sprintf("(%[1]s < ? OR %[1]s = ? AND l.id < ?) ORDER BY %[1]s DESC, l.id DESC LIMIT ?", clicks)
		return s.selectCursors(ctx, clicks, tables, q, rest, at.clicks, at.clicks, at.id, n)
	}
	const topFormat = `(SELECT link_id, clicks FROM link_totals%s WHERE workspace_id = %d AND clicks BETWEEN 1 AND %d
		ORDER BY clicks DESC, link_id DESC LIMIT %d) c`
	top := fmt.Sprintf(topFormat, s.db.UseIndex("link_totals_by_clicks"), q.workspace, at.clicks, topCandidates)
	tables := top + s.db.OrderedJoin() + "links l" + s.db.UsePrimaryKey() + " ON l.id = c.link_id" +
		q.joins(s.db.OrderedJoin(), "")
	found, err := byClicks("c.clicks", tables)
	if err != nil || len(found) == n {
		return found, false, err
	}
	var tried int
	err = s.db.QueryRowContext(ctx, "SELECT COUNT(*) FROM "+top).Scan(&tried)
	if err != nil || tried < topCandidates {
		return found, false, err
	}
	tables, _ = s.fromDriver(q)
	found, err = byClicks("COALESCE(c.clicks, 0)", tables+" LEFT JOIN link_totals c ON c.link_id = l.id")
	return found, true, err
}

// A direction holds the SQL that reads an index one way.
type direction struct{ comparison, order string }

var (
	backwards = direction{comparison: "<", order: "DESC"}
	forwards  = direction{comparison: ">", order: "ASC"}
)

func (q *query) drivenByIndexTable() bool {
	return slices.ContainsFunc(q.joined, func(f index) bool { return f.table == q.driver })
}

// fromDriver returns the query's tables in join order, and the driver's column of link ids.
func (s *Store) fromDriver(q *query) (tables, id string) {
	tables = "links l" + s.db.UseIndex(q.driver)
	id = "l.id"
	if q.driver == byID {
		tables = "links l" + s.db.UsePrimaryKey()
	} else if q.drivenByIndexTable() {
		id = q.driver + ".link_id"
		tables = q.driver + s.indexHint(q) + s.db.OrderedJoin() + "links l" + s.db.UsePrimaryKey() + " ON l.id = " + id
	}
	return tables + q.joins(s.db.OrderedJoin(), q.driver), id
}

// indexHint returns the hint for the index table that drives a query. Without it, MariaDB reads each page from the
// start of the index's range.
func (s *Store) indexHint(q *query) string {
	switch {
	case q.driver == byTag.table:
		return s.db.UseIndex("link_tags_by_tag")
	case q.key == writtenAtColumn:
		return s.db.UseIndex("link_lookups_by_write")
	case q.driver == byLookup.table:
		return s.db.UseIndex("link_lookups_by_url")
	}
	return s.db.UsePrimaryKey()
}

// pageByTime returns the positions of the n links that follow a cursor in the order of the query's driver.
func (s *Store) pageByTime(ctx context.Context, q *query, d direction, at cursor, n int) ([]cursor, error) {
	tables, id := s.fromDriver(q)
	if q.driver == byAge || q.key != "" {
		const format = `%[1]s %[3]s= ? AND (%[1]s %[3]s ? OR %[2]s %[3]s ?) ORDER BY %[1]s %[4]s, %[2]s %[4]s LIMIT ?`
		rest := fmt.Sprintf(format, q.sortKey(), id, d.comparison, d.order)
		return s.selectCursors(ctx, "0", tables, q, rest, at.key, at.key, at.id, n)
	}
	rest := fmt.Sprintf("%s %s ? ORDER BY %[1]s %[3]s LIMIT ?", id, d.comparison, d.order)
	return s.selectCursors(ctx, "0", tables, q, rest, at.id, n)
}

// selectCursors runs a query with the given expression for the clicks. The SQL in rest follows its conditions.
func (s *Store) selectCursors(
	ctx context.Context,
	clicks, tables string,
	q *query,
	rest string,
	args ...any,
) ([]cursor, error) {
	columns := func(c *cursor) []any { return []any{&c.clicks, &c.key, &c.id} }
	conditions := strings.Join(q.conditions, " AND ")
	sql := "SELECT " + clicks + ", " + q.sortKey() + ", l.id FROM " + tables + " WHERE " + conditions + " AND " + rest
	return sqlscan.Select(ctx, s.db, columns, sql, slices.Concat(q.args, args)...)
}
