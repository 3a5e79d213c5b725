package links

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// IDsByShortURL returns the id of the link that a visitor of a short URL reaches, followed by the ids of the links that
// the URL once led to. It searches all workspaces, so its caller must authorise the actor.
func (s *Store) IDsByShortURL(ctx context.Context, shortURL string) ([]int64, error) {
	domains, err := origin.ReadDomains(ctx, s.db)
	if err != nil {
		return nil, err
	}
	shortURL = link.Refang(shortURL)
	domain, path, unknown := splitShortURL(domains, shortURL)
	if unknown == nil {
		return s.idsByPath(ctx, domain, path)
	}
	// A short domain with "www." before it may be a website, so it counts only where it names a link.
	domain, path, err = splitShortURL(domains, strings.Replace(shortURL, "www.", "", 1))
	if err != nil {
		return nil, unknown
	}
	ids, err := s.idsByPath(ctx, domain, path)
	if err == nil && len(ids) == 0 {
		return nil, unknown
	}
	return ids, err
}

// splitShortURL returns the domain and the decoded path of a pasted short URL, whose path may have a bare "%".
func splitShortURL(domains link.Domains, shortURL string) (_ link.Domain, path string, _ error) {
	if d, err := link.ParseDestination(shortURL, nil); err == nil {
		shortURL, _, _ = strings.Cut(d.URL, "#")
		shortURL, _, _ = strings.Cut(shortURL, "?")
		shortURL = link.EscapePath(shortURL)
	}
	key, err := domains.ParseShortURL(shortURL)
	if err != nil {
		return link.Domain{}, "", err
	}
	u, err := url.Parse(shortURL)
	if err != nil {
		return link.Domain{}, "", fmt.Errorf("parse a short URL: %w", err)
	}
	domain, _ := domains.ByID(key.Domain)
	return domain, u.Path, nil
}

// idsByPath tries a path's candidates as an edge does, until a link answers.
func (s *Store) idsByPath(ctx context.Context, domain link.Domain, path string) (ids []int64, _ error) {
	for candidate := range link.Candidates(path) {
		former, err := s.formerLinks(ctx, domain, candidate)
		if err != nil {
			return nil, err
		}
		for _, rec := range former {
			if candidate.Accepts(rec) && !slices.Contains(ids, rec.ID) {
				ids = append(ids, rec.ID)
			}
		}
		rec, err := s.currentLink(ctx, domain, candidate)
		if err != nil {
			return nil, err
		}
		if candidate.Accepts(rec) {
			ids = slices.DeleteFunc(ids, func(id int64) bool { return id == rec.ID })
			return slices.Insert(ids, 0, rec.ID), nil
		}
	}
	return ids, nil
}

// currentLink returns the link that has one of a candidate's spellings or, failing that, has it in another case.
func (s *Store) currentLink(ctx context.Context, domain link.Domain, candidate link.Candidate) (link.Record, error) {
	var keys, foldedKeys []link.Key
	for _, code := range candidate.Spellings {
		key := link.Key{Domain: domain.ID, Code: code}
		keys = append(keys, key)
		foldedKeys = append(foldedKeys, key.Folded())
	}
	if domain.IgnoresCase() {
		folded, err := origin.ReadFoldedCodes(ctx, s.db, foldedKeys)
		if err != nil {
			return link.Record{}, err
		}
		for _, key := range foldedKeys {
			if code, found := folded.Codes[key.Code]; found {
				keys = append(keys, link.Key{Domain: domain.ID, Code: code})
			}
		}
	}
	links, err := origin.ReadLinks(ctx, s.db, keys)
	if err != nil {
		return link.Record{}, err
	}
	for _, key := range keys {
		if rec := links.Record(key); rec.Exists() {
			return rec, nil
		}
	}
	return link.Record{}, nil
}

// formerLinks returns the links that once had a candidate's code, as their own or as an alias, the newest first.
func (s *Store) formerLinks(ctx context.Context, domain link.Domain, candidate link.Candidate) ([]link.Record, error) {
	addressesBy := func(column string) string {
		return `SELECT COALESCE(NULLIF(alias_of, 0), id) AS link_id FROM links` + s.db.UseIndex("links_by_"+column) +
			` WHERE domain_id = ? AND ` + column + ` = ? AND deleted_seq <> 0`
	}
	var selects []string
	var args []any
	for _, code := range candidate.Spellings {
		selects = append(selects, addressesBy("code"))
		args = append(args, domain.ID, code)
		if domain.IgnoresCase() {
			selects = append(selects, addressesBy("code"), addressesBy("folded_code"))
			args = append(args, domain.ID, link.FoldCode(code), domain.ID, link.FoldCode(code))
		}
	}
	query := `SELECT ` + origin.RecordColumns + ` FROM (` + strings.Join(selects, " UNION ") + `) a` +
		s.db.OrderedJoin() + `links l ON l.id = a.link_id ORDER BY l.id DESC`
	records, err := sqlscan.Select(ctx, s.db, origin.RecordFields, query, args...)
	if err != nil {
		return nil, fmt.Errorf("look up a short URL: %w", err)
	}
	return records, nil
}
