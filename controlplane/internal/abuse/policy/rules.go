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

// Rules is an immutable snapshot of everything that writes are checked against.
type Rules struct {
	version int64
	Policy
	// listed maps a pattern on the allow list to true, and a pattern on the block list to false.
	listed   map[link.Pattern]bool
	editions []feeds.Edition
	// overruled has the feed entries whose cases a moderator has dismissed.
	overruled map[link.Pattern]bool
	// takedowns has the case with the strongest effect for each ban.
	takedowns map[link.Ban]cases.Record
	standings map[string]Standing
}

// loadRules reads the rules. It reuses the feed editions of the previous rules where they have not changed.
func loadRules(ctx context.Context, q sqlscan.Querier, version int64, previous *Rules) (_ *Rules, err error) {
	r := &Rules{
		version:   version,
		listed:    map[link.Pattern]bool{},
		overruled: map[link.Pattern]bool{},
		takedowns: map[link.Ban]cases.Record{},
		standings: map[string]Standing{},
	}
	r.Policy, err = readPolicy(ctx, q)
	if err != nil {
		return nil, err
	}

	entries, err := readEntries(ctx, q)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		r.listed[e.Pattern] = e.List == allowList
	}

	standings, err := readStandings(ctx, q, ``)
	if err != nil {
		return nil, err
	}
	for _, s := range standings {
		r.standings[s.Subject] = s
	}

	takedowns, err := cases.Select(ctx, q, `WHERE kind = ? AND effect > 0`, cases.KindTakedown)
	if err != nil {
		return nil, err
	}
	for _, c := range takedowns {
		if c.Ban != nil && c.Effect > r.takedowns[*c.Ban].Effect {
			r.takedowns[*c.Ban] = c
		}
	}

	dismissed, err := cases.Select(ctx, q, `WHERE kind = ? AND effect = 0 AND topic <> 0`, cases.KindFeed)
	if err != nil {
		return nil, err
	}
	for _, c := range dismissed {
		r.overruled[link.Pattern(c.Subject)] = true
	}

	r.editions, err = feeds.ReadEditions(ctx, q, previous.editions)
	if err != nil {
		return nil, err
	}
	return r, nil
}

// CheckDestination returns an error if links may not lead to a URL. A takedown outranks the lists. Within the lists
// the narrowest entry decides, and that outranks the feeds and the policy's switches.
func (r *Rules) CheckDestination(url string) error {
	if len(r.takedowns)+len(r.listed)+len(r.editions) == 0 && !r.AllowListOnly && !r.RefuseShorteners {
		return nil
	}
	blocked := func(format string, args ...any) error {
		return problem.Invalid("url", "destination_blocked", format, args...)
	}
	patterns := slices.Collect(link.PatternsOf(url))
	for _, p := range patterns {
		if r.IsBlocked(link.Ban{Pattern: p}) {
			return blocked("%.200s has been taken down", p)
		}
	}
	entry, allowed := r.listEntryFor(patterns)
	if allowed {
		return nil
	}
	if entry != "" {
		return blocked("%.200s is on the block list", entry)
	}
	host := link.HostOf(url)
	if r.AllowListOnly {
		return problem.Invalid("url", "destination_not_allowed",
			"only destinations on the allow list are taken, and %.200s is not on it", cmp.Or(host, url))
	}
	for _, e := range r.editions {
		if p := r.feedEntryFor(e.Set, patterns); p != "" {
			return blocked("%.200s is listed as harmful", p)
		}
	}
	if r.RefuseShorteners && isShortener(host) {
		return problem.Invalid("url", "destination_is_shortener",
			"%s is a link shortener; give the address that it leads to", host)
	}
	return nil
}

var errCreatorBlocked = problem.New(http.StatusForbidden, "creator_blocked",
	"the abuse desk has stopped the links of this creator, key or workspace")

// checkWriter returns an error if the actor is a user or a key that has been taken down.
func (r *Rules) checkWriter(actor accounts.Actor) error {
	if r.isOwnerBlocked(link.Owner{Creator: actor.Creator()}) || r.isOwnerBlocked(link.Owner{APIKey: actor.Key}) {
		return errCreatorBlocked
	}
	return nil
}

// IsBlocked reports whether a takedown of exactly this ban blocks its links.
func (r *Rules) IsBlocked(ban link.Ban) bool { return r.takedowns[ban].Effect == link.ModerationBlock }

func (r *Rules) isOwnerBlocked(o link.Owner) bool { return r.IsBlocked(link.Ban{Owner: o}) }

// listEntryFor returns the narrowest of a URL's patterns that is on a list, and whether that is the allow list. An
// allowed prefix does not cover a URL with "..", which may lead out of the prefix.
func (r *Rules) listEntryFor(patterns []link.Pattern) (_ link.Pattern, allowed bool) {
	for _, p := range patterns {
		allowed, listed := r.listed[p]
		mayLeavePrefix := allowed && p.IsPrefix() && patterns[0].HasDotDot()
		if listed && !mayLeavePrefix {
			return p, allowed
		}
	}
	return "", false
}

// IsAllowListed reports whether the narrowest list entry for a URL is on the allow list.
func (r *Rules) IsAllowListed(url string) bool {
	_, allowed := r.listEntryFor(slices.Collect(link.PatternsOf(url)))
	return allowed
}

// feedEntryFor returns the narrowest of a URL's patterns that a feed lists and no moderator has overruled.
func (r *Rules) feedEntryFor(set feeds.Set, patterns []link.Pattern) link.Pattern {
	for _, p := range patterns {
		if set.Has(p) && !r.overruled[p] {
			return p
		}
	}
	return ""
}

// matchFeed is the Match function of [feeds.Rules].
func (r *Rules) matchFeed(set feeds.Set, l link.Record, url string) link.Pattern {
	p := r.feedEntryFor(set, slices.Collect(link.PatternsOf(url)))
	if p == "" || r.IsAllowListed(url) || r.IsExempt(l) {
		return ""
	}
	return p
}
