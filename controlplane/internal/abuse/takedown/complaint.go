package takedown

import (
	"cmp"
	"context"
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
	// MaxAddresses is how many addresses of a complaint are looked up.
	MaxAddresses = 20
	// maxCounted is where a quick search and the count of a link's siblings stop.
	maxCounted = 10_000
)

// A AddressResult is an address in a complaint, and what a look-up finds for it.
type AddressResult struct {
	Text string
	// Unclear is true if the text is not a whole address, so that finding no link for it proves nothing.
	Unclear bool
	LookupResult
}

// LookUpComplaint looks up the addresses in any text, or a link's id. Those that find links
// come first. It also returns how many addresses were past the limit.
func (d *Moderation) LookUpComplaint(
	ctx context.Context,
	actor accounts.Actor,
	text string,
	s LookupOptions,
) (leads []AddressResult, more int, _ error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return nil, 0, err
	}
	if err := CheckComplaint(text); err != nil {
		return nil, 0, err
	}
	addresses := AddressesIn(text)
	for _, given := range addresses[:min(len(addresses), MaxAddresses)] {
		lead, err := d.lookUpAddress(ctx, actor, given, s)
		if err != nil && problem.Code(err) == "" {
			return nil, 0, err
		}
		isDoubtful := !hasFullHost(lead.Text) || mayIncludeWords(given, text)
		if err != nil || lead.Total == 0 && lead.Pattern != "" && isDoubtful {
			lead = AddressResult{Text: given, Unclear: true}
		}
		leads = append(leads, lead)
	}
	slices.SortStableFunc(leads, func(a, b AddressResult) int { return min(1, b.Total) - min(1, a.Total) })
	return leads, max(0, len(addresses)-MaxAddresses), nil
}

// CheckComplaint refuses a text that is too long to be searched for addresses.
func CheckComplaint(text string) error {
	if len(text) > maxComplaintBytes {
		return problem.Invalid("q", "complaint_too_long",
			"the text has over %d KiB; paste the part with the addresses", maxComplaintBytes>>10)
	}
	return nil
}

// lookUpAddress tries again without any words that run into the address, as Chinese has no spaces,
// and without the query, which a visitor may have picked up on the way.
func (d *Moderation) lookUpAddress(ctx context.Context, actor accounts.Actor, text string, s LookupOptions) (AddressResult, error) {
	f, err := d.LookUp(ctx, actor, text, s)
	end := strings.IndexFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
	if f.Total == 0 && end > 0 && !strings.HasSuffix(text[:end], "/") && hasDottedHost(text[:end]) {
		// An international host that is whole keeps its own answer, unless its start finds links.
		shorter, shorterErr := d.lookUpAddress(ctx, actor, text[:end], s)
		if err != nil || shorter.Total > 0 || !strings.ContainsAny(text[end:], ".。") {
			return shorter, shorterErr
		}
	}
	if bare, _, hasQuery := strings.Cut(text, "?"); f.Total == 0 && hasQuery && err == nil {
		if wider, err := d.lookUpAddress(ctx, actor, bare, s); err != nil || wider.Total > 0 {
			return wider, err
		}
	}
	return AddressResult{Text: text, LookupResult: f}, err
}

// Siblings is the other links that have something in common with one.
type Siblings struct {
	// Count has the link itself. Where Capped is set, there are more.
	Count  int
	Capped bool
	Some   []links.Link
}

// Siblings returns those of a link by one of its hosts, and by its creator.
func (d *Moderation) Siblings(
	ctx context.Context,
	actor accounts.Actor,
	l links.Link,
	host string,
	limit int,
) (byHost, byCreator Siblings, _ error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return byHost, byCreator, err
	}
	read := func(ids []int64, err error) (s Siblings, _ error) {
		if err != nil {
			return s, err
		}
		s.Count = min(len(ids), maxCounted)
		s.Capped = len(ids) > maxCounted
		ids = slices.DeleteFunc(ids, func(id int64) bool { return id == l.ID })
		s.Some, err = d.links.InOrder(ctx, actor, ids[:min(len(ids), limit)])
		return s, err
	}
	byHost, hostErr := read(d.links.SomeTo(ctx, link.Pattern(host), maxCounted+1))
	byCreator, err := read(d.links.SomeBy(ctx, l.Creator, maxCounted+1))
	return byHost, byCreator, cmp.Or(hostErr, err)
}
