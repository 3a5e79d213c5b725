package link

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	whatwgerr "github.com/nlnwa/whatwg-url/errors"
	whatwg "github.com/nlnwa/whatwg-url/url"

	"github.com/edgelink/edgelink/internal/problem"
)

// MaxURLBytes is the length limit of a destination, after encoding.
const MaxURLBytes = 8192

// A Destination is a URL that a link may lead to.
type Destination struct {
	// URL is serialised as a browser would, which makes it printable ASCII.
	URL string
	// Host and Port are set for http and https URLs only.
	Host string
	Port int
}

// parser follows the URL Standard, which escapes a caret in a path.
var parser = whatwg.NewParser(whatwg.WithPathPercentEncodeSet(whatwg.PathPercentEncodeSet.Set('^')))

var (
	schemePrefix = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]*):`)
	hostAndPort  = regexp.MustCompile(`^(?i:localhost|[^:]+\.[^:]+):\d+([/?#]|$)`)
	pathOnly     = regexp.MustCompile(`^https:///[^/]`)
	schemeTwice  = regexp.MustCompile(`^(?i)https?:/*https?(:/|//)`)
	secondURL    = regexp.MustCompile(`(?i)[\s\p{Z}]https?://`)
	lineBreaks   = strings.NewReplacer("\t", "", "\n", "", "\r", "")
)

// ParseDestination validates and normalises a URL that a user has entered. It accepts http, https
// and the given lower-case schemes.
func ParseDestination(raw string, schemes []string) (Destination, error) {
	// Parsing can shorten a URL, but it does not halve a real one.
	if len(raw) > 2*MaxURLBytes {
		return Destination{}, urlTooLongError(len(raw))
	}
	if d, ok := parseCanonical(raw); ok {
		return d, nil
	}
	return parseDestination(raw, schemes)
}

// parseDestination is the slow path of [ParseDestination], which uses the full URL parser.
func parseDestination(raw string, schemes []string) (Destination, error) {
	raw = strings.TrimFunc(raw, func(r rune) bool { return r <= ' ' || unicode.IsSpace(r) })
	switch {
	case raw == "":
		return Destination{}, problem.Invalid("url", "url_missing", "a link needs a url to lead to")
	case schemeTwice.MatchString(raw):
		return Destination{}, problem.Invalid("url", "url_invalid",
			"the url has http:// or https:// twice at its start")
	case secondURL.MatchString(raw):
		return Destination{}, problem.Invalid("url", "url_invalid",
			"there are two urls with a space between them; give one")
	}
	raw = lineBreaks.Replace(raw)

	scheme := ""
	if m := schemePrefix.FindStringSubmatch(raw); m != nil {
		scheme = strings.ToLower(m[1])
	}
	web := scheme == "http" || scheme == "https"
	bare := false
	switch {
	case web || slices.Contains(schemes, scheme):
	case scheme == "" || hostAndPort.MatchString(raw):
		raw = "https://" + raw
		web = true
		bare = true
	case IsUnsafeScheme(scheme):
		return Destination{}, problem.Invalid("url", "url_scheme", "a link can never lead to a %s: URL", scheme)
	default:
		return Destination{}, problem.Invalid("url", "url_scheme",
			"the scheme %.64s: is not allowed; an admin can allow it in the installation's settings", scheme)
	}

	u, err := parser.Parse(raw)
	if err != nil {
		return Destination{}, parseError(err)
	}
	d := Destination{URL: u.Href(false)}
	switch {
	case u.Username() != "" || u.Password() != "":
		return Destination{}, problem.Invalid("url", "url_credentials",
			"the url has a user name or password before its host, which hides that it leads to %.253s", u.Hostname())
	case bare && (pathOnly.MatchString(raw) || !strings.ContainsAny(u.Hostname(), ".:") && u.Hostname() != "localhost"):
		return Destination{}, problem.Invalid("url", "url_invalid",
			"the url has neither a scheme nor a full host name; write it like https://example.com/page")
	case bare && u.IsIPv4() && !strings.HasPrefix(raw, "https://"+u.Hostname()):
		return Destination{}, problem.Invalid("url", "url_invalid",
			"the url is a number; write it like https://example.com/page")
	case len(d.URL) > MaxURLBytes:
		return Destination{}, urlTooLongError(len(d.URL))
	}
	if web {
		d.Host = strings.TrimSuffix(u.Hostname(), ".")
		d.Port = u.DecodedPort()
	}
	return d, nil
}

// parseError turns a parser error into a message that names the faulty part of the URL in everyday words.
func parseError(cause error) error {
	kind := strings.ToLower(string(whatwgerr.Type(cause)))
	switch {
	case whatwgerr.Type(cause) == whatwgerr.HostMissing:
		return problem.Invalid("url", "url_invalid", "the url has no host; write it like https://example.com/page")
	case strings.Contains(kind, "port"):
		return problem.Invalid("url", "url_invalid", "the url's port, after the colon, is not a number up to 65535")
	case strings.Contains(kind, "ipv"):
		return problem.Invalid("url", "url_invalid", "the url's host looks like an IP address, but is not a valid one")
	default:
		return problem.Invalid("url", "url_invalid",
			"the url's host has a space or a character that no host name can have")
	}
}

// IsUnsafeScheme reports whether URLs of the scheme can run code or read from the visitor's machine.
// No setting can allow such a scheme.
func IsUnsafeScheme(scheme string) bool {
	switch scheme {
	case "javascript", "livescript", "vbscript", "data", "blob", "file", "filesystem":
		return true
	case "jar", "mhtml", "view-source": // These wrap another URL, which may have any scheme.
		return true
	}
	return false
}

func urlTooLongError(n int) error {
	return problem.Invalid("url", "url_too_long", "the url has %d bytes once encoded; the limit is %d", n, MaxURLBytes)
}
