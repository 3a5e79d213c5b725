package takedown

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/internal/problem"
)

const (
	maxComplaintBytes = 256 << 10
	// MaxAddresses is how many addresses of a complaint are looked up.
	MaxAddresses = 20
)

// An AddressResult is an address in a complaint, with the result of looking it up.
type AddressResult struct {
	Text string
	// Unclear is true if the text is not a whole address, so that finding no link for it proves nothing.
	Unclear bool
	LookupResult
}

// LookUpComplaint looks up the addresses in any text, or a link's id. The addresses that find links come first.
// It also returns how many addresses it has skipped because of [MaxAddresses].
func (m *Moderation) LookUpComplaint(
	ctx context.Context,
	actor accounts.Actor,
	text string,
	opts LookupOptions,
) (results []AddressResult, skipped int, _ error) {
	if err := actor.Need(accounts.Moderate); err != nil {
		return nil, 0, err
	}
	if err := CheckComplaint(text); err != nil {
		return nil, 0, err
	}
	addresses := AddressesIn(text)
	for _, address := range addresses[:min(len(addresses), MaxAddresses)] {
		result, err := m.lookUpAddress(ctx, actor, address, opts)
		if err != nil && problem.Code(err) == "" {
			return nil, 0, err
		}
		isDoubtful := !hasFullHost(result.Text) || mayIncludeWords(address, text)
		if err != nil || result.Total == 0 && result.Pattern != "" && isDoubtful {
			result = AddressResult{Text: address, Unclear: true}
		}
		results = append(results, result)
	}
	slices.SortStableFunc(results, func(a, b AddressResult) int { return min(1, b.Total) - min(1, a.Total) })
	return results, max(0, len(addresses)-MaxAddresses), nil
}

// CheckComplaint refuses a text that is too long to be searched for addresses.
func CheckComplaint(text string) error {
	if len(text) > maxComplaintBytes {
		return problem.Invalid("q", "complaint_too_long",
			"the text has over %d KiB; paste the part with the addresses", maxComplaintBytes>>10)
	}
	return nil
}

// lookUpAddress looks up one address. If that finds no link, it tries again without any words that run into the
// address, because Chinese has no spaces. It then tries without the query, which may have been added on the way to
// the visitor.
func (m *Moderation) lookUpAddress(
	ctx context.Context,
	actor accounts.Actor,
	text string,
	opts LookupOptions,
) (AddressResult, error) {
	result, err := m.LookUp(ctx, actor, text, opts)
	asciiEnd := strings.IndexFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
	if result.Total == 0 && asciiEnd > 0 && !strings.HasSuffix(text[:asciiEnd], "/") && hasDottedHost(text[:asciiEnd]) {
		// A whole international host keeps its own result, unless its ASCII start finds links.
		shorter, shorterErr := m.lookUpAddress(ctx, actor, text[:asciiEnd], opts)
		if err != nil || shorter.Total > 0 || !strings.ContainsAny(text[asciiEnd:], ".。") {
			return shorter, shorterErr
		}
	}
	withoutQuery, _, hasQuery := strings.Cut(text, "?")
	if err == nil && result.Total == 0 && hasQuery {
		wider, err := m.lookUpAddress(ctx, actor, withoutQuery, opts)
		if err != nil || wider.Total > 0 {
			return wider, err
		}
	}
	return AddressResult{Text: text, LookupResult: result}, err
}
