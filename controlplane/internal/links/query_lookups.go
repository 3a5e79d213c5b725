package links

import (
	"context"
	"fmt"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// This file translates the fields of a filter that look links up by a key: an address, an external id, a URL, or the
// time of a write.

var byLookup = index{table: "link_lookups"}

func (s *Store) whereAddress(ctx context.Context, q *query, actor accounts.Actor, f Filter) error {
	domains, err := origin.ReadDomains(ctx, s.db)
	if err != nil {
		return err
	}
	if f.ShortURL == "" || !actor.Can(accounts.Moderate) {
		domains = domains.ForWorkspace(actor.Workspace)
		q.where("", "l.workspace_id = ?", actor.Workspace)
	}
	if f.ShortURL != "" {
		key, err := domains.ParseShortURL(f.ShortURL)
		if err != nil {
			return err
		}
		if err := s.whereCode(ctx, q, link.Domains{{ID: key.Domain}}, key.Code); err != nil {
			return err
		}
	}
	if f.Domain != "" {
		d, err := domains.ByName(f.Domain)
		if err != nil {
			return err
		}
		domains = link.Domains{d}
	}
	if f.Code != "" {
		return s.whereCode(ctx, q, domains, f.Code)
	}
	if f.Domain != "" {
		q.where("", "l.domain_id = ?", domains[0].ID)
	}
	return nil
}

// whereCode selects the links that have a code on any of the domains, as their own address or as an alias.
func (s *Store) whereCode(ctx context.Context, q *query, domains link.Domains, code string) error {
	var ids []int64
	for _, d := range domains {
		ids = append(ids, d.ID)
	}
	list, args := db.In(ids)
	selectIDs := `SELECT COALESCE(NULLIF(alias_of, 0), id) FROM links` + s.db.UseIndex("links_by_code") +
		` WHERE domain_id IN ` + list + ` AND code = ?`
	return s.whereKey(ctx, q, selectIDs, append(args, code)...)
}

func (s *Store) whereExternalID(ctx context.Context, q *query, id string) error {
	if id == "" {
		return nil
	}
	const selectIDs = `SELECT link_id FROM link_external_data WHERE workspace_id = ? AND external_id = ?`
	return s.whereKey(ctx, q, selectIDs, q.workspace, id)
}

// whereKey selects the links whose ids a statement finds by a unique key that ends in deleted_seq. Any number of
// deleted links may have had the key, so only those that were deleted last are selected.
func (s *Store) whereKey(ctx context.Context, q *query, selectIDs string, args ...any) error {
	if q.deleted {
		selectIDs += fmt.Sprint(` AND deleted_seq > 0 ORDER BY deleted_seq DESC LIMIT `, db.MaxIn)
	} else {
		selectIDs += ` AND deleted_seq = 0`
	}
	ids, err := sqlscan.Select(ctx, s.db, sqlscan.One[int64], selectIDs, args...)
	if err != nil {
		return fmt.Errorf("look up links: %w", err)
	}
	q.whereIn(ids)
	return nil
}

func (s *Store) whereURL(ctx context.Context, q *query, f Filter) error {
	if f.URL == "" {
		return nil
	}
	url, err := f.storedURL()
	if err != nil {
		return err
	}
	indexed, err := s.hasAllLookups(ctx)
	if err != nil {
		return err
	}
	if q.deleted || !indexed {
		// The second comparison is needed because MySQL's collation ignores case.
		q.where("", "l.url = ? AND HEX(l.url) = HEX(?)", url, url)
		return nil
	}
	q.join(byLookup, "link_lookups.url_digest = ?", db.Digest(url))
	return nil
}

// whereUpdated must add the last condition that names a driver, so that link_lookups drives only a look-up by URL.
func (s *Store) whereUpdated(ctx context.Context, q *query, text string) error {
	if text == "" {
		return nil
	}
	zone, err := accounts.Zone(ctx, s.db, q.workspace)
	if err != nil {
		return err
	}
	from, _, err := rollup.ParseTime("updated_from", text, zone)
	if err != nil {
		return err
	}
	indexed, err := s.hasAllLookups(ctx)
	if err != nil {
		return err
	}
	if !indexed {
		const writtenAt = "COALESCE((SELECT written_at FROM link_lookups w WHERE w.link_id = l.id), l.updated_at)"
		q.where("", writtenAt+" >= ?", from.UnixMilli())
		q.recency = ordering{driver: byAge, key: writtenAt}
		return nil
	}
	q.join(byLookup, "link_lookups.written_at >= ?", from.UnixMilli())
	q.recency = ordering{driver: byLookup.table, key: writtenAtColumn}
	return nil
}

const writtenAtColumn = "link_lookups.written_at"

// storedURL returns the filter's URL as a write would store it. It accepts any scheme, because links keep a scheme
// that is no longer allowed.
func (f Filter) storedURL() (string, error) {
	d, err := link.ParseDestination(f.URL, nil)
	if err != nil {
		scheme, _, _ := strings.Cut(strings.TrimSpace(f.URL), ":")
		d, err = link.ParseDestination(f.URL, []string{strings.ToLower(scheme)})
	}
	return d.URL, err
}
