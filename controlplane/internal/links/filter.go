package links

import (
	"context"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/rollup"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
)

const maxSearchWords = 10

// A Filter selects among an actor's links. Empty fields select all.
type Filter struct {
	IDs      string `query:"ids" json:"ids,omitempty" doc:"Up to 500 ids, with commas between them."`
	ShortURL string `query:"short_url" json:"short_url,omitempty" doc:"Finds one link. Moderators and admins find it in any workspace."`
	Domain   string `query:"domain" json:"domain,omitempty"`
	Code     string `query:"code" json:"code,omitempty"`
	Host     string `query:"host" json:"host,omitempty" doc:"That of any of a link's destinations, with or without www."`
	Text     string `query:"q" json:"q,omitempty" doc:"Words that are all in its code, destinations, title, notes, tags or UTM campaign, in any case."`
	Tags     Tags   `query:"tag,explode" json:"tag,omitempty" doc:"May be repeated, or in JSON be a list. A link must have all."`
	State    string `query:"state" json:"state,omitempty" doc:"active, scheduled, expired, used_up, disabled, in_review or blocked."`
	Broken   bool   `query:"broken" json:"broken,omitempty" doc:"Only those with a destination that failed its last check."`
	Creator  string `query:"creator" json:"creator,omitempty" doc:"A user's email address or id, or the id of a key that acts for no user."`
	From     string `query:"created_from" json:"created_from,omitempty" doc:"A date in the workspace's time zone, or an RFC 3339 time."`
	To       string `query:"created_to" json:"created_to,omitempty" doc:"A date, which is included, or an RFC 3339 time."`
}

// Empty reports whether the filter selects all links.
func (f Filter) Empty() bool {
	f.Text = foldURL(f.Text)
	if len(f.Tags) == 0 {
		f.Tags = nil
	}
	return reflect.ValueOf(f).IsZero()
}

func (f Filter) hostKey() (string, error) {
	d, err := link.ParseDestination(f.Host, nil)
	if err != nil {
		return "", problem.Invalid("host", "host_invalid", "%.100q is not a host; write it like example.com", f.Host)
	}
	return hostKey(link.HostOf(d.URL)), nil
}

// stillSelects reports whether a link that the filter once selected passes it now. It goes by the link itself and
// by no index, and checks only what can change.
func (f Filter) stillSelects(l Link, now time.Time) bool {
	if f.State != "" && !strings.EqualFold(f.State, string(l.Record().State(now))) {
		return false
	}
	if f.Broken && l.Broken == "" {
		return false
	}
	if len(without(f.Tags.distinct(), l.Tags)) > 0 {
		return false
	}
	if f.Host != "" {
		host, err := f.hostKey()
		if err != nil || !slices.Contains(l.hosts(), host) {
			return false
		}
	}
	if f.Text == "" {
		return true
	}
	text := strings.Join(l.words(), " ")
	isMissing := func(word string) bool { return !hasWord(text, word) }
	return !slices.ContainsFunc(strings.Fields(foldURL(f.Text)), isMissing)
}

// A query selects from "links l", and from the finders that it joins by name.
type query struct {
	// lead is the table or index to start from. Each gives the newest link first,
	// so that a page is found without reading the rest.
	lead       string
	workspace  int64
	joined     []finder
	conditions []string
	args       []any
}

// narrow adds a condition. The first that names a lead is the one to start from.
func (q *query) narrow(lead, condition string, args ...any) {
	if q.lead == "" {
		q.lead = lead
	}
	q.conditions, q.args = append(q.conditions, condition), append(q.args, args...)
}

func (q *query) join(f finder, condition string, args ...any) {
	q.joined = append(q.joined, f)
	q.narrow(f.table, f.table+".workspace_id = ? AND "+condition, append([]any{q.workspace}, args...)...)
}

