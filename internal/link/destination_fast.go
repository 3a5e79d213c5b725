package link

import "strings"

// The characters that the URL parser leaves unchanged in a host, and in a path with its query and fragment.
const (
	canonicalHostChars = "abcdefghijklmnopqrstuvwxyz0123456789.-"
	canonicalPathChars = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~!$&()*+,;=:@/?%#"
)

// parseCanonical is the fast path of [ParseDestination], for an ordinary URL that the parser would return
// unchanged. It reports false for any URL that the parser might change or refuse.
func parseCanonical(raw string) (d Destination, ok bool) {
	scheme, rest, _ := strings.Cut(raw, "://")
	host, path, hasPath := strings.Cut(rest, "/")
	d = Destination{URL: raw, Host: host}
	switch scheme {
	case "https":
		d.Port = 443
	case "http":
		d.Port = 80
	default:
		return d, false
	}
	if !hasPath || len(raw) > MaxURLBytes || !isCanonicalHost(host) || !containsOnly(path, canonicalPathChars) {
		return d, false
	}
	segments, _, _ := strings.Cut(rest[len(host):], "?")
	mayHaveDotSegment := strings.Contains(segments, "/.") || strings.Contains(segments, "/%2")
	endsInDelimiter := strings.HasSuffix(raw, "#") || strings.HasSuffix(raw, "?")
	return d, !mayHaveDotSegment && !endsInDelimiter
}

// isCanonicalHost reports whether host is certain to be a domain name that the parser leaves unchanged.
func isCanonicalHost(host string) bool {
	// If the last label does not start with a letter, the host may be an IPv4 address.
	lastLabel := host[strings.LastIndexByte(host, '.')+1:]
	if lastLabel == "" || lastLabel[0] < 'a' {
		return false
	}
	if host == "http" || host == "https" { // The URL has its scheme twice.
		return false
	}
	hasEmptyLabel := host[0] == '.' || strings.Contains(host, "..")
	mayBePunycode := strings.Contains(host, "--")
	return !hasEmptyLabel && !mayBePunycode && containsOnly(host, canonicalHostChars)
}

func containsOnly(text, allowed string) bool { return strings.Trim(text, allowed) == "" }
