package links

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// The queries in this file go across all workspaces. Their callers must authorise the actor. An alias's row
// has no workspace and no entry in link_hosts, so a query that starts from either finds only links.

// A Ref identifies a link and its workspace.
type Ref struct{ ID, Workspace int64 }

// hostRange returns the SQL condition on a table "h" that selects at least the hosts which a pattern covers.
func hostRange(p link.Pattern) (condition string, args []any) {
	key := hostKey(p.Host())
	if p.HasSubdomains() {
		return "h.host >= ? AND h.host < ?", []any{key, strings.TrimSuffix(key, ".") + "/"}
	}
	return "h.host = ?", []any{key}
}

// descendingOrder returns the start of the ORDER BY clause that reads a [hostRange] from its end. For a single host the
// clause leaves the host out, because MariaDB would otherwise sort all of that host's rows.
func descendingOrder(p link.Pattern) string {
	if p.HasSubdomains() {
		return " ORDER BY host DESC, "
	}
	return " ORDER BY "
}

// matchesWholeHost reports whether every link in a pattern's [hostRange] matches the pattern.
func matchesWholeHost(p link.Pattern) bool {
	return !p.IsPrefix() && !strings.HasPrefix(p.Host(), "www.")
}

// FindBanned returns the links that a ban would stop, sorted by id.
func (s *Store) FindBanned(ctx context.Context, ban link.Ban) (refs []Ref, err error) {
	query := `SELECT l.id, l.workspace_id FROM workspaces w` + s.db.OrderedJoin() +
		`links l` + s.db.UseIndex("links_by_creator") +
		` ON l.workspace_id = w.id WHERE l.deleted_seq = 0 AND `
	var args []any
	switch p := ban.Pattern; {
	case !matchesWholeHost(p):
		err := s.EachToHost(ctx, p, func(r link.Record) {
			if (link.Bans{ban}).Match(r) {
				refs = append(refs, Ref{ID: r.ID, Workspace: r.Workspace})
			}
		})
		return sortedUnique(refs), err
	case p != "":
		query, args = hostRange(p)
		query = `SELECT link_id, workspace_id FROM link_hosts h WHERE ` + query
	case ban.Workspace != 0:
		query += `w.id = ?`
		args = []any{ban.Workspace}
	case ban.Creator != 0:
		query += `l.creator = ?`
		args = []any{ban.Creator}
	default:
		query += `l.creator = (SELECT user_id FROM api_keys WHERE id = ?) AND l.key_id = ?`
		args = []any{ban.APIKey, ban.APIKey}
	}
	refs, err = sqlscan.Select(ctx, s.db, func(r *Ref) []any { return []any{&r.ID, &r.Workspace} }, query, args...)
	if err != nil {
		return nil, fmt.Errorf("find the links of a takedown: %w", err)
	}
	return sortedUnique(refs), nil
}

func sortedUnique(refs []Ref) []Ref {
	slices.SortFunc(refs, func(a, b Ref) int { return cmp.Compare(a.ID, b.ID) })
	return slices.Compact(refs)
}

// EachToHost calls visit for each link that leads to one of a pattern's hosts, whatever the path.
func (s *Store) EachToHost(ctx context.Context, p link.Pattern, visit func(link.Record)) error {
	within, args := hostRange(p)
	query := `SELECT ` + origin.RecordColumns + ` FROM link_hosts h` + s.db.OrderedJoin() +
		`links l ON l.id = h.link_id WHERE ` + within
	each := func(r link.Record) error {
		visit(r)
		return nil
	}
	if err := sqlscan.Each(ctx, s.db, origin.RecordFields, each, query, args...); err != nil {
		return fmt.Errorf("read the links to a host: %w", err)
	}
	return nil
}

// Hosts returns a page of the hosts that links lead to, without any "www.", and the cursor of the next page. An empty
// cursor asks for the first page, and an empty next marks the last page.
func (s *Store) Hosts(ctx context.Context, cursor string, limit int) (hosts []string, next string, _ error) {
	keys, err := sqlscan.Select(ctx, s.db, sqlscan.One[string],
		`SELECT host FROM link_hosts WHERE host > ? GROUP BY host ORDER BY host LIMIT ?`, cursor, limit)
	if err != nil {
		return nil, "", fmt.Errorf("list the hosts of links: %w", err)
	}
	for _, key := range keys {
		hosts = append(hosts, reverseLabels(strings.TrimSuffix(key, ".")))
	}
	if len(keys) == limit {
		next = keys[limit-1]
	}
	return hosts, next, nil
}

