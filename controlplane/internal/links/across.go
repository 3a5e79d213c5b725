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

// The queries in this file go across all workspaces. Their callers answer for who may ask.

// A Ref is a link and its workspace.
type Ref struct{ ID, Workspace int64 }

// hostRange selects from a table "h" at least the hosts that a pattern is about.
func hostRange(p link.Pattern) (condition string, args []any) {
	key := hostKey(p.Host())
	if p.HasSubdomains() {
		return "h.host >= ? AND h.host < ?", []any{key, strings.TrimSuffix(key, ".") + "/"}
	}
	return "h.host = ?", []any{key}
}

// backThrough begins the order that walks a [hostRange] from its end. MariaDB would sort
// all of a single host's rows if that were named in it.
func backThrough(p link.Pattern) string {
	if p.HasSubdomains() {
		return " ORDER BY host DESC, "
	}
	return " ORDER BY "
}

// settledByHost reports whether all links in a pattern's [hostRange] match it.
func settledByHost(p link.Pattern) bool { return !p.IsPrefix() && !strings.HasPrefix(p.Host(), "www.") }

// Banned returns the links that a ban would stop, by id.
func (s *Store) Banned(ctx context.Context, ban link.Ban) (refs []Ref, err error) {
	const owned = `SELECT l.id, l.workspace_id FROM workspaces w%slinks l%s ON l.workspace_id = w.id WHERE l.deleted_seq = 0 AND `
	query := fmt.Sprintf(owned, s.db.Then(), s.db.Using("links_by_creator"))
	var args []any
	switch p := ban.Pattern; {
	case !settledByHost(p):
		err := s.Near(ctx, p, func(r link.Record) {
			if (link.Bans{ban}).Match(r) {
				refs = append(refs, Ref{r.ID, r.Workspace})
			}
		})
		return byIDOnce(refs), err
	case p != "":
		query, args = hostRange(p)
		query = `SELECT link_id, workspace_id FROM link_hosts h WHERE ` + query
	case ban.Workspace != 0:
		query = query + `w.id = ?`
		args = []any{ban.Workspace}
	case ban.Creator != 0:
		query = query + `l.creator = ?`
		args = []any{ban.Creator}
	default:
		query = query + `l.creator = (SELECT user_id FROM api_keys WHERE id = ?) AND l.key_id = ?`
		args = []any{ban.APIKey, ban.APIKey}
	}
	if refs, err = sqlscan.Select(
		ctx,
		s.db,
		func(r *Ref) []any { return []any{&r.ID, &r.Workspace} },
		query,
		args...); err != nil {
		return nil, fmt.Errorf("find the links of a takedown: %w", err)
	}
	return byIDOnce(refs), nil
}

func byIDOnce(refs []Ref) []Ref {
	slices.SortFunc(refs, func(a, b Ref) int { return cmp.Compare(a.ID, b.ID) })
	return slices.Compact(refs)
}

// Near visits the links that lead to a pattern's hosts, whatever their paths.
func (s *Store) Near(ctx context.Context, p link.Pattern, visit func(link.Record)) error {
	within, args := hostRange(p)
	err := sqlscan.Each(
		ctx,
		s.db,
		origin.RecordFields,
		func(r link.Record) error { visit(r); return nil },
		`SELECT `+origin.RecordColumns+` FROM link_hosts h`+s.db.Then()+`links l ON l.id = h.link_id WHERE `+within,
		args...)
	if err != nil {
		return fmt.Errorf("read the links to a host: %w", err)
	}
	return nil
}

// Hosts returns a page of the hosts that links lead to, without any "www.", and the
// cursor of the next. An empty cursor is the first page going in, and the end coming out.
func (s *Store) Hosts(ctx context.Context, cursor string, limit int) (hosts []string, next string, _ error) {
	keys, err := sqlscan.Select(
		ctx,
		s.db,
		sqlscan.One[string],
		`SELECT host FROM link_hosts WHERE host > ? GROUP BY host ORDER BY host LIMIT ?`,
		cursor,
		limit,
	)
	if err != nil {
		return nil, "", fmt.Errorf("list the hosts of links: %w", err)
	}
	for _, key := range keys {
		hosts = append(hosts, backToFront(strings.TrimSuffix(key, ".")))
	}
	if len(keys) == limit {
		next = keys[limit-1]
	}
	return hosts, next, nil
}

