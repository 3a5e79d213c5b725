package link

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/edgelink/edgelink/internal/problem"
)

const (
	// MaxPathBytes is the length limit of a path that is forwarded, once encoded.
	MaxPathBytes = 4096
	// maxForwardingParts limits the parts of a code that forwards paths, and so the prefixes that one request looks up.
	maxForwardingParts = 8
	// maxEncodings is how many times over a forwarded path may be percent-encoded.
	maxEncodings = 3
)

// ForwardsPath reports whether the link also answers for the paths below its code.
func (r Record) ForwardsPath() bool { return r.behaviour().ForwardPath }

// ValidateForwardingCode returns an error if a link with the code cannot forward paths.
func ValidateForwardingCode(code string) error {
	if parts := strings.Count(code, "/") + 1; parts > maxForwardingParts {
		return problem.Invalid("forward_path", "code_too_deep",
			"the code has %d parts between slashes; a link that forwards paths can have %d", parts, maxForwardingParts)
	}
	return nil
}

// RestOfPath returns what follows a code in a path that is still percent-encoded, from the next slash on. It returns ""
// if the path does not begin with the code, or if only slashes follow.
func RestOfPath(rawPath, code string) string {
	codeParts := strings.Count(code, "/") + 1
	parts := strings.SplitN(strings.TrimLeft(rawPath, "/"), "/", codeParts+1)
	if len(parts) <= codeParts || strings.Trim(parts[codeParts], "/") == "" {
		return ""
	}
	if Unescape(strings.Join(parts[:codeParts], "/")) != code {
		return ""
	}
	return "/" + parts[codeParts]
}

// EscapePath percent-encodes the bytes that cannot stand in a URL's path, among them a "%" that begins no escape. It
// keeps all other bytes, and so the escapes that the path already has.
func EscapePath(rawPath string) string {
	escaped := make([]byte, 0, len(rawPath))
	for i, c := range []byte(rawPath) {
		if c <= ' ' || c > '~' || strings.IndexByte(`"#<>?\`, c) >= 0 || c == '%' && !beginsWithEscape(rawPath[i:]) {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}

func beginsWithEscape(text string) bool {
	return len(text) >= 3 && strings.Trim(text[1:3], "0123456789ABCDEFabcdef") == ""
}

// IsSafePath reports whether a path may be added to a destination: it is not too long, and no server would read it as
// a way to a parent directory or to another host.
func IsSafePath(rawPath string) bool {
	if !strings.HasPrefix(rawPath, "/") || len(EscapePath(rawPath)) > MaxPathBytes {
		return false
	}
	decoded := decodeLeniently(rawPath)
	if decoded != Unescape(decoded) || strings.HasPrefix(decoded, "//") {
		return false
	}
	return !slices.ContainsFunc(segmentsOf(decoded), isOnlyDots)
}

// isOnlyDots ignores spaces, which Windows trims from a file's name.
func isOnlyDots(segment string) bool {
	return strings.Contains(segment, ".") && strings.Trim(segment, ". ") == ""
}

// lenientSpellings replaces what some servers read as a slash or a dot: a backslash, and overlong forms of UTF-8.
var lenientSpellings = strings.NewReplacer(`\`, "/", "\xc0\xaf", "/", "\xc1\x9c", "/", "\xc0\xae", ".")

// decodeLeniently returns a path as the most lenient server would read it. Such a server decodes more than once, takes
// full-width characters for ASCII, and drops control characters.
func decodeLeniently(path string) string {
	for range maxEncodings {
		path = lenientSpellings.Replace(norm.NFKC.String(Unescape(path)))
	}
	return strings.Join(strings.FieldsFunc(path, unicode.IsControl), "")
}

// segmentsOf splits a decoded path at its slashes. It cuts each segment's parameters off, as Java's servers do.
func segmentsOf(decoded string) []string {
	segments := strings.Split(decoded, "/")
	for i, segment := range segments {
		if end := strings.IndexAny(segment, ";?#"); end >= 0 {
			segments[i] = segment[:end]
		}
	}
	return segments
}

// AppendPath adds a visitor's path to a destination's, before the query and the fragment. It returns the destination
// unchanged, and false, if the path is not safe or the destination has no path to add to, as with a mailto: URL.
func AppendPath(destination, rawPath string) (string, bool) {
	end := strings.IndexAny(destination, "?#")
	if end < 0 {
		end = len(destination)
	}
	base := destination[:end]
	_, afterScheme, _ := strings.Cut(base, ":")
	// After "myapp://", the path's first segment would become the host.
	hasPath := strings.HasPrefix(afterScheme, "/") && afterScheme != "//"
	if !hasPath || !IsSafePath(rawPath) {
		return destination, false
	}
	return strings.TrimSuffix(base, "/") + EscapePath(rawPath) + destination[end:], true
}

// WithPath returns the answer with a visitor's path added to its location. The target stays as it is, so that
// statistics do not get a destination for each path.
func (a Answer) WithPath(rawPath string) Answer {
	if rawPath != "" && a.Location != "" {
		a.Location, _ = AppendPath(a.Location, rawPath) // A destination that takes no path is still the answer.
	}
	return a
}

// ShortURLWithPath is [Domain.ShortURLWithQuery] with a visitor's path below the code. It leaves out an unsafe path.
func (d Domain) ShortURLWithPath(code, rawPath, query string) string {
	address, _ := AppendPath(d.ShortURLWithQuery(code, query), rawPath)
	return address
}
