package links

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

const maxSearchWords = 10

// A query selects from "links l" and from the index tables that it joins.
type query struct {
	// driver is the table or index that the join starts from. Each one yields the newest link first, so that a page
	// is found without reading the rest.
	driver string
	// key is the SQL expression that the links are sorted by before their ids. It is empty for the driver's own order.
	key string
	// recency, if set, is the order in which a list shows the newest first.
	recency ordering
	// deleted is true if the query selects only deleted links.
	deleted bool
	// residual, if set, tests what the SQL cannot, on each link that the SQL has found.
	residual func(Link) bool

	workspace  int64
	joined     []index
	conditions []string
	args       []any
}

// An ordering is a sort key, with the driver that yields links in the key's order.
type ordering struct{ driver, key string }

// where adds a condition. The first condition that names a driver decides where the join starts.
func (q *query) where(driver, condition string, args ...any) {
	if q.driver == "" {
		q.driver = driver
	}
	q.conditions = append(q.conditions, condition)
	q.args = append(q.args, args...)
}

// join adds a condition on an index table.
func (q *query) join(x index, condition string, args ...any) {
	if !slices.ContainsFunc(q.joined, func(other index) bool { return other.table == x.table }) {
		q.joined = append(q.joined, x)
	}
	args = append([]any{q.workspace}, args...)
	q.where(x.table, x.table+".workspace_id = ? AND "+condition, args...)
}

// query translates a filter into SQL. It adds the most selective conditions first, so that one of them drives the join.
func (s *Store) query(ctx context.Context, actor accounts.Actor, f Filter) (*query, error) {
	q := &query{workspace: actor.Workspace, deleted: f.SelectsDeleted()}
	if err := q.whereIDs(f.IDs); err != nil {
		return nil, err
	}
	if err := s.whereAddress(ctx, q, actor, f); err != nil {
		return nil, err
	}
	if err := s.whereExternalID(ctx, q, f.ExternalID); err != nil {
		return nil, err
	}
	if err := s.whereURL(ctx, q, f); err != nil {
		return nil, err
	}
	state := link.State(strings.ToLower(f.State))
	if q.deleted {
		q.whereDeleted(f)
	} else if state != "" {
		if !slices.Contains(filterStates, state) {
			return nil, problem.Invalid("state", "state_unknown",
				"the state must be active, scheduled, expired, used_up, disabled, in_review, blocked or deleted")
		}
		if _, err := s.updateStates(ctx); err != nil {
			return nil, err
		}
		if state != link.Active {
			q.whereState(state, time.Now())
		}
	}
	if f.Broken {
		q.join(index{table: "broken_links"}, "TRUE")
	}
	if err := q.whereTags(f.Tags); err != nil {
		return nil, err
	}
	if err := q.whereHost(f); err != nil {
		return nil, err
	}
	if f.Creator != "" {
		creator, err := accounts.FindCreator(ctx, s.db, f.Creator)
		if err != nil {
			return nil, err
		}
		q.where("links_by_creator", "l.creator = ?", creator)
	}
	if err := q.whereWords(f.Text); err != nil {
		return nil, err
	}
	if err := s.whereCreated(ctx, q, actor, f); err != nil {
		return nil, err
	}
	if state == link.Active {
		q.whereState(state, time.Now())
	}
	if !q.deleted {
		q.where(byAge, "l.deleted_seq = 0")
	}
	return q, s.whereUpdated(ctx, q, f.UpdatedFrom)
}

// whereDeleted selects the deleted links that are not erased. They have no rows in link_hosts and link_texts, so a
// search among them reads the links themselves.
func (q *query) whereDeleted(f Filter) {
	q.where("links_by_state", "l.state = ? AND l.deleted_seq > 0 AND l.url <> ''", string(link.Deleted))
	q.recency = ordering{driver: byAge, key: "l.deleted_seq"}
	if f.Host != "" || f.Text != "" {
		q.residual = f.matchesHostAndText
	}
}

func (q *query) whereHost(f Filter) error {
	if f.Host == "" {
		return nil
	}
	host, err := f.hostKey()
	if err != nil || q.deleted {
		return err
	}
	q.join(byHost, "link_hosts.host = ?", host)
	return nil
}

// These drivers are indexes of the links table.
const (
	byAge = "links_by_age"
	byID  = "id"
)

var filterStates = []link.State{
	link.Active, link.Scheduled, link.Expired, link.UsedUp, link.Disabled, link.InReview, link.Blocked,
}

func (q *query) whereWords(text string) error {
	words := strings.Fields(foldURL(text))
	if len(words) == 0 {
		return nil
	}
	if len(words) > maxSearchWords {
		return problem.Invalid("q", "search_too_long", "a search has at most %d words", maxSearchWords)
	}
	if q.deleted {
		return nil
	}
	var conditions []string
	var args []any
	for _, word := range words {
		conditions = append(conditions, hasWordInSQL)
		args = append(args, word, withoutSlash(word))
	}
	q.join(byWords, strings.Join(conditions, " AND "), args...)
	return nil
}

func (q *query) whereIDs(text string) error {
	if text == "" {
		return nil
	}
	var ids []int64
	for given := range strings.SplitSeq(text, ",") {
		id, err := strconv.ParseInt(strings.TrimSpace(given), 10, 64)
		ids = append(ids, id)
		if err != nil || len(ids) > db.MaxIn {
			return problem.Invalid("ids", "ids_invalid",
				"ids is up to %d ids of links, with commas between them", db.MaxIn)
		}
	}
	q.whereIn(ids)
	return nil
}

func (q *query) whereIn(ids []int64) {
	if len(ids) == 0 {
		ids = []int64{0} // SQL has no empty list, and no link has this id.
	}
	list, args := db.In(ids)
	q.where(byID, "l.id IN "+list, args...)
}

func (s *Store) whereCreated(ctx context.Context, q *query, actor accounts.Actor, f Filter) (err error) {
	var zone *time.Location
	if f.From+f.To != "" {
		if zone, err = accounts.Zone(ctx, s.db, actor.Workspace); err != nil {
			return err
		}
	}
	if f.From != "" {
		from, _, err := rollup.ParseTime("created_from", f.From, zone)
		if err != nil {
			return err
		}
		q.where(byAge, "l.created_at >= ?", from.UnixMilli())
	}
	if f.To != "" {
		_, to, err := rollup.ParseTime("created_to", f.To, zone)
		if err != nil {
			return err
		}
		q.where(byAge, "l.created_at < ?", to.UnixMilli())
	}
	return nil
}