// Sample returns up to n links that lead to a host, picked at random, after as many
// of those that are flagged as broken.
func (s *Store) Sample(ctx context.Context, host string, n int) ([]int64, error) {
	all, err := s.Banned(ctx, link.Ban{Pattern: link.Pattern(host)})
	if err != nil {
		return nil, err
	}
	broken, err := sqlscan.Select(
		ctx,
		s.db,
		sqlscan.One[int64],
		`SELECT b.link_id FROM link_hosts h JOIN broken_links b ON b.link_id = h.link_id WHERE h.host = ?`,
		hostKey(host),
	)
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

// IsEstablished reports whether a link that nobody has held or stopped leads to a host.
func IsEstablished(ctx context.Context, q sqlscan.Querier, host string) (known bool, _ error) {
	err := q.QueryRowContext(ctx, `SELECT COUNT(*) > 0 FROM (SELECT link_id FROM link_hosts WHERE host = ? LIMIT 200) h
		JOIN links l ON l.id = h.link_id WHERE l.hold = 0 AND NOT l.locked`, hostKey(host)).Scan(&known)
	if err != nil {
		return false, fmt.Errorf("look for links to a host: %w", err)
	}
	return known, nil
}

// After returns the ids of the next links after one, the oldest first.
func (s *Store) After(ctx context.Context, id int64, limit int) ([]int64, error) {
	ids, err := sqlscan.Select(
		ctx,
		s.db,
		sqlscan.One[int64],
		`SELECT id FROM links`+s.db.ByKey()+` WHERE id > ? AND deleted_seq = 0 ORDER BY id LIMIT ?`,
		id,
		limit,
	)
	if err != nil {
		return nil, fmt.Errorf("go through the links: %w", err)
	}
	return ids, nil
}

// EverAt returns the links that have or had a short URL, the newest first.
func (s *Store) EverAt(ctx context.Context, shortURL string) ([]int64, error) {
	domains, err := origin.ReadDomains(ctx, s.db)
	if err != nil {
		return nil, err
	}
	shortURL = link.Refang(shortURL)
	key, unknown := domains.ParseShortURL(shortURL)
	if unknown == nil {
		return s.everWith(ctx, key)
	}
	// A short domain with "www." before it may be a website, so it counts only where it names a link.
	key, err = domains.ParseShortURL(strings.Replace(shortURL, "www.", "", 1))
	if err != nil {
		return nil, unknown
	}
	ids, err := s.everWith(ctx, key)
	if err == nil && len(ids) == 0 {
		return nil, unknown
	}
	return ids, err
}

func (s *Store) everWith(ctx context.Context, key link.Key) ([]int64, error) {
	ids, err := sqlscan.Select(ctx, s.db, sqlscan.One[int64], `SELECT id FROM links`+s.db.Using("links_by_code")+`
		WHERE domain_id = ? AND code = ? ORDER BY id DESC`, key.Domain, key.Code)
	if err != nil {
		return nil, fmt.Errorf("look up a short URL: %w", err)
	}
	return ids, nil
}

// SomeTo returns up to n links that lead to a pattern's hosts, each workspace's newest first.
func (s *Store) SomeTo(ctx context.Context, p link.Pattern, n int) ([]int64, error) {
	within, args := hostRange(p)
	ids, err := sqlscan.Select(
		ctx,
		s.db,
		sqlscan.One[int64],
		`SELECT link_id FROM link_hosts h WHERE `+within+backThrough(
			p,
		)+`workspace_id DESC, link_id DESC LIMIT ?`,
		append(args, n)...)
	if err != nil {
		return nil, fmt.Errorf("find the links to a host: %w", err)
	}
	return ids, nil
}

// Matching returns those of some links to a pattern's hosts that match all of it.
func (s *Store) Matching(ctx context.Context, p link.Pattern, ids []int64) (matching []int64, _ error) {
	if settledByHost(p) {
		return ids, nil
	}
	records, err := db.SelectIn(
		ctx,
		s.db,
		origin.RecordFields,
		`SELECT `+origin.RecordColumns+` FROM links l WHERE l.id IN %s`,
		ids,
	)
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

// SomeBy returns up to n links of a creator, each workspace's newest first.
func (s *Store) SomeBy(ctx context.Context, creator int64, n int) (ids []int64, _ error) {
	workspaces, err := sqlscan.Select(
		ctx,
		s.db,
		sqlscan.One[int64],
		`SELECT id FROM workspaces w WHERE EXISTS (SELECT 1 FROM links l`+s.db.Using(
			"links_by_creator",
		)+` WHERE l.workspace_id = w.id AND l.creator = ?)`,
		creator,
	)
	for i := 0; i < len(workspaces) && len(ids) < n && err == nil; i++ {
		var some []int64
		some, err = sqlscan.Select(ctx, s.db, sqlscan.One[int64], `SELECT id FROM links`+s.db.Using("links_by_creator")+
			` WHERE workspace_id = ? AND creator = ? AND deleted_seq = 0 ORDER BY id DESC LIMIT ?`, workspaces[i], creator, n-len(ids))
		ids = append(ids, some...)
	}
	if err != nil {
		return nil, fmt.Errorf("find the links of a creator: %w", err)
	}
	return ids, nil
}
