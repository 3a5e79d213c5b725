package link

import (
	"iter"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/edgelink/edgelink/internal/problem"
)

// MaxPatternBytes is the length limit of a pattern.
const MaxPatternBytes = 2048

// A Pattern matches destinations, in one of three ways:
//
//	example.com        that host, and the same with "www."
//	*.example.com      that host and all its subdomains
//	example.com/a?b=1  the URLs of that host with this prefix, if a boundary character or the end follows
//
// A pattern has no scheme, port, escapes or capital letters, so all spellings of a URL have the same pattern.
type Pattern string

// boundaries are the characters at which a prefix may end, so that /view/spam does not match /view/spammy.
const boundaries = "/?&#;"

var percentEscapes = regexp.MustCompile(`(%[0-9A-Fa-f]{2})+`)

// ParsePattern parses a host, a domain after "*.", or a URL. The text may be defanged; see [Refang].
func ParsePattern(given string) (Pattern, error) {
	invalid := func(format string, args ...any) (Pattern, error) {
		return "", problem.Invalid("pattern", "pattern_invalid", format, args...)
	}
	if len(given) > MaxURLBytes {
		return invalid("%.100q is too long", given)
	}
	plain := Refang(given)
	scheme, text, hasScheme := strings.Cut(plain, "://")
	hasScheme = hasScheme && !strings.ContainsAny(scheme, boundaries)
	if !hasScheme {
		scheme = "https"
		text = plain
	}
	text, hasSubdomains := strings.CutPrefix(strings.TrimPrefix(text, "*"), ".")
	if addr, err := netip.ParseAddr(text); err == nil && addr.Is6() {
		text = "[" + text + "]"
	}
	if !strings.ContainsAny(text, "/?#") {
		text += "/"
	}
	address := scheme + "://" + strings.TrimSuffix(text, "*")
	if _, ok := parseCanonical(address); !ok {
		u, err := parser.Parse(address)
		address = ""
		if err == nil {
			address = u.Scheme() + "://" + u.Host() + strings.TrimPrefix(u.Href(false), trimPath(u.Href(false)))
		}
	}
	p := PatternOf(address)
	host := p.Host()
	isBareWord := !hasScheme && !hasSubdomains && !strings.ContainsAny(host, ".:")
	switch {
	case !hostName.MatchString(host) || len(host) > maxHostBytes || isBareWord:
		return invalid(
			"%.100q is not a host or a web address; write it like example.com, *.example.com or example.com/path",
			given,
		)
	case len(p) > MaxPatternBytes:
		return invalid("%.100q is too long", given)
	case hasSubdomains && p.IsPrefix():
		return invalid("%.100q has both *. and a path; a prefix is for one host", given)
	case hasSubdomains:
		return "*." + p, nil
	default:
		return p, nil
	}
}

// trimPath returns the scheme and the authority of a serialised URL.
func trimPath(address string) string {
	_, rest, _ := strings.Cut(address, "://")
	authority, _, _ := strings.Cut(rest, "/")
	return address[:len(address)-len(rest)] + authority
}

// PatternOf returns the narrowest pattern that matches a stored destination, or "" if it is not an http(s) URL.
func PatternOf(destination string) Pattern { return patternOf(destination, cleanKeepingDotDot) }

// cleanKeepingDotDot is like [path.Clean], but does not resolve "..". In a stored destination, ".." can only be
// next to an escaped slash, where browsers do not resolve it either.
func cleanKeepingDotDot(file string) string {
	masked := strings.ReplaceAll(file, "..", "\x00")
	return strings.ReplaceAll(path.Clean(masked), "\x00", "..")
}

func patternOf(destination string, clean func(string) string) Pattern {
	host := HostOf(destination)
	if host == "" {
		return ""
	}
	file := destination[len(trimPath(destination)):]
	tail := ""
	if i := strings.IndexAny(file, "?#"); i >= 0 {
		tail = file[i:]
		file = file[:i]
	}
	file = strings.TrimSuffix(clean("/"+Unescape(file)), "/")
	return Pattern(host + strings.TrimRight(strings.ToLower(file+Unescape(tail)), boundaries))
}

// HostOf returns the host of a stored destination, or "" if it is not an http(s) URL.
func HostOf(destination string) string {
	scheme, host, _ := strings.Cut(trimPath(destination), "://")
	if scheme != "http" && scheme != "https" {
		return ""
	}
	if i := strings.LastIndexByte(host, ':'); i > strings.LastIndexByte(host, ']') {
		host = host[:i]
	}
	if strings.HasPrefix(host, "[::ffff:") {
		if addr, _ := netip.ParseAddr(strings.Trim(host, "[]")); addr.Is4In6() {
			return addr.Unmap().String()
		}
	}
	return strings.TrimRight(host, ".")
}

// TrimWWW removes every leading "www." from a host, but leaves at least two labels.
func TrimWWW(host string) string {
	for strings.HasPrefix(host, "www.") && strings.Count(host, ".") > 1 {
		host = host[len("www."):]
	}
	return host
}

// Unescape decodes the percent escapes in an address. A stray "%" stays as it is, and %00 becomes a space.
func Unescape(address string) string {
	if !strings.Contains(address, "%") {
		return address
	}
	return percentEscapes.ReplaceAllStringFunc(address, func(run string) string {
		decoded, _ := url.PathUnescape(run) // The match has only valid escapes.
		return strings.ReplaceAll(decoded, "\x00", " ")
	})
}

// Host returns the pattern's host, without any "*.".
func (p Pattern) Host() string {
	host := strings.TrimPrefix(string(p), "*.")
	if i := strings.IndexAny(host, "/?#"); i >= 0 {
		return host[:i]
	}
	return host
}

// HasSubdomains reports whether the pattern also matches the subdomains of its host.
func (p Pattern) HasSubdomains() bool { return strings.HasPrefix(string(p), "*.") }

// IsPrefix reports whether the pattern matches only some of its host's URLs.
func (p Pattern) IsPrefix() bool { return strings.ContainsAny(string(p), "/?#") }

// HasDotDot reports whether the pattern's path contains "..", as that of /a/..%2Fb does. Some servers
// read such a path as a page below /a, and others as /b.
func (p Pattern) HasDotDot() bool { return strings.Contains(string(p), "/..") }

// PatternsOf yields all patterns that match a stored destination, narrowest first. Matching a destination
// against a list of any length then takes only a few lookups.
func PatternsOf(destination string) iter.Seq[Pattern] {
	return func(yield func(Pattern) bool) {
		own := PatternOf(destination)
		host := own.Host()
		if host == "" || !own.yieldPrefixes(len(host)+1, yield) {
			return
		}
		if own.HasDotDot() && !patternOf(destination, path.Clean).yieldPrefixes(len(host)+1, yield) {
			return
		}
		if !Pattern(host).yieldPrefixes(len(host), yield) {
			return
		}
		for more := true; more; _, host, more = strings.Cut(host, ".") {
			if len(host) <= maxHostBytes && !yield(Pattern("*."+host)) {
				return
			}
		}
	}
}

// yieldPrefixes yields the pattern and its prefixes of at least the given length that end at a boundary, longest first.
// One that starts with "www." is also yielded without it. The result is false if yield has returned false.
func (p Pattern) yieldPrefixes(minLen int, yield func(Pattern) bool) bool {
	bare, www := strings.CutPrefix(string(p), "www.")
	for end := len(p); end >= minLen; end = strings.LastIndexAny(string(p[:min(end, MaxPatternBytes+5)]), boundaries) {
		if !yield(p[:end]) || www && !yield(Pattern(bare[:end-len("www.")])) {
			return false
		}
	}
	return true
}
