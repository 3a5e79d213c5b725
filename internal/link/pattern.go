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

// A Pattern names destinations, in one of three ways:
//
//	example.com        that host, and the same with "www."
//	*.example.com      that host and all below it
//	example.com/a?b=1  the URLs of that host that begin so, up to a boundary
//
// It has no scheme or port, no escapes and no capitals. So a URL has just one
// pattern of its own, however it is spelled.
type Pattern string

// boundaries are where a prefix may end, so that /view/spam is not /view/spammy.
const boundaries = "/?&#;"

var escape = regexp.MustCompile(`(%[0-9A-Fa-f]{2})+`)

// ParsePattern reads a host, a domain after "*.", or a URL.
func ParsePattern(given string) (Pattern, error) {
	invalid := func(format string, args ...any) (Pattern, error) {
		return "", problem.Invalid("pattern", "pattern_invalid", format, args...)
	}
	if len(given) > MaxURLBytes {
		return invalid("%.100q is too long", given)
	}
	plain := Refang(given)
	scheme, text, whole := strings.Cut(plain, "://")
	if whole = whole && !strings.ContainsAny(scheme, boundaries); !whole {
		scheme = "https"
		text = plain
	}
	text, below := strings.CutPrefix(strings.TrimPrefix(text, "*"), ".")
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
	switch p := PatternOf(address); {
	case !hostName.MatchString(p.Host()) || len(p.Host()) > maxHostBytes || !whole && !below && !strings.ContainsAny(p.Host(), ".:"):
		return invalid(
			"%.100q is not a host or a web address; write it like example.com, *.example.com or example.com/path",
			given,
		)
	case len(p) > MaxPatternBytes:
		return invalid("%.100q is too long", given)
	case below && p.IsPrefix():
		return invalid("%.100q has both *. and a path; a prefix is for one host", given)
	case below:
		return "*." + p, nil
	default:
		return p, nil
	}
}

// trimPath returns a serialised URL up to its path.
func trimPath(address string) string {
	_, rest, _ := strings.Cut(address, "://")
	authority, _, _ := strings.Cut(rest, "/")
	return address[:len(address)-len(rest)] + authority
}

// PatternOf returns the narrowest pattern of a stored destination, and "" for one
// that is not on the web.
func PatternOf(destination string) Pattern {
	return patternOf(
		destination,
		func(file string) string { // a stored ".." is beside an escaped slash, and browsers leave it
			return strings.ReplaceAll(path.Clean(strings.ReplaceAll(file, "..", "\x00")), "\x00", "..")
		},
	)
}

func patternOf(destination string, clean func(string) string) Pattern {
	host := HostOf(destination)
	if host == "" {
		return ""
	}
	file := destination[len(trimPath(destination)):]
	tail := ""
	if i := strings.IndexAny(file, "?#"); i >= 0 {
		file, tail = file[:i], file[i:]
	}
	file = strings.TrimSuffix(clean("/"+Unescape(file)), "/")
	return Pattern(host + strings.TrimRight(strings.ToLower(file+Unescape(tail)), boundaries))
}

// HostOf returns the host of a stored destination, and "" for one that is not on the web.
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

// TrimWWW returns a host without any "www.", short of its top-level domain.
func TrimWWW(host string) string {
	for strings.HasPrefix(host, "www.") && strings.Count(host, ".") > 1 {
		host = host[len("www."):]
	}
	return host
}

// Unescape returns the text that an address's escapes stand for. A stray "%" stays.
func Unescape(address string) string {
	if !strings.Contains(address, "%") {
		return address
	}
	return escape.ReplaceAllStringFunc(address, func(run string) string {
		decoded, _ := url.PathUnescape(run) // it has nothing but escapes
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

// HasSubdomains reports whether the pattern is for a whole domain.
func (p Pattern) HasSubdomains() bool { return strings.HasPrefix(string(p), "*.") }

// IsPrefix reports whether the pattern is for only some of its host's URLs.
func (p Pattern) IsPrefix() bool { return strings.ContainsAny(string(p), "/?#") }

// HasDotDot reports whether the pattern's path has a "..", as from /a/..%2Fb. Some servers
// take that for a page below /a, and others for /b.
func (p Pattern) HasDotDot() bool { return strings.Contains(string(p), "/..") }

// PatternsOf yields all the patterns that a stored destination matches, the narrowest
// first. Matching a list of any length is then a few look-ups in it.
func PatternsOf(destination string) iter.Seq[Pattern] {
	return func(yield func(Pattern) bool) {
		own := PatternOf(destination)
		host := own.Host()
		if host == "" || !own.prefixes(len(host)+1, yield) {
			return
		}
		if own.HasDotDot() && !patternOf(destination, path.Clean).prefixes(len(host)+1, yield) ||
			!Pattern(host).prefixes(len(host), yield) {
			return
		}
		for more := true; more; _, host, more = strings.Cut(host, ".") {
			if len(host) <= maxHostBytes && !yield(Pattern("*."+host)) {
				return
			}
		}
	}
}

// prefixes yields those of at least the given length, each also without a "www.".
func (p Pattern) prefixes(least int, yield func(Pattern) bool) bool {
	bare, www := strings.CutPrefix(string(p), "www.")
	for end := len(p); end >= least; end = strings.LastIndexAny(string(p[:min(end, MaxPatternBytes+5)]), boundaries) {
		if !yield(p[:end]) || www && !yield(Pattern(bare[:end-len("www.")])) {
			return false
		}
	}
	return true
}
