package takedown

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/abuse"
	"github.com/edgelink/edgelink/controlplane/internal/abuse/cases"
	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// A LinkHistory is what the desk knows of a link.
type LinkHistory struct {
	Link  links.Link
	Past  []links.PastDestination
	Cases []cases.Case
}

// Hosts returns those that the link leads to or once did, without any "www.".
func (d LinkHistory) Hosts() (hosts []string) {
	urls := d.Link.Destinations()
	for _, past := range d.Past {
		urls = append(urls, past.URL)
	}
	for _, url := range urls {
		if host := link.TrimWWW(link.HostOf(url)); host != "" && !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// LookupResult answers a look-up.
type LookupResult struct {
	// Total counts the links, of which Dossiers has the newest.
	Total     int
	Histories []LinkHistory
	// Partial is true if a quick search has left some of the host's links unread.
	Partial bool
	// Pattern is what was looked up, unless that was a short link.
	Pattern link.Pattern
	// Refusal is why a destination would be refused for a new link.
	Refusal string
}

// A LookupOptions says how far a look-up goes.
type LookupOptions struct {
	// Limit is the most dossiers.
	Limit int
	// Quick reads only the newest of a large host's links.
	Quick bool
}

// LookUp takes a short URL, a link's id or a pattern of destinations, defanged or not.
// It finds links in all workspaces, also those that are deleted or lead elsewhere now.
func (d *Moderation) LookUp(ctx context.Context, actor accounts.Actor, text string, s LookupOptions) (f LookupResult, _ error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return LookupResult{}, err
	}
	ids, err := d.parties.LinkIDs(ctx, text)
	if problem.Code(err) != "" { // it is on no short domain
		ids, f, err = d.lookUpDestination(ctx, text, s.Quick)
	}
	if err != nil {
		return LookupResult{}, err
	}
	found, err := d.links.WithDeleted(ctx, actor, ids[:min(len(ids), s.Limit)])
	if err != nil {
		return LookupResult{}, err
	}
	f.Total = len(found) + max(0, len(ids)-s.Limit)
	for _, l := range found {
		past, err := d.links.PastDestinations(ctx, l.ID)
		recent, casesErr := abuse.SelectJSON[cases.Case](
			ctx,
			d.db,
			`SELECT c.body FROM case_links m JOIN cases c ON c.id = m.case_id WHERE m.link_id = ? ORDER BY c.id DESC LIMIT 20`,
			l.ID,
		)
		if err = cmp.Or(err, casesErr); err != nil {
			return LookupResult{}, err
		}
		f.Histories = append(f.Histories, LinkHistory{l, past, recent})
	}
	return f, nil
}

func (d *Moderation) lookUpDestination(ctx context.Context, text string, quick bool) (ids []int64, f LookupResult, _ error) {
	p, err := link.ParsePattern(text)
	if err != nil {
		return nil, f, problem.WithField("q", err)
	}
	if !p.HasSubdomains() {
		p = link.Pattern(link.TrimWWW(p.Host())) + p[len(p.Host()):]
	}
	among := math.MaxInt
	if quick {
		among = maxCounted
	}
	near, err := d.links.SomeTo(ctx, p, among)
	now, nowErr := d.links.Matching(ctx, p, near)
	once, read, onceErr := d.links.OnceLedTo(ctx, p, among)
	r, rulesErr := d.enforcer.CurrentRules(ctx)
	if err = cmp.Or(err, nowErr, onceErr, rulesErr); err != nil {
		return nil, f, err
	}
	if destination, err := link.ParseDestination(link.Refang(text), nil); err == nil {
		if err := r.CheckDestination(destination.URL); err != nil {
			f.Refusal = err.Error()
		}
	}
	ids = slices.Compact(slices.Sorted(slices.Values(append(once, now...))))
	slices.Reverse(ids)
	f.Pattern = p
	f.Partial = max(len(near), read) == among
	return ids, f, nil
}
