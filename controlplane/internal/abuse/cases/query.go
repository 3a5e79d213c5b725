package cases

import (
	"cmp"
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
	State string `query:"state" default:"open" enum:"open,closed,all" doc:"Those that are open are the queue."`
	Kind  Kind   `query:"kind" enum:"takedown,new_host,keyword,report,traffic,scanner,feed"`
}

// Cases returns a page, the newest first, and the cursor of the next.
func (d *Store) Cases(
	ctx context.Context,
	actor accounts.Actor,
	q Query,
	cursor string,
	limit int,
) (page []Case, next string, _ error) {
	id, err := db.Before(cursor)
	if err = cmp.Or(actor.Need(accounts.Moderate), err); err != nil {
		return nil, "", err
	}
	where := `WHERE id < ?`
	args := []any{id}
	if q.State != "all" {
		where = where + ` AND is_open = ?`
		args = append(args, q.State != "closed")
	}
	if q.Kind != "" {
		where = where + ` AND kind = ?`
		args = append(args, q.Kind)
	}
	page, err = abuse.SelectJSON[Case](
		ctx,
		d.db,
		`SELECT body FROM cases `+where+` ORDER BY id DESC LIMIT ?`,
		append(args, limit+1)...)
	if len(page) > limit {
		page, next = page[:limit], strconv.FormatInt(page[limit-1].ID, 10)
	}
	return page, next, err
}

// Case returns one, with its receipt as it is now.
func (d *Store) Case(ctx context.Context, actor accounts.Actor, id int64) (Outcome, error) {
	c, err := d.ReadRecord(ctx, actor, id)
	if err != nil {
		return Outcome{}, err
	}
	return d.outcome(ctx, c)
}

func (d *Store) ReadRecord(ctx context.Context, actor accounts.Actor, id int64) (Record, error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return Record{}, err
	}
	return Read(ctx, d.db, id)
}

// Links returns a page of a case's links, deleted or not, the newest first.
func (d *Store) Links(
	ctx context.Context,
	actor accounts.Actor,
	id int64,
	cursor string,
	limit int,
) (page []links.Link, next string, _ error) {
	_, err := d.ReadRecord(ctx, actor, id)
	last, badCursor := db.Before(cursor)
	if err = cmp.Or(err, badCursor); err != nil {
		return nil, "", err
	}
	ids, err := sqlscan.Select(
		ctx,
		d.db,
		sqlscan.One[int64],
		`SELECT link_id FROM case_links WHERE case_id = ? AND link_id < ? ORDER BY link_id DESC LIMIT ?`,
		id,
		last,
		limit+1,
	)
	if err != nil {
		return nil, "", fmt.Errorf("read the links of a case: %w", err)
	}
	if len(ids) > limit {
		ids, next = ids[:limit], strconv.FormatInt(ids[limit-1], 10)
	}
	page, err = d.links.WithDeleted(ctx, actor, ids)
	return page, next, err
}

// maxCompared is how many of a case's links are looked for in other cases.
const maxCompared = 100_000

// Overlapping returns some other cases that hold any of a case's links.
func (d *Store) Overlapping(ctx context.Context, actor accounts.Actor, c Case) ([]Case, error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return nil, err
	}
	return abuse.SelectJSON[Case](ctx, d.db, `SELECT body FROM cases WHERE effect > 0 AND id <> ? AND id IN (
		SELECT other.case_id FROM (SELECT link_id FROM case_links WHERE case_id = ? LIMIT ?) own
		JOIN case_links other ON other.link_id = own.link_id
	) ORDER BY id DESC LIMIT 20`, c.ID, c.ID, maxCompared)
}

// Domains returns those whose root or not-found URL a block of the case stops.
func (d *Store) Domains(ctx context.Context, actor accounts.Actor, id int64) ([]string, error) {
	c, err := d.ReadRecord(ctx, actor, id)
	if err != nil || c.Ban == nil {
		return nil, err
	}
	return domains.StoppedBy(ctx, d.db, *c.Ban)
}
