package cases

import (
	"context"
	"fmt"
	"strconv"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/links/domains"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A Query selects cases.
type Query struct {
	State string `query:"state" default:"open" enum:"open,closed,all" doc:"The open cases are the moderators' queue."`
	Kind  Kind   `query:"kind" enum:"takedown,new_host,keyword,report,traffic,scanner,feed"`
}

// Cases returns a page of cases, the newest first, and the cursor of the next page.
func (s *Store) Cases(
	ctx context.Context,
	actor accounts.Actor,
	q Query,
	cursor string,
	limit int,
) (page []Case, next string, _ error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return nil, "", err
	}
	before, err := db.Before(cursor)
	if err != nil {
		return nil, "", err
	}
	query := `SELECT body FROM cases WHERE id < ?`
	args := []any{before}
	if q.State != "all" {
		query += ` AND is_open = ?`
		args = append(args, q.State != "closed")
	}
	if q.Kind != "" {
		query += ` AND kind = ?`
		args = append(args, q.Kind)
	}
	query += ` ORDER BY id DESC LIMIT ?`
	args = append(args, limit+1)
	page, err = abuse.SelectJSON[Case](ctx, s.db, query, args...)
	if err != nil {
		return nil, "", err
	}
	if len(page) > limit {
		page = page[:limit]
		next = strconv.FormatInt(page[limit-1].ID, 10)
	}
	return page, next, nil
}

// Case returns a case with its current receipt.
func (s *Store) Case(ctx context.Context, actor accounts.Actor, id int64) (Outcome, error) {
	c, err := s.ReadRecord(ctx, actor, id)
	if err != nil {
		return Outcome{}, err
	}
	return s.outcome(ctx, c)
}

// ReadRecord returns a stored case if the actor is a moderator.
func (s *Store) ReadRecord(ctx context.Context, actor accounts.Actor, id int64) (Record, error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return Record{}, err
	}
	return Read(ctx, s.db, id)
}

// Links returns a page of a case's links, the newest first, and the cursor of the next page. It includes deleted links.
func (s *Store) Links(
	ctx context.Context,
	actor accounts.Actor,
	id int64,
	cursor string,
	limit int,
) (page []links.Link, next string, _ error) {
	if _, err := s.ReadRecord(ctx, actor, id); err != nil {
		return nil, "", err
	}
	before, err := db.Before(cursor)
	if err != nil {
		return nil, "", err
	}
	const query = `SELECT link_id FROM case_links WHERE case_id = ? AND link_id < ? ORDER BY link_id DESC LIMIT ?`
	ids, err := s.selectLinkIDs(ctx, query, id, before, limit+1)
	if err != nil {
		return nil, "", err
	}
	if len(ids) > limit {
		ids = ids[:limit]
		next = strconv.FormatInt(ids[limit-1], 10)
	}
	page, err = s.links.GetWithDeleted(ctx, actor, ids)
	return page, next, err
}

func (s *Store) selectLinkIDs(ctx context.Context, query string, args ...any) ([]int64, error) {
	ids, err := sqlscan.Select(ctx, s.db, sqlscan.One[int64], query, args...)
	if err != nil {
		return nil, fmt.Errorf("read the links of a case: %w", err)
	}
	return ids, nil
}

// maxCompared is how many of a case's links [Store.Overlapping] looks for in other cases.
const maxCompared = 100_000

// Overlapping returns the newest other cases that have an effect on any of a case's links.
func (s *Store) Overlapping(ctx context.Context, actor accounts.Actor, c Case) ([]Case, error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return nil, err
	}
	return abuse.SelectJSON[Case](ctx, s.db, `SELECT body FROM cases WHERE effect > 0 AND id <> ? AND id IN (
		SELECT other.case_id FROM (SELECT link_id FROM case_links WHERE case_id = ? LIMIT ?) own
		JOIN case_links other ON other.link_id = own.link_id
	) ORDER BY id DESC LIMIT 20`, c.ID, c.ID, maxCompared)
}

// Domains returns the domains whose root or not-found redirect is stopped if the case blocks.
func (s *Store) Domains(ctx context.Context, actor accounts.Actor, id int64) ([]string, error) {
	c, err := s.ReadRecord(ctx, actor, id)
	if err != nil || c.Ban == nil {
		return nil, err
	}
	return domains.FindBanned(ctx, s.db, *c.Ban)
}

// OfLink returns the newest cases that include a link. It checks no permission.
func (s *Store) OfLink(ctx context.Context, linkID int64) ([]Case, error) {
	return abuse.SelectJSON[Case](ctx, s.db, `SELECT c.body FROM case_links m JOIN cases c ON c.id = m.case_id
		WHERE m.link_id = ? ORDER BY c.id DESC LIMIT 20`, linkID)
}
