package links

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/visitor"
)

// A Visit describes a hypothetical request for a link.
type Visit struct {
	UserAgent string `query:"user_agent"`
	Address   string `query:"ip" doc:"The visitor's address, which decides a split. It is not located, because only edges have a location database."`
	Country   string `query:"country"`
	Region    string `query:"region"`
	Language  string `query:"language" doc:"The visitor's languages, as in an Accept-Language header."`
	Path      string `query:"path" doc:"What follows the code in the short URL, such as /install. The link must forward paths."`
	Query     string `query:"query" doc:"The query string of the short URL."`
	Time      string `query:"time" doc:"The time of the visit, in RFC 3339. The default is now."`
}

// An Explanation says where a visit would lead, and why.
type Explanation struct {
	State       link.State  `json:"state"`
	Gate        link.Gate   `json:"gate,omitempty" doc:"The page that comes first: warning, open_in_browser, password, members_only or confirm. The other fields describe the answer after that page."`
	Status      int         `json:"status"`
	URL         string      `json:"url,omitempty"`
	FallbackURL string      `json:"fallback_url,omitempty" doc:"Where the visitor goes if the app at url does not open."`
	Preview     bool        `json:"preview,omitempty" doc:"The visitor is a chat app's bot, and gets the link's preview in place of the redirect."`
	Reason      string      `json:"reason"`
	Rule        int         `json:"rule,omitempty" doc:"The rule that was met, counted from 1."`
	Variant     int         `json:"variant,omitempty" doc:"The destination of the split, counted from 1."`
	Unmet       []string    `json:"unmet" nullable:"false" doc:"For each rule that was skipped, the first condition that was not met."`
	Unlocated   bool        `json:"unlocated,omitempty" doc:"The visit's country or region was left out, because no edge could tell it."`
	Visitor     SeenVisitor `json:"visitor"`
}

// A SeenVisitor is how an edge would classify a visit.
type SeenVisitor struct {
	Device   string `json:"device"`
	OS       string `json:"os"`
	Browser  string `json:"browser"`
	App      string `json:"app"`
	Bot      string `json:"bot"`
	Language string `json:"language"`
}

// Explain decides a visit as an edge would. It counts no click, and uses up none of the link's limit.
func (s *Store) Explain(ctx context.Context, actor accounts.Actor, id int64, visit Visit) (Explanation, error) {
	l, err := s.Get(ctx, actor, id)
	if err != nil {
		return Explanation{}, err
	}
	return s.explain(ctx, l, visit)
}

// ExplainOp is [Store.Explain] for a link as an op would leave it. Nothing is written.
func (s *Store) ExplainOp(ctx context.Context, actor accounts.Actor, op Op, visit Visit) (Explanation, error) {
	l, err := s.linkBefore(ctx, actor, op)
	if err != nil {
		return Explanation{}, err
	}
	workspace := cmp.Or(l.Workspace, actor.Workspace)
	t := s.validate(ctx, actor.In(workspace), []Op{op})[0]
	if t.invalid != nil {
		return Explanation{}, t.invalid
	}
	l.Spec, err = t.applyTo(l.Spec)
	if err != nil {
		return Explanation{}, err
	}
	return s.explain(ctx, l, visit)
}

// linkBefore returns the link that an op edits, or an empty link on the domain where the op would create one.
func (s *Store) linkBefore(ctx context.Context, actor accounts.Actor, op Op) (Link, error) {
	if op.ID != 0 {
		return s.Get(ctx, actor, op.ID)
	}
	if err := actor.Need(accounts.ReadLinks); err != nil {
		return Link{}, err
	}
	domains, err := origin.ReadDomains(ctx, s.db)
	if err != nil {
		return Link{}, err
	}
	l := Link{ID: -1, Domain: domains.Default()} // A link with the id zero would count as missing.
	if op.Domain != "" {
		l.Domain, err = domains.ForWorkspace(actor.Workspace).ByName(op.Domain)
	}
	return l, err
}

