package takedown

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/publicsuffix"

	"github.com/edgelink/edgelink/internal/link"
)

// webAddress matches a web address, and captures an "@" on either side, which makes it part of an email address.
// A path ends at a space, a quote or Chinese punctuation.
var webAddress = regexp.MustCompile(`(?i)(@?)((?:https?://(?:\[[0-9a-f:.]+\]|[\pL\d_.-]*[\pL\d])|` +
	`(?:\*\.)?(?:[\p{Latin}\p{Cyrillic}\p{Greek}\d_-]+\.)+(?:xn--[a-z\d-]+|[a-z]{2,}|\p{Cyrillic}{2,})|` +
	`localhost|\d+(?:\.\d+){3})` +
	`(?::\d+)?(?:[/?][^\s"<>“”\x{3000}-\x{303f}\x{ff00}-\x{ff65}]*)?)(@?)`)

// adjoiningAddress matches an address that follows another without a space. It does not match an address in another's
// query, which has "=" or "/" before it.
var adjoiningAddress = regexp.MustCompile(`(?i)([\p{Han},;|(])(https?://|(?:[a-z\d-]+\.)+[a-z]{2,}/)`)

// hostWithWideDots matches a host that is written with Chinese full stops, which browsers take for dots.
var hostWithWideDots = regexp.MustCompile(`(?i)(?:^|://|[^a-z\d_/.=&?%-])[a-z\d_-]+(?:[.。．｡][a-z\d_-]+)+`)

var wideDots = strings.NewReplacer("。", ".", "．", ".", "｡", ".")

// spelledDot matches a dot that is written as a word.
var spelledDot = regexp.MustCompile(`(?i)([a-z\d]) dot ([a-z\d])`)

// chineseHost matches a host that is written in Chinese, with any words that run into it.
var chineseHost = regexp.MustCompile(`(?:^|[^\p{Han}/])(\p{Han}+\.(?:中国|中國|公司|网络|网址|香港|台灣|com|cn|net))`)

// disguisedHost matches a host with something in brackets where a dot might be, which [link.Refang] does not know.
var disguisedHost = regexp.MustCompile(`(?i)(?:^|[^a-z\d_/.=&?%-])((?:https?://)?[a-z\d_.-]*[a-z\d]` +
	`(?:[\[({<][^\s\])}>]{1,5}[\])}>][a-z\d][a-z\d_.-]*)+(?:/[!#-;=?-~]*)?)`)

// AddressesIn returns the distinct addresses in any text. Addresses with a scheme or a path come first,
// because a complaint's headers and signature are full of bare hosts.
func AddressesIn(text string) (found []string) {
	text = link.Refang(text)
	seen := map[string]bool{}
	add := func(address string) {
		if !seen[address] {
			seen[address] = true
			found = append(found, address)
		}
	}
	// A disguised host is kept whole, so that no part of it is taken for the address.
	rest := disguisedHost.ReplaceAllStringFunc(text, func(match string) string {
		add(disguisedHost.FindStringSubmatch(match)[1])
		return " "
	})
	for _, m := range chineseHost.FindAllStringSubmatch(rest, -1) {
		add(m[1])
	}
	// A Chinese full stop may as well end a sentence, and "dot" be a word, so both readings are looked up.
	dotted := hostWithWideDots.ReplaceAllStringFunc(spelledDot.ReplaceAllString(rest, "$1.$2"), wideDots.Replace)
	for _, reading := range []string{dotted, rest} {
		for _, address := range plainAddressesIn(reading) {
			isRewritten := reading != rest
			isPrefixOfFound := slices.ContainsFunc(found, startsWith(address))
			if isRewritten || hasFullHost(address) || !isPrefixOfFound {
				add(address)
			}
		}
	}
	isOneWord := len(strings.Fields(text)) == 1 && !strings.Contains(text, "@")
	startsWithOnlyAddress := len(found) == 1 && strings.HasPrefix(text, found[0]+"/")
	isWhole := len(found) == 0 || !strings.Contains(text, "/") || startsWithOnlyAddress
	if isOneWord && isWhole {
		return []string{text} // The text may be an id, or a host in any script.
	}
	// Addresses with a path come before bare hosts.
	slices.SortStableFunc(found, func(a, b string) int {
		return min(1, strings.Count(b, "/")) - min(1, strings.Count(a, "/"))
	})
	return found
}

func startsWith(prefix string) func(string) bool {
	return func(text string) bool { return strings.HasPrefix(text, prefix) }
}

func plainAddressesIn(text string) (found []string) {
	for _, m := range webAddress.FindAllStringSubmatch(adjoiningAddress.ReplaceAllString(text, "$1 $2"), -1) {
		address := strings.TrimRight(m[2], `.,;:!?'*|(`)
		for _, pair := range []string{"()", "[]"} {
			if !strings.Contains(address, pair[:1]) {
				address, _, _ = strings.Cut(address, pair[1:])
			}
		}
		isEmail := m[1]+m[3] != ""
		if !isEmail {
			found = append(found, address)
		}
	}
	return found
}

// privateSuffixes are the top-level names that are in use without being in the public DNS.
var privateSuffixes = []string{"example", "test", "invalid", "localhost", "local", "internal", "lan"}

// hasFullHost reports whether an address has a host that can exist. Any other host, as in https://spam, is
// more likely the remains of a host whose dot was disguised.
func hasFullHost(text string) bool {
	p, err := link.ParsePattern(text)
	if err != nil {
		return false
	}
	host := p.Host()
	if _, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil || host == "localhost" {
		return true
	}
	topLevel := host[strings.LastIndexByte(host, '.')+1:]
	_, isPublic := publicsuffix.PublicSuffix("example." + topLevel)
	return (topLevel != host || p.HasSubdomains()) && (isPublic || slices.Contains(privateSuffixes, topLevel))
}

// hasDottedHost reports whether an address has a host of more than one label, or an IP address or localhost.
func hasDottedHost(text string) bool {
	p, err := link.ParsePattern(text)
	return err == nil && (strings.Contains(p.Host(), ".") || hasFullHost(text))
}

// mayIncludeWords reports whether an address, taken from a longer text, begins with Chinese that may be no part of it.
func mayIncludeWords(address, text string) bool {
	first, _ := utf8.DecodeRuneInString(address)
	return unicode.Is(unicode.Han, first) && address != link.Refang(text)
}