// SampleByHost returns up to n random links to a host that are flagged as broken, followed by up to n random links to
// it.
func (s *Store) SampleByHost(ctx context.Context, host string, n int) ([]int64, error) {
	all, err := s.FindBanned(ctx, link.Ban{Pattern: link.Pattern(host)})
	if err != nil {
		return nil, err
	}
	broken, err := sqlscan.Select(ctx, s.db, sqlscan.One[int64],
		`SELECT b.link_id FROM link_hosts h JOIN broken_links b ON b.link_id = h.link_id WHERE h.host = ?`,
		hostKey(host))
	if err != nil {
		return nil, fmt.Errorf("find broken links: %w", err)
	}
	rand.Shuffle(len(broken), reflect.Swapper(broken))
	rand.Shuffle(len(all), reflect.Swapper(all))
	ids := broken[:min(n, len(broken))]
	for _, r := range all[:min(n, len(all))] {
		if !slices.Contains(ids, r.ID) {
			ids = append(ids, r.ID)
		}
	}
	return ids, nil
}

// IsEstablishedHost reports whether a host is the destination of a link that the abuse desk has neither held nor
// stopped.
func IsEstablishedHost(ctx context.Context, q sqlscan.Querier, host string) (known bool, _ error) {
	err := q.QueryRowContext(ctx, `SELECT COUNT(*) > 0 FROM (SELECT link_id FROM link_hosts WHERE host = ? LIMIT 200) h
		JOIN links l ON l.id = h.link_id WHERE l.hold = 0 AND NOT l.locked`, hostKey(host)).Scan(&known)
	if err != nil {
		return false, fmt.Errorf("look for links to a host: %w", err)
	}
	return known, nil
}

// IDsAfter returns the ids of the links that follow the given id, the oldest first.
func (s *Store) IDsAfter(ctx context.Context, id int64, limit int) ([]int64, error) {
	query := `SELECT id FROM links` + s.db.UsePrimaryKey() +
		` WHERE id > ? AND deleted_seq = 0 AND alias_of = 0 ORDER BY id LIMIT ?`
	ids, err := sqlscan.Select(ctx, s.db, sqlscan.One[int64], query, id, limit)
	if err != nil {
		return nil, fmt.Errorf("go through the links: %w", err)
	}
	return ids, nil
}

// RecentIDsByHost returns the ids of up to n links that lead to a pattern's hosts, each workspace's newest first.
func (s *Store) RecentIDsByHost(ctx context.Context, p link.Pattern, n int) ([]int64, error) {
	within, args := hostRange(p)
	query := `SELECT link_id FROM link_hosts h WHERE ` + within +
		descendingOrder(p) + `workspace_id DESC, link_id DESC LIMIT ?`
	ids, err := sqlscan.Select(ctx, s.db, sqlscan.One[int64], query, append(args, n)...)
	if err != nil {
		return nil, fmt.Errorf("find the links to a host: %w", err)
	}
	return ids, nil
}

// FilterByPattern takes links that lead to a pattern's hosts, and returns those that match the whole pattern.
func (s *Store) FilterByPattern(ctx context.Context, p link.Pattern, ids []int64) (matching []int64, _ error) {
	if matchesWholeHost(p) {
		return ids, nil
	}
	records, err := db.SelectIn(ctx, s.db, origin.RecordFields,
		`SELECT `+origin.RecordColumns+` FROM links l WHERE l.id IN %s`, ids)
	if err != nil {
		return nil, fmt.Errorf("read the links to a host: %w", err)
	}
	for _, r := range records {
		if (link.Bans{{Pattern: p}}).Match(r) {
			matching = append(matching, r.ID)
		}
	}
	return matching, nil
}

// RecentIDsByCreator returns the ids of up to n links of a creator, each workspace's newest first.
func (s *Store) RecentIDsByCreator(ctx context.Context, creator int64, n int) (ids []int64, _ error) {
	byCreator := s.db.UseIndex("links_by_creator")
	query := `SELECT id FROM workspaces w
		WHERE EXISTS (SELECT 1 FROM links l` + byCreator + ` WHERE l.workspace_id = w.id AND l.creator = ?)`
	workspaces, err := sqlscan.Select(ctx, s.db, sqlscan.One[int64], query, creator)
	if err != nil {
		return nil, fmt.Errorf("find the workspaces of a creator: %w", err)
	}
	query = `SELECT id FROM links` + byCreator + `
		WHERE workspace_id = ? AND creator = ? AND deleted_seq = 0 ORDER BY id DESC LIMIT ?`
	for _, workspace := range workspaces {
		if len(ids) >= n {
			break
		}
		some, err := sqlscan.Select(ctx, s.db, sqlscan.One[int64], query, workspace, creator, n-len(ids))
		if err != nil {
			return nil, fmt.Errorf("find the links of a creator: %w", err)
		}
		ids = append(ids, some...)
	}
	return ids, nil
}
