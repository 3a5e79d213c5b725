package abuse

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/feeds"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// rules is all that writes are judged by, as of one version. It never changes.
type rules struct {
	version int64
	Policy
	// listed is true for a pattern on the allow list, and false for one on the block list.
	listed map[link.Pattern]bool
	feeds  []edition
	// pardoned has the entries of feeds that a moderator has overruled.
	pardoned  map[link.Pattern]bool
	takedowns map[link.Ban]caseRecord
	standings map[string]Standing
}

// loadRules takes the editions that have not changed from the earlier rules.
func loadRules(ctx context.Context, q sqlscan.Querier, version int64, earlier *rules) (r *rules, err error) {
	r = &rules{
		version:   version,
		listed:    map[link.Pattern]bool{},
		pardoned:  map[link.Pattern]bool{},
		takedowns: map[link.Ban]caseRecord{},
		standings: map[string]Standing{},
	}
	r.Policy, err = readPolicy(ctx, q)
	entries, entriesErr := readEntries(ctx, q, ``)
	standings, standingsErr := readStandings(ctx, q, ``)
	takedowns, takedownsErr := readCases(ctx, q, `WHERE kind = ? AND effect > 0`, takedownCase)
	pardons, pardonsErr := readCases(ctx, q, `WHERE kind = ? AND effect = 0 AND topic <> 0`, feedCase)
	var feedsErr error
	r.feeds, feedsErr = ReadEditions(ctx, q, earlier.feeds)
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
		r.pardoned[link.Pattern(c.Subject)] = true
	}
	return r, nil
}

// refuse returns the problem with a destination. A takedown outranks the lists, of
// which the narrowest entry decides, and they outrank all the rest.
func (r *rules) refuse(url string) error {
	if len(r.takedowns)+len(r.listed)+len(r.feeds) == 0 && !r.AllowListOnly && !r.RefuseShorteners {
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
	if p, allowed := r.entryFor(patterns); allowed {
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
	for _, e := range r.feeds {
		if p := r.hit(e.Set, patterns); p != "" {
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

// refuseWriter refuses a user or a key that has been taken down.
func (r *rules) refuseWriter(actor accounts.Actor) error {
	if r.blocks(link.Owner{Creator: actor.Creator()}) || r.blocks(link.Owner{APIKey: actor.Key}) {
		return errCreatorBlocked
	}
	return nil
}

func (r *rules) blocks(o link.Owner) bool {
	return r.takedowns[link.Ban{Owner: o}].Effect == link.ModerationBlock
}

var errCreatorBlocked = problem.New(
	http.StatusForbidden,
	"creator_blocked",
	"the abuse desk has stopped the links of this creator, key or workspace",
)

// entryFor returns the first of the patterns that is on a list. No prefix allows a URL
// that may lead out of it.
func (r *rules) entryFor(patterns []link.Pattern) (_ link.Pattern, allowed bool) {
	for _, p := range patterns {
		if allowed, listed := r.listed[p]; listed && (!allowed || !p.IsPrefix() || !patterns[0].HasDotDot()) {
			return p, allowed
		}
	}
	return "", false
}

func (r *rules) allows(url string) bool {
	_, allowed := r.entryFor(slices.Collect(link.PatternsOf(url)))
	return allowed
}

// hit returns the first of the patterns that a feed has, and that still counts.
func (r *rules) hit(set feeds.Set, patterns []link.Pattern) link.Pattern {
	for _, p := range patterns {
		if set.Has(p) && !r.pardoned[p] {
			return p
		}
	}
	return ""
}

// IsBlocked reports whether a takedown of exactly this ban blocks its links.
func (r *rules) IsBlocked(ban link.Ban) bool { return r.takedowns[ban].Effect == link.ModerationBlock }

// matchFeed is the Match function of [feeds.Rules].
func (r *rules) matchFeed(set feeds.Set, l link.Record, url string) link.Pattern {
	p := r.hit(set, slices.Collect(link.PatternsOf(url)))
	if p == "" || r.allows(url) || r.exempts(l) {
		return ""
	}
	return p
}
