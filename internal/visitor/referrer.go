package visitor

import (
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
