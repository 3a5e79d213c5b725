package visitor

import (
	"cmp"
	"net/url"
	"strings"
)

// ReferrerHost returns the host in a Referer header, without "www.". It drops the rest of the URL,
// which may be private.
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

// Channel returns the marketing channel in a short link's query: its utm_source, or else its channel parameter.
func Channel(query string) string {
	values, _ := url.ParseQuery(query) // A malformed pair does not affect the others.
	return cmp.Or(strings.TrimSpace(values.Get("utm_source")), strings.TrimSpace(values.Get("channel")))
}
