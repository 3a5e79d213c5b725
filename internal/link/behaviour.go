package link

import (
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"
)

// A Behaviour is what a link does beyond a 302 to its URL. Its JSON is the same
// in the database, in a change and in the audit log.
type Behaviour struct {
	// Status is zero for 302.
	Status   int       `json:"redirect_status,omitempty"`
	StartsAt time.Time `json:"starts_at,omitzero"`
	// FallbackURL is the destination once the link has expired or is used up.
	FallbackURL   string    `json:"fallback_url,omitempty"`
	UTM           UTM       `json:"utm,omitzero"`
	ForwardQuery  bool      `json:"forward_query,omitempty"`
	ForwardPath   bool      `json:"forward_path,omitempty"`
	Preview       Preview   `json:"preview,omitzero"`
	MaxClicks     int64     `json:"max_clicks,omitempty"`
	Rules         []Rule    `json:"rules,omitempty"`
	Split         []Variant `json:"split,omitempty"`
	OpenInBrowser bool      `json:"open_in_browser,omitempty"`
	// Password is the hash of the link's password.
	Password    string `json:"password,omitempty"`
	MembersOnly bool   `json:"members_only,omitempty"`
}

// plainBehaviour is the behaviour of all plain links. It must not be modified.
var plainBehaviour Behaviour

// IsPlain reports whether the link does nothing but a 302.
func (b Behaviour) IsPlain() bool { return reflect.ValueOf(&b).Elem().IsZero() }

// Destinations returns all addresses that a link points people to: its redirect targets, and then the URLs in its
// preview. Abuse control treats them alike.
func (b *Behaviour) Destinations(url string) []string {
	return append(b.RedirectTargets(url), b.Preview.URLs()...)
}

// RedirectTargets returns the link's main URL, followed by its fallback, rule and split URLs.
func (b *Behaviour) RedirectTargets(url string) []string {
	all := []string{url}
	if b.FallbackURL != "" {
		all = append(all, b.FallbackURL)
	}
	for _, r := range b.Rules {
		all = append(all, r.URL)
		if r.FallbackURL != "" {
			all = append(all, r.FallbackURL)
		}
	}
	for _, v := range b.Split {
		all = append(all, v.URL)
	}
	return all
}

// RedirectTargets is [Behaviour.RedirectTargets] for the record's link.
func (r Record) RedirectTargets() []string { return r.behaviour().RedirectTargets(r.URL) }

// variesByVisitor reports whether two visitors may get different answers.
func (b *Behaviour) variesByVisitor() bool {
	hasPreview := b.Preview != Preview{}
	return b.isProtected() || b.ForwardQuery || b.OpenInBrowser || hasPreview || len(b.Rules)+len(b.Split) > 0
}

// isProtected reports whether a password, a membership or a click limit restricts who may see the destination.
func (b *Behaviour) isProtected() bool { return b.Password != "" || b.MembersOnly || b.MaxClicks > 0 }

// A Variant is one destination of a split.
type Variant struct {
	URL    string `json:"url" required:"false"`
	Weight int    `json:"weight" required:"false" doc:"The variant's share of visitors is its weight divided by the sum of all weights. The default is 1."`
}

// UnmarshalJSON implements [json.Unmarshaler].
func (v *Variant) UnmarshalJSON(data []byte) error {
	type fields Variant
	v.Weight = 1
	return decodeStrictly(data, (*fields)(v))
}

// UTM holds the campaign parameters that are added to a link's destinations.
type UTM struct {
	Source   string `json:"source,omitempty"`
	Medium   string `json:"medium,omitempty"`
	Campaign string `json:"campaign,omitempty"`
	Term     string `json:"term,omitempty"`
	Content  string `json:"content,omitempty"`
}

// AddTo returns the destination with the UTM parameters, which replace existing parameters of the same names.
func (u UTM) AddTo(destination string) string {
	if u == (UTM{}) {
		return destination
	}
	base, pairs, fragment := splitQuery(destination)
	for _, f := range [...]struct{ name, value string }{
		{"utm_source", u.Source},
		{"utm_medium", u.Medium},
		{"utm_campaign", u.Campaign},
		{"utm_term", u.Term},
		{"utm_content", u.Content},
	} {
		if f.value != "" {
			pairs = slices.DeleteFunc(pairs, func(pair string) bool { return parameterName(pair) == f.name })
			pairs = append(pairs, f.name+"="+strings.ReplaceAll(url.QueryEscape(f.value), "+", "%20"))
		}
	}
	return base + "?" + strings.Join(pairs, "&") + fragment
}
