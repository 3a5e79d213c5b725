package installation

import (
	"regexp"
	"strings"

	whatwg "github.com/nlnwa/whatwg-url/url"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// maxOriginBytes has room for a scheme, the longest host name and a port.
const maxOriginBytes = 300

var schemePattern = regexp.MustCompile(`^[a-z][a-z0-9+.-]{0,63}$`)

// parseScheme accepts a scheme in any case, with or without the "://" or ":" that follows it in a URL.
func parseScheme(text string) (string, error) {
	scheme := strings.ToLower(strings.TrimRight(text, ":/"))
	switch {
	case !schemePattern.MatchString(scheme):
		return "", problem.Invalid("", "scheme_invalid",
			"%.80q is not a scheme; give only the part of a URL before the colon, such as myapp", text)
	case link.IsUnsafeScheme(scheme):
		return "", problem.Invalid("", "scheme_unsafe",
			"the scheme %s: can never be allowed, because it can run code or read a visitor's files", scheme)
	case scheme == "http" || scheme == "https":
		return "", problem.Invalid("", "scheme_invalid", "http and https are always allowed, and are not listed")
	}
	return scheme, nil
}

// parseOrigin returns an origin as browsers send it in the Origin header. Schemes other than http and https are
// accepted for browser extensions and the web views of apps.
func parseOrigin(text string) (string, error) {
	if strings.Contains(text, "*") {
		return "", problem.Invalid("", "origin_invalid", "%.80q has a wildcard; list each origin in full", text)
	}
	invalid := problem.Invalid("", "origin_invalid",
		"%.80q is not an origin; write a scheme, a host and any port, like https://app.example.com", text)
	if len(text) > maxOriginBytes {
		return "", invalid
	}
	u, err := whatwg.Parse(text)
	if err != nil || u.Hostname() == "" || link.IsUnsafeScheme(u.Scheme()) || strings.Contains(u.Host(), ",") {
		return "", invalid
	}
	origin := u.Scheme() + "://" + u.Host()
	if len(origin) > maxOriginBytes {
		return "", invalid
	}
	if strings.TrimSuffix(u.Href(false), "/") != origin {
		return "", problem.Invalid("", "origin_invalid",
			"%.80q has more than an origin; browsers tell only %s", text, origin)
	}
	return origin, nil
}