// query goes through the filter's fields from the one that most likely selects few.
func (s *Store) query(ctx context.Context, actor accounts.Actor, f Filter) (*query, error) {
	q := &query{workspace: actor.Workspace}
	if err := q.narrowByIDs(f.IDs); err != nil {
		return nil, err
	}
	if err := s.narrowByPlace(ctx, q, actor, f); err != nil {
		return nil, err
	}
	state := link.State(strings.ToLower(f.State))
	if state != "" {
		if !slices.Contains(
			[]link.State{
				link.Active,
				link.Scheduled,
				link.Expired,
				link.UsedUp,
				link.Disabled,
				link.InReview,
				link.Blocked,
			},
			state,
		) {
			return nil, problem.Invalid(
				"state",
				"state_unknown",
				"the state must be active, scheduled, expired, used_up, disabled, in_review or blocked",
			)
		}
		if _, err := s.refile(ctx); err != nil {
			return nil, err
		}
		if state != link.Active {
			q.narrowByState(state, time.Now())
		}
	}
	if f.Broken {
		q.join(finder{table: "broken_links"}, "TRUE")
	}
	if err := q.narrowByTags(f.Tags); err != nil {
		return nil, err
	}
	if f.Host != "" {
		host, err := f.hostKey()
		if err != nil {
			return nil, err
		}
		q.join(byHost, "link_hosts.host = ?", host)
	}
	if f.Creator != "" {
		creator, err := accounts.FindCreator(ctx, s.db, f.Creator)
		if err != nil {
			return nil, err
		}
		q.narrow("links_by_creator", "l.creator = ?", creator)
	}
	if words := strings.Fields(foldURL(f.Text)); len(words) > maxSearchWords {
		return nil, problem.Invalid("q", "search_too_long", "a search has at most %d words", maxSearchWords)
	} else if len(words) > 0 {
		var args []any
		for _, word := range words {
			args = append(args, word, withoutSlash(word))
		}
		q.join(byWords, strings.Repeat(hasWordInSQL+" AND ", len(words)-1)+hasWordInSQL, args...)
	}
	if err := s.narrowByTime(ctx, q, actor, f); err != nil {
		return nil, err
	}
	if state == link.Active {
		q.narrowByState(state, time.Now())
	}
	q.narrow(byAge, "l.deleted_seq = 0")
	return q, nil
}

const byAge, byID = "links_by_age", "id"

func (q *query) narrowByIDs(text string) error {
	if text == "" {
		return nil
	}
	var ids []int64
	for given := range strings.SplitSeq(text, ",") {
		id, err := strconv.ParseInt(strings.TrimSpace(given), 10, 64)
		if ids = append(ids, id); err != nil || len(ids) > db.MaxIn {
			return problem.Invalid(
				"ids",
				"ids_invalid",
				"ids is up to %d ids of links, with commas between them",
				db.MaxIn,
			)
		}
	}
	list, args := db.In(ids)
	q.narrow(byID, "l.id IN "+list, args...)
	return nil
}

func (s *Store) narrowByPlace(ctx context.Context, q *query, actor accounts.Actor, f Filter) error {
	domains, err := origin.ReadDomains(ctx, s.db)
	if err != nil {
		return err
	}
	if f.ShortURL == "" || !actor.Can(accounts.Moderate) {
		domains = domains.ForWorkspace(actor.Workspace)
		q.narrow("", "l.workspace_id = ?", actor.Workspace)
	}
	if f.ShortURL != "" {
		key, err := domains.ParseShortURL(f.ShortURL)
		if err != nil {
			return err
		}
		q.narrow("links_by_code", "l.domain_id = ? AND l.code = ?", key.Domain, key.Code)
	}
	if f.Domain != "" {
		d, err := domains.ByName(f.Domain)
		if err != nil {
			return err
		}
		domains = link.Domains{d}
		q.narrow("", "l.domain_id = ?", d.ID)
	}
	if f.Code != "" {
		// Naming the domains lets the unique key find the code.
		var ids []int64
		for _, d := range domains {
			ids = append(ids, d.ID)
		}
		list, args := db.In(ids)
		q.narrow("links_by_code", "l.domain_id IN "+list+" AND l.code = ?", append(args, f.Code)...)
	}
	return nil
}

func (s *Store) narrowByTime(ctx context.Context, q *query, actor accounts.Actor, f Filter) (err error) {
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
		q.narrow(byAge, "l.created_at >= ?", from.UnixMilli())
	}
	if f.To != "" {
		_, to, err := rollup.ParseTime("created_to", f.To, zone)
		if err != nil {
			return err
		}
		q.narrow(byAge, "l.created_at < ?", to.UnixMilli())
	}
	return nil
}