func (s *Store) explain(ctx context.Context, l Link, visit Visit) (Explanation, error) {
	settings, err := origin.ReadSettings(ctx, s.db)
	if err != nil {
		return Explanation{}, err
	}
	v, now, err := visit.parse(visitor.NewBotDetector(settings.Bots))
	if err != nil {
		return Explanation{}, err
	}
	if l.banned {
		l.Hold = link.ModerationBlock
	}
	path, err := visit.forwardedPath(l)
	if err != nil {
		return Explanation{}, err
	}
	if path != "" {
		rules, err := origin.ReadPrefixRules(ctx, s.db)
		if err != nil {
			return Explanation{}, err
		}
		l.Hold = rules.Apply(l.Record(), path, v.Query).Moderation
	}
	unlocated := s.dropUnknownLocation(v, l.Domain)
	gate := l.Record().AnswerFor(v, now, "").Gate
	a := l.Record().AnswerFor(v, now, gate)
	if a.Gate != "" { // A second gate can follow the warning page.
		a = l.Record().AnswerFor(v, now, a.Gate)
	}
	e := Explanation{
		State:       a.State,
		Gate:        gate,
		Status:      a.Status,
		URL:         a.WithPath(path).Location,
		FallbackURL: link.Answer{Location: a.Fallback}.WithPath(path).Location,
		Preview:     a.Preview,
		Reason:      reason(l, a),
		Rule:        a.Rule,
		Variant:     a.Variant,
		Unmet:       []string{},
		Unlocated:   unlocated,
		Visitor: SeenVisitor{
			Device:   v.Device,
			OS:       v.OS,
			Browser:  v.Browser,
			App:      v.App,
			Bot:      v.Bot,
			Language: v.Language(),
		},
	}
	for i := range l.Rules {
		if a.State != link.Active || i+1 == a.Rule {
			break
		}
		e.Unmet = append(e.Unmet, l.Rules[i].FirstUnmetCondition(v, now))
	}
	return e, nil
}

// GeoSupport reports whether edges can tell the country and the region of a domain's visitors.
func (s *Store) GeoSupport(d link.Domain) (country, region bool) {
	region = s.registry.CanLocateVisitors()
	return region || link.CDNProfiles[d.CDN.Provider].CountryHeader != "", region
}

// dropUnknownLocation clears the parts of a visitor's location that no edge could know, and reports whether it cleared
// any.
func (s *Store) dropUnknownLocation(v *visitor.Visitor, d link.Domain) (dropped bool) {
	given := v.Country + v.Region
	knowsCountry, knowsRegion := s.GeoSupport(d)
	if !knowsCountry {
		v.Country = ""
	}
	if !knowsRegion {
		v.Region = ""
	}
	return v.Country+v.Region != given
}

func (visit Visit) parse(bots *visitor.BotDetector) (v *visitor.Visitor, now time.Time, err error) {
	v = &visitor.Visitor{
		UserAgent:      visit.UserAgent,
		UserAgentInfo:  visitor.ParseUserAgent(visit.UserAgent),
		Bot:            bots.ClassifyUserAgent(visit.UserAgent),
		Country:        visit.Country,
		Region:         visit.Region,
		AcceptLanguage: visit.Language,
		Query:          strings.TrimPrefix(visit.Query, "?"),
	}
	if visit.Address != "" {
		if v.Address, err = netip.ParseAddr(visit.Address); err != nil {
			return nil, now, problem.Invalid("ip", "ip_invalid", "%.60q is not an address", visit.Address)
		}
	}
	v.Address = v.Address.Unmap()
	if v.Bot == "" {
		v.Bot = bots.ClassifyRequest(v.Address, http.MethodGet, "")
	}
	if visit.Time == "" {
		return v, time.Now(), nil
	}
	now, err = link.ParseTime("time", visit.Time)
	return v, now, err
}

// forwardedPath returns the visit's path as an edge would forward it, or an error if the link would not answer for it.
func (visit Visit) forwardedPath(l Link) (string, error) {
	path := "/" + strings.TrimPrefix(visit.Path, "/")
	switch {
	case path == "/":
		return "", nil
	case !l.ForwardPath:
		return "", problem.Invalid("path", "path_not_forwarded",
			"the link does not forward paths; turn forward_path on, or leave the path out")
	case !link.IsSafePath(path):
		return "", problem.Invalid("path", "path_invalid",
			"the path is not forwarded, because it is too long or could lead out of the destination")
	}
	return path, nil
}

func reason(l Link, a link.Answer) string {
	state := "the link is " + strings.ReplaceAll(string(a.State), "_", " ")
	switch {
	case a.State != link.Active && a.Location != "":
		return state + ", and leads to its fallback"
	case a.State != link.Active:
		return state
	case a.Location == "":
		return "the query is too long to forward"
	case a.Preview:
		return "the visitor is a chat app's bot, and gets the link's preview"
	case a.Fallback != "":
		return fmt.Sprintf(
			"rule %d is the first that the visitor meets; it opens the app, or else its fallback",
			a.Rule,
		)
	case a.Rule > 0 && l.Rules[a.Rule-1].FallbackURL != "":
		return fmt.Sprintf("rule %d is the first that the visitor meets; a bot gets its fallback, not the app", a.Rule)
	case a.Rule > 0:
		return fmt.Sprintf("rule %d is the first that the visitor meets", a.Rule)
	case a.Variant > 0:
		return fmt.Sprintf("the split gives this address and user agent its destination %d", a.Variant)
	case len(l.Rules) > 0:
		return "the visitor meets no rule"
	}
	return "the link leads everyone to its url"
}
