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

// A Visit is one that is only imagined.
type Visit struct {
	UserAgent string `query:"user_agent"`
	Address   string `query:"ip" doc:"Decides a split. It is not located here: only edges have the places."`
	Country   string `query:"country"`
	Region    string `query:"region"`
	Language  string `query:"language" doc:"As in an Accept-Language header."`
	Query     string `query:"query" doc:"That of the short link."`
	Time      string `query:"time" doc:"An RFC 3339 time. Without it, now."`
}

// An Explanation says where a visit would lead, and why.
type Explanation struct {
	State     link.State  `json:"state"`
	Gate      link.Gate   `json:"gate,omitempty" doc:"The page that comes first: warning, open_in_browser, password, members_only or confirm. The rest is for after it."`
	Status    int         `json:"status"`
	URL       string      `json:"url,omitempty"`
	Reason    string      `json:"reason"`
	Rule      int         `json:"rule,omitempty" doc:"The rule that was met, counted from 1."`
	Variant   int         `json:"variant,omitempty" doc:"The destination of the split, counted from 1."`
	Unmet     []string    `json:"unmet" nullable:"false" doc:"For each rule that was passed over, the first condition that was not met."`
	Unlocated bool        `json:"unlocated,omitempty" doc:"The visit's country or region was left out, because no edge could tell it."`
	Visitor   SeenVisitor `json:"visitor"`
}

// A SeenVisitor is how an edge would read a visit.
type SeenVisitor struct {
	Device   string `json:"device"`
	OS       string `json:"os"`
	Browser  string `json:"browser"`
	App      string `json:"app"`
	Bot      string `json:"bot"`
	Language string `json:"language"`
}

// Explain decides a visit as an edge would. It spends and counts nothing.
func (s *Store) Explain(ctx context.Context, actor accounts.Actor, id int64, visit Visit) (Explanation, error) {
	l, err := s.Get(ctx, actor, id)
	if err != nil {
		return Explanation{}, err
	}
	return s.explain(ctx, l, visit)
}

// Try is [Store.Explain] for a link as an op would leave it. Nothing is written.
func (s *Store) Try(ctx context.Context, actor accounts.Actor, op Op, visit Visit) (_ Explanation, err error) {
	l := Link{ID: -1} // a link that is not made yet, but exists
	if err = actor.Need(accounts.ReadLinks); err == nil && op.ID != 0 {
		l, err = s.Get(ctx, actor, op.ID)
	}
	if err != nil {
		return Explanation{}, err
	}
	if op.ID == 0 {
		if l.Domain, err = s.domainNamed(ctx, actor, op.Domain); err != nil {
			return Explanation{}, err
		}
	}
	t := s.screen(ctx, actor.In(cmp.Or(l.Workspace, actor.Workspace)), []Op{op})[0]
	if t.refusal != nil {
		return Explanation{}, t.refusal
	}
	if l.Spec, err = t.applyTo(l.Spec); err != nil {
		return Explanation{}, err
	}
	return s.explain(ctx, l, visit)
}

// domainNamed returns the default domain for an empty name.
func (s *Store) domainNamed(ctx context.Context, actor accounts.Actor, name string) (link.Domain, error) {
	domains, err := origin.ReadDomains(ctx, s.db)
	if err != nil || name == "" {
		return domains.Default(), err
	}
	return domains.ForWorkspace(actor.Workspace).ByName(name)
}

func (s *Store) explain(ctx context.Context, l Link, visit Visit) (Explanation, error) {
	settings, err := origin.ReadSettings(ctx, s.db)
	if err != nil {
		return Explanation{}, err
	}
	v, now, err := visit.read(visitor.NewBotDetector(settings.Bots))
	if err != nil {
		return Explanation{}, err
	}
	if l.banned {
		l.Hold = link.ModerationBlock
	}
	unlocated := s.forgetPlace(v, l.Domain)
	gate := l.Record().AnswerFor(v, now, "").Gate
	a := l.Record().AnswerFor(v, now, gate)
	if a.Gate != "" { // there is another after a warning
		a = l.Record().AnswerFor(v, now, a.Gate)
	}
	e := Explanation{
		State:     a.State,
		Gate:      gate,
		Status:    a.Status,
		URL:       a.Location,
		Reason:    reason(l, a),
		Rule:      a.Rule,
		Variant:   a.Variant,
		Unmet:     []string{},
		Unlocated: unlocated,
		Visitor:   SeenVisitor{v.Device, v.OS, v.Browser, v.App, v.Bot, v.Language()},
	}
	for i := range l.Rules {
		if a.State != link.Active || i+1 == a.Rule {
			break
		}
		e.Unmet = append(e.Unmet, l.Rules[i].FirstUnmetCondition(v, now))
	}
	return e, nil
}

// KnownPlaces reports whether edges can tell the country and the region of a domain's visitors.
func (s *Store) KnownPlaces(d link.Domain) (country, region bool) {
	region = s.registry.CanLocateVisitors()
	return region || link.CDNProfiles[d.CDN.Provider].CountryHeader != "", region
}

// forgetPlace takes from a visitor what no edge could tell, and reports whether that was anything.
func (s *Store) forgetPlace(v *visitor.Visitor, d link.Domain) (forgot bool) {
	given := v.Country + v.Region
	knowsCountry, knowsRegion := s.KnownPlaces(d)
	if !knowsCountry {
		v.Country = ""
	}
	if !knowsRegion {
		v.Region = ""
	}
	return v.Country+v.Region != given
}

func (visit Visit) read(bots *visitor.BotDetector) (v *visitor.Visitor, now time.Time, err error) {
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

func reason(l Link, a link.Answer) string {
	state := "the link is " + strings.ReplaceAll(string(a.State), "_", " ")
	switch {
	case a.State != link.Active && a.Location != "":
		return state + ", and leads to its fallback"
	case a.State != link.Active:
		return state
	case a.Location == "":
		return "the query is too long to forward"
	case a.Rule > 0:
		return fmt.Sprintf("rule %d is the first that the visitor meets", a.Rule)
	case a.Variant > 0:
		return fmt.Sprintf("the split gives this address and user agent its destination %d", a.Variant)
	case len(l.Rules) > 0:
		return "the visitor meets no rule"
	}
	return "the link leads everyone to its url"
}
