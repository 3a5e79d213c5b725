package abuse

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/internal/link"
)

// address finds web addresses, and with an "@" before them those of email. A path ends
// at a space, a quote or the punctuation of Chinese.
var address = regexp.MustCompile(`(?i)(@?)((?:https?://(?:\[[0-9a-f:.]+\]|[\pL\d_.-]*[\pL\d])|` +
	`(?:\*\.)?(?:[a-z\d_-]+\.)+(?:xn--[a-z\d-]+|[a-z]{2,})|localhost|\d+(?:\.\d+){3})` +
	`(?::\d+)?(?:[/?][^\s"<>“”\x{3000}-\x{303f}\x{ff00}-\x{ff65}]*)?)(@?)`)

// runOn finds an address that follows another without a space. One in another's query has "=" or "/" before it.
var runOn = regexp.MustCompile(`(?i)([\p{Han},;|(])(https?://|(?:[a-z\d-]+\.)+[a-z]{2,}/)`)

// hostWithWideDots finds a host that is written with Chinese full stops, which browsers take for dots.
var hostWithWideDots = regexp.MustCompile(`(?i)(?:^|://|[^a-z\d_/.=&?%-])[a-z\d_-]+(?:[.。．｡][a-z\d_-]+)+`)

var wideDots = strings.NewReplacer("。", ".", "．", ".", "｡", ".")

// disguisedHost finds a host with something in brackets where a dot might be, which [link.Refang] does not know.
var disguisedHost = regexp.MustCompile(`(?i)(?:^|[^a-z\d_/.=&?%-])((?:https?://)?[a-z\d_.-]*[a-z\d]` +
	`(?:[\[({<][^\s\])}>]{1,5}[\])}>][a-z\d][a-z\d_.-]*)+(?:/[!#-;=?-~]*)?)`)

// AddressesIn returns what there is to look up in any text, each once. Those with a scheme or a path come first,
// because a complaint's headers and signature are full of bare hosts.
func AddressesIn(text string) (found []string) {
	text = link.Refang(text)
	seen := map[string]bool{}
	add := func(one string) {
		if !seen[one] {
			seen[one] = true
			found = append(found, one)
		}
	}
	// A disguised host is kept whole, so that no part of it is taken for the address.
	rest := disguisedHost.ReplaceAllStringFunc(text, func(match string) string {
		add(disguisedHost.FindStringSubmatch(match)[1])
		return " "
	})
	// A Chinese full stop may as well end a sentence, so both readings are looked up.
	for _, reading := range []string{hostWithWideDots.ReplaceAllStringFunc(rest, wideDots.Replace), rest} {
		for _, one := range plainAddressesIn(reading) {
			if reading != rest || hasFullHost(one) || !slices.ContainsFunc(found, startsWith(one)) {
				add(one)
			}
		}
	}
	if len(strings.Fields(text)) == 1 && !strings.Contains(text, "@") && (len(found) == 0 || !strings.Contains(text, "/")) {
		return []string{text} // It may be an id, or a host in any script.
	}
	slices.SortStableFunc(found, func(a, b string) int {
		return min(1, strings.Count(b, "/")) - min(1, strings.Count(a, "/"))
	})
	return found
}

func startsWith(prefix string) func(string) bool {
	return func(text string) bool { return strings.HasPrefix(text, prefix) }
}

func plainAddressesIn(text string) (found []string) {
	for _, m := range address.FindAllStringSubmatch(runOn.ReplaceAllString(text, "$1 $2"), -1) {
		one := strings.TrimRight(m[2], `.,;:!?'*|(`)
		for _, pair := range []string{"()", "[]"} {
			if !strings.Contains(one, pair[:1]) {
				one, _, _ = strings.Cut(one, pair[1:])
			}
		}
		if isEmail := m[1]+m[3] != ""; !isEmail {
			found = append(found, one)
		}
	}
	return found
}

// hasFullHost reports whether an address names a host of the public web. A single label, as in https://spam, is
// more likely what is left of a host whose dot was disguised.
func hasFullHost(text string) bool {
	p, err := link.ParsePattern(text)
	if err != nil {
		return false
	}
	_, notIP := netip.ParseAddr(strings.Trim(p.Host(), "[]"))
	return notIP == nil || p.Host() == "localhost" || p.HasSubdomains() || strings.Contains(p.Host(), ".")
}
