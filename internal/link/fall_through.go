package link

import "strings"

// FallThroughURL returns the not-found URL with a visitor's path and query, which keep their bytes. Parameters that the
// not-found URL has itself win. It reports false for a path that [AppendPath] refuses.
func (s *Site) FallThroughURL(rawPath, query string) (string, bool) {
	address, safe := AppendPath(s.NotFoundURL, rawPath)
	if query == "" || strings.ContainsAny(address, "?#") {
		return forwardQuery(address, escapeQuery(query)), safe
	}
	return address + "?" + escapeQuery(query), safe
}

// WouldLoop reports whether a request that falls through to a not-found URL could come back to an edge for ever.
//
// That is certain if the URL is on a short domain. A short domain's "www." form, or any other host, may as well be a
// server of its own. So such a URL is refused only for a request that has itself arrived by such a name, and therefore
// may have fallen through before.
func (ds Domains) WouldLoop(notFoundURL, hostHeader string) bool {
	dest, err := ParseDestination(notFoundURL, nil)
	if err != nil || ds.Contains(dest) {
		return true
	}
	host := HostFromHeader(hostHeader)
	if _, exact := ds.ByHost(host); exact {
		return false
	}
	_, isWWW := ds.ByHostOrWWW(dest.Host)
	isEdgePort := dest.Port == 80 || dest.Port == 443 || dest.Port == ds.ForHostHeader(dest.Host).Port
	return isEdgePort && (isWWW || dest.Host == host)
}
