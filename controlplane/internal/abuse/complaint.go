package abuse

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

const (
	maxComplaintBytes = 256 << 10
	// maxLeads is how many addresses of a complaint are looked up.
	maxLeads = 20
	// maxCounted is where a quick search and the count of a link's siblings stop.
	maxCounted = 10_000
)

// address finds web addresses, and with an "@" before them those of email. A path ends
// at a space, a quote or the punctuation of Chinese.
var address = regexp.MustCompile(`(?i)(@?)((?:https?://(?:\[[0-9a-f:.]+\]|[\pL\d_.-]*[\pL\d])|(?:\*\.)?(?:[a-z\d_-]+\.)+(?:xn--[a-z\d-]+|[a-z]{2,})|localhost|\d+(?:\.\d+){3})` +
	`(?::\d+)?(?:[/?][^\s"<>“”\x{3000}-\x{303f}\x{ff00}-\x{ff65}]*)?)(@?)`)

var looseHxxp = regexp.MustCompile(`(?i)h(?:xx|\*\*)p(s?://)`)

// runOn finds an address that follows another without a space. One in another's query has "=" or "/" before it.
var runOn = regexp.MustCompile(`(?i)([\p{Han},;|(])(https?://|(?:[a-z\d-]+\.)+[a-z]{2,}/)`)

// addressesIn returns each once, those with a scheme or a path first: a complaint's
// headers and signature are full of bare hosts.
func addressesIn(text string) (found []string) {
	seen := map[string]bool{}
	text = runOn.ReplaceAllString(looseHxxp.ReplaceAllString(link.Refang(text), "http$1"), "$1 $2")
	for _, m := range address.FindAllStringSubmatch(text, -1) {
		a := strings.TrimRight(m[2], `.,;:!?'*|(`)
		for _, pair := range []string{"()", "[]"} {
			if !strings.Contains(a, pair[:1]) {
				a, _, _ = strings.Cut(a, pair[1:])
			}
		}
		if m[1]+m[3] == "" && !seen[a] {
			seen[a], found = true, append(found, a)
		}
	}
	slices.SortStableFunc(found, func(a, b string) int { return min(1, strings.Count(b, "/")) - min(1, strings.Count(a, "/")) })
	return found
}

// A Lead is an address in a complaint, and what a look-up finds for it.
type Lead struct {
	Text string
	Findings
}

// Investigate looks up the addresses in any text, or a link's id. Those that find links
// come first. It also returns how many addresses were past the limit.
func (d *Desk) Investigate(ctx context.Context, actor accounts.Actor, text string, s Search) (leads []Lead, more int, _ error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return nil, 0, err
	}
	if len(text) > maxComplaintBytes {
		return nil, 0, problem.Invalid("q", "complaint_too_long", "the text has over %d KiB; paste the part with the addresses", maxComplaintBytes>>10)
	}
	addresses := addressesIn(text)
	if words := strings.Fields(text); len(words) == 1 && !strings.Contains(text, "@") && (len(addresses) == 0 || !strings.Contains(text, "/")) {
		addresses = words // as it is: an id, or a host in any script
	}
	for _, a := range addresses[:min(len(addresses), maxLeads)] {
		lead, err := d.follow(ctx, actor, a, s)
		if problem.Code(err) != "" { // it only looked like an address
			continue
		} else if err != nil {
			return nil, 0, err
		}
		leads = append(leads, lead)
	}
	slices.SortStableFunc(leads, func(a, b Lead) int { return min(1, b.Total) - min(1, a.Total) })
	return leads, max(0, len(addresses)-maxLeads), nil
}

// follow tries again without any words that run into the address, as Chinese has no spaces,
// and without the query, which a visitor may have picked up on the way.
func (d *Desk) follow(ctx context.Context, actor accounts.Actor, text string, s Search) (Lead, error) {
	f, err := d.LookUp(ctx, actor, text, s)
	if end := strings.IndexFunc(text, func(r rune) bool { return r > unicode.MaxASCII }); f.Total == 0 && end > 0 && !strings.HasSuffix(text[:end], "/") {
		return d.follow(ctx, actor, text[:end], s)
	}
	if bare, _, hasQuery := strings.Cut(text, "?"); f.Total == 0 && hasQuery && err == nil {
		if wider, err := d.follow(ctx, actor, bare, s); err != nil || wider.Total > 0 {
			return wider, err
		}
	}
	return Lead{text, f}, err
}

// Siblings is the other links that have something in common with one.
type Siblings struct {
	// Count has the link itself. Where Capped is set, there are more.
	Count  int
	Capped bool
	Some   []links.Link
}

// Siblings returns those of a link by one of its hosts, and by its creator.
func (d *Desk) Siblings(ctx context.Context, actor accounts.Actor, l links.Link, host string, limit int) (byHost, byCreator Siblings, _ error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return byHost, byCreator, err
	}
	read := func(ids []int64, err error) (s Siblings, _ error) {
		if err != nil {
			return s, err
		}
		s.Count, s.Capped = min(len(ids), maxCounted), len(ids) > maxCounted
		ids = slices.DeleteFunc(ids, func(id int64) bool { return id == l.ID })
		s.Some, err = d.links.InOrder(ctx, actor, ids[:min(len(ids), limit)])
		return s, err
	}
	byHost, hostErr := read(d.links.SomeTo(ctx, link.Pattern(host), maxCounted+1))
	byCreator, err := read(d.links.SomeBy(ctx, l.Creator, maxCounted+1))
	return byHost, byCreator, cmp.Or(hostErr, err)
}
