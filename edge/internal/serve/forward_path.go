package serve

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/edgelink/edgelink/internal/link"
)

// rawPath returns the request's path as the visitor sent it. nginx normalises the path that it passes on, and sends the
// original in a header.
func (x *exchange) rawPath() string {
	if target := x.r.Header.Get("X-Edgelink-Request-Uri"); x.behindNginx() && target != "" {
		path, _, _ := strings.Cut(target, "?")
		return path
	}
	return cmp.Or(x.r.URL.RawPath, x.r.URL.EscapedPath())
}

// takeRestOfPath sets x.restOfPath for a link that forwards paths, and applies the abuse desk's rules for that path to
// x.rec. No link answers for a path below the code that cannot be forwarded.
func (x *exchange) takeRestOfPath(code link.Candidate) error {
	rest := link.RestOfPath(x.rawPath(), code.Spellings[0])
	if !link.IsSafePath(rest) {
		if code.IsPrefix {
			x.rec = link.Record{}
		}
		return nil
	}
	rules, err := x.Resolver.PrefixRules()
	if err != nil {
		return err
	}
	x.restOfPath = rest
	x.rec = rules.Apply(x.rec, rest, x.r.URL.RawQuery)
	return nil
}

// forwardPath adds the rest of the request's path to the answer's location.
func (x *exchange) forwardPath(a link.Answer) link.Answer { return a.WithPath(x.restOfPath) }

// shortURL returns the link's own address, with the path and the query that the visitor brought.
func (x *exchange) shortURL() string {
	return x.domain.ShortURLWithPath(x.rec.Code, x.restOfPath, x.r.URL.RawQuery)
}

// signInQuery returns the query that carries the visitor's path and query through the sign-in page, with its "?".
func (x *exchange) signInQuery() string {
	query := url.Values{}
	if x.restOfPath != "" {
		query.Set("p", x.restOfPath)
	}
	if x.r.URL.RawQuery != "" {
		query.Set("q", x.r.URL.RawQuery)
	}
	return (&url.URL{RawQuery: query.Encode()}).String()
}
