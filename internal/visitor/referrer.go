package visitor

import (
	"cmp"
	"net/url"
	"strings"
)

// ReferrerHost returns the site that a Referer header names. The rest of the address
// may be private, and is left out.
func ReferrerHost(header string) string {
	scheme, rest, ok := strings.Cut(header, "://")
	if !ok {
		scheme = "https"
		rest = header
	}
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		rest = rest[:end]
	}
	u, err := url.Parse(scheme + "://" + rest)
	if err != nil {
		return ""
	}
	return strings.TrimPrefix(strings.TrimSuffix(strings.ToLower(u.Hostname()), "."), "www.")
}

// Channel returns the channel that a short link's query names.
func Channel(query string) string {
	values, _ := url.ParseQuery(query) // one bad pair leaves the others
	return cmp.Or(strings.TrimSpace(values.Get("utm_source")), strings.TrimSpace(values.Get("channel")))
}
