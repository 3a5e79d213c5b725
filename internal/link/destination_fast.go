package link

import "strings"

// parseCanonical takes the usual URL that the parser would leave as it is, for a small part of
// the cost. It passes on anything that might need a second look.
func parseCanonical(raw string) (d Destination, ok bool) {
	scheme, rest, _ := strings.Cut(raw, "://")
	host, path, hasPath := strings.Cut(rest, "/")
	switch d = (Destination{URL: raw, Host: host}); scheme {
	case "https":
		d.Port = 443
	case "http":
		d.Port = 80
	}
	// A last label that begins with a digit may be a number, which makes an address.
	last := host[strings.LastIndexByte(host, '.')+1:]
	ok = d.Port != 0 && hasPath && len(raw) <= MaxURLBytes && last != "" && last[0] >= 'a' &&
		host != "http" && host != "https" &&
		only(
			host,
			"abcdefghijklmnopqrstuvwxyz0123456789.-",
		) && host[0] != '.' && !strings.Contains(host, "..") && !strings.Contains(host, "--") &&
		only(path, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~!$&()*+,;=:@/?%#")
	segments, _, _ := strings.Cut(rest[len(host):], "?")
	return d, ok && !strings.Contains(segments, "/.") && !strings.Contains(segments, "/%2") &&
		!strings.HasSuffix(raw, "#") &&
		!strings.HasSuffix(raw, "?")
}

func only(text, allowed string) bool { return strings.Trim(text, allowed) == "" }
