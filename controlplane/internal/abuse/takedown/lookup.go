package takedown

import (
	"context"
	"math"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/policy"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// maxCounted is the number of links at which a quick look-up and the count of a link's siblings stop.
const maxCounted = 10_000

// A LinkHistory is a link with its earlier destinations and its newest cases.
type LinkHistory struct {
	Link  links.Link
	Past  []links.PastDestination
	Cases []cases.Case
}

// Hosts returns the hosts that the link leads to or once led to, without any "www.".
func (h LinkHistory) Hosts() (hosts []string) {
	urls := h.Link.Destinations()
	for _, past := range h.Past {
		urls = append(urls, past.URL)
	}
	for _, url := range urls {
		host := link.TrimWWW(link.HostOf(url))
		if host != "" && !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// A LookupResult has the links that a look-up has found.
type LookupResult struct {
	// Total counts all the links, and Histories has the newest of them.
	Total     int
	Histories []LinkHistory
	// Partial is true if a quick look-up has left some of the host's links unread.
	Partial bool
	// Pattern is the destination that was looked up. It is empty for a short link.
	Pattern link.Pattern
	// Refusal says why a new link to the destination would be refused, if it would be.
	Refusal string
}

// LookupOptions limit the work of a look-up.
type LookupOptions struct {
	// Limit is the most links whose histories are returned.
	Limit int
	// Quick reads only the newest of a large host's links.
	Quick bool
}

// LookUp finds links by a short URL, a link's id or a pattern of destinations, which may be defanged. It searches all
// workspaces, and includes links that are deleted or now lead elsewhere.
func (m *Moderation) LookUp(
	ctx context.Context,
	actor accounts.Actor,
	text string,
	opts LookupOptions,
) (LookupResult, error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return LookupResult{}, err
	}
	var result LookupResult
	ids, err := m.parties.LinkIDs(ctx, text)
	if problem.Code(err) != "" { // The text is on none of the short domains, so it names a destination.
		ids, result, err = m.lookUpDestination(ctx, text, opts.Quick)
	}
	if err != nil {
		return LookupResult{}, err
	}
	found, err := m.links.GetWithDeleted(ctx, actor, ids[:min(len(ids), opts.Limit)])
	if err != nil {
		return LookupResult{}, err
	}
	result.Total = len(found) + max(0, len(ids)-opts.Limit)
	for _, l := range found {
		past, err := m.links.PastDestinations(ctx, l.ID)
		if err != nil {
			return LookupResult{}, err
		}
		recent, err := m.cases.OfLink(ctx, l.ID)
		if err != nil {
			return LookupResult{}, err
		}
		result.Histories = append(result.Histories, LinkHistory{Link: l, Past: past, Cases: recent})
	}
	return result, nil
}

// lookUpDestination returns the links that lead or once led to a pattern, the newest first. It leaves the result's
// Total and Histories to the caller.
func (m *Moderation) lookUpDestination(ctx context.Context, text string, quick bool) ([]int64, LookupResult, error) {
	p, err := link.ParsePattern(text)
	if err != nil {
		return nil, LookupResult{}, problem.WithField("q", err)
	}
	if !p.HasSubdomains() {
		p = link.Pattern(link.TrimWWW(p.Host())) + p[len(p.Host()):]
	}
	limit := math.MaxInt
	if quick {
		limit = maxCounted
	}
	candidates, err := m.links.RecentIDsByHost(ctx, p, limit)
	if err != nil {
		return nil, LookupResult{}, err
	}
	current, err := m.links.FilterByPattern(ctx, p, candidates)
	if err != nil {
		return nil, LookupResult{}, err
	}
	former, formerRead, err := m.links.IDsByPastDestination(ctx, p, limit)
	if err != nil {
		return nil, LookupResult{}, err
	}
	rules, err := m.enforcer.CurrentRules(ctx)
	if err != nil {
		return nil, LookupResult{}, err
	}
	ids := slices.Concat(former, current)
	slices.Sort(ids)
	ids = slices.Compact(ids)
	slices.Reverse(ids)
	isPartial := max(len(candidates), formerRead) == limit
	return ids, LookupResult{Pattern: p, Partial: isPartial, Refusal: refusalOf(rules, text)}, nil
}

// refusalOf returns why the rules refuse a text as a destination. It returns "" if they do not, or if it is no URL.
func refusalOf(rules *policy.Rules, text string) string {
	destination, err := link.ParseDestination(link.Refang(text), nil)
	if err != nil {
		return ""
	}
	if err := rules.CheckDestination(destination.URL); err != nil {
		return err.Error()
	}
	return ""
}

// Siblings are the links that share a host or a creator with a given link.
type Siblings struct {
	// Count includes the given link. If Capped is true, there are more links than that.
	Count  int
	Capped bool
	// Some is a sample of the other links.
	Some []links.Link
}

// Siblings returns the links that lead to one of a link's hosts, and the links that have the same creator.
func (m *Moderation) Siblings(
	ctx context.Context,
	actor accounts.Actor,
	l links.Link,
	host string,
	limit int,
) (byHost, byCreator Siblings, _ error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return Siblings{}, Siblings{}, err
	}
	read := func(ids []int64, err error) (Siblings, error) {
		if err != nil {
			return Siblings{}, err
		}
		s := Siblings{Count: min(len(ids), maxCounted), Capped: len(ids) > maxCounted}
		others := slices.DeleteFunc(ids, func(id int64) bool { return id == l.ID })
		s.Some, err = m.links.GetInOrder(ctx, actor, others[:min(len(others), limit)])
		return s, err
	}
	byHost, err := read(m.links.RecentIDsByHost(ctx, link.Pattern(host), maxCounted+1))
	if err != nil {
		return Siblings{}, Siblings{}, err
	}
	byCreator, err = read(m.links.RecentIDsByCreator(ctx, l.Creator, maxCounted+1))
	return byHost, byCreator, err
}
