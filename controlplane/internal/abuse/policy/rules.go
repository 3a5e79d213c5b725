package policy

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/feeds"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// Rules is all that writes are judged by, as of one version. It never changes.
type Rules struct {
	version int64
	Policy
	// listed is true for a pattern on the allow list, and false for one on the block list.
	listed   map[link.Pattern]bool
	editions []feeds.Edition
	// overruled has the entries of feeds that a moderator has overruled.
	overruled map[link.Pattern]bool
	takedowns map[link.Ban]cases.Record
	standings map[string]Standing
}

// loadRules takes the editions that have not changed from the earlier rules.
func loadRules(ctx context.Context, q sqlscan.Querier, version int64, earlier *Rules) (r *Rules, err error) {
	r = &Rules{
		version:   version,
		listed:    map[link.Pattern]bool{},
		overruled: map[link.Pattern]bool{},
		takedowns: map[link.Ban]cases.Record{},
		standings: map[string]Standing{},
	}
	r.Policy, err = readPolicy(ctx, q)
	entries, entriesErr := readEntries(ctx, q, ``)
	standings, standingsErr := readStandings(ctx, q, ``)
	takedowns, takedownsErr := cases.Select(ctx, q, `WHERE kind = ? AND effect > 0`, cases.KindTakedown)
	pardons, pardonsErr := cases.Select(ctx, q, `WHERE kind = ? AND effect = 0 AND topic <> 0`, cases.KindFeed)
	var feedsErr error
	r.editions, feedsErr = feeds.ReadEditions(ctx, q, earlier.editions)
	if err := cmp.Or(err, entriesErr, standingsErr, takedownsErr, pardonsErr, feedsErr); err != nil {
		return nil, err
	}
	for _, e := range entries {
		r.listed[e.Pattern] = e.List == allowList
	}
	for _, s := range standings {
		r.standings[s.Subject] = s
	}
	for _, c := range takedowns {
		if c.Ban != nil && c.Effect > r.takedowns[*c.Ban].Effect {
			r.takedowns[*c.Ban] = c
		}
	}
	for _, c := range pardons {
		r.overruled[link.Pattern(c.Subject)] = true
	}
	return r, nil
}

// CheckDestination returns the problem with a destination. A takedown outranks the lists, of
// which the narrowest entry decides, and they outrank all the rest.
func (r *Rules) CheckDestination(url string) error {
	if len(r.takedowns)+len(r.listed)+len(r.editions) == 0 && !r.AllowListOnly && !r.RefuseShorteners {
		return nil
	}
	blocked := func(format string, args ...any) error {
		return problem.Invalid("url", "destination_blocked", format, args...)
	}
	patterns := slices.Collect(link.PatternsOf(url))
	for _, p := range patterns {
		if r.takedowns[link.Ban{Pattern: p}].Effect == link.ModerationBlock {
			return blocked("%.200s has been taken down", p)
		}
	}
	if p, allowed := r.listEntryFor(patterns); allowed {
		return nil
	} else if p != "" {
		return blocked("%.200s is on the block list", p)
	}
	if r.AllowListOnly {
		return problem.Invalid(
			"url",
			"destination_not_allowed",
			"only destinations on the allow list are taken, and %.200s is not on it",
			cmp.Or(link.HostOf(url), url),
		)
	}
	for _, e := range r.editions {
		if p := r.feedEntryFor(e.Set, patterns); p != "" {
			return blocked("%.200s is listed as harmful", p)
		}
	}
	if host := link.HostOf(url); r.RefuseShorteners && isShortener(host) {
		return problem.Invalid(
			"url",
			"destination_is_shortener",
			"%s is a link shortener; give the address that it leads to",
			host,
		)
	}
	return nil
}

// checkWriter refuses a user or a key that has been taken down.
func (r *Rules) checkWriter(actor accounts.Actor) error {
	if r.isOwnerBlocked(link.Owner{Creator: actor.Creator()}) || r.isOwnerBlocked(link.Owner{APIKey: actor.Key}) {
		return errCreatorBlocked
	}
	return nil
}

func (r *Rules) isOwnerBlocked(o link.Owner) bool {
	return r.takedowns[link.Ban{Owner: o}].Effect == link.ModerationBlock
}

var errCreatorBlocked = problem.New(
	http.StatusForbidden,
	"creator_blocked",
	"the abuse desk has stopped the links of this creator, key or workspace",
)

// listEntryFor returns the first of the patterns that is on a list. No prefix allows a URL
// that may lead out of it.
func (r *Rules) listEntryFor(patterns []link.Pattern) (_ link.Pattern, allowed bool) {
	for _, p := range patterns {
		if allowed, listed := r.listed[p]; listed && (!allowed || !p.IsPrefix() || !patterns[0].HasDotDot()) {
			return p, allowed
		}
	}
	return "", false
}

func (r *Rules) IsAllowListed(url string) bool {
	_, allowed := r.listEntryFor(slices.Collect(link.PatternsOf(url)))
	return allowed
}

// feedEntryFor returns the first of the patterns that a feed has, and that still counts.
func (r *Rules) feedEntryFor(set feeds.Set, patterns []link.Pattern) link.Pattern {
	for _, p := range patterns {
		if set.Has(p) && !r.overruled[p] {
			return p
		}
	}
	return ""
}

// IsBlocked reports whether a takedown of exactly this ban blocks its links.
func (r *Rules) IsBlocked(ban link.Ban) bool { return r.takedowns[ban].Effect == link.ModerationBlock }

// matchFeed is the Match function of [feeds.Rules].
func (r *Rules) matchFeed(set feeds.Set, l link.Record, url string) link.Pattern {
	p := r.feedEntryFor(set, slices.Collect(link.PatternsOf(url)))
	if p == "" || r.IsAllowListed(url) || r.IsExempt(l) {
		return ""
	}
	return p
}
