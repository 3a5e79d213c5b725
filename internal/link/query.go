package link

import (
	"fmt"
	"net/url"
	"strings"
)

// MaxQueryBytes is the length limit of a query that is forwarded, once encoded.
const MaxQueryBytes = 4096

// splitQuery takes a URL apart without decoding anything. The fragment has its "#".
func splitQuery(address string) (base string, pairs []string, fragment string) {
	if i := strings.IndexByte(address, '#'); i >= 0 {
		address, fragment = address[:i], address[i:]
	}
	base, query, _ := strings.Cut(address, "?")
	if query != "" {
		pairs = strings.Split(query, "&")
	}
	return base, pairs, fragment
}

// unescapeQuery leaves text as it is if its escapes are broken.
func unescapeQuery(text string) string {
	if decoded, err := url.QueryUnescape(text); err == nil {
		return decoded
	}
	return text
}

func parameterName(pair string) string {
	name, _, _ := strings.Cut(pair, "=")
	return unescapeQuery(name)
}

// forwardQuery returns a destination with those pairs of a visitor's query whose names
// it does not have. Both keep their bytes and their order.
func forwardQuery(destination, query string) string {
	base, pairs, fragment := splitQuery(destination)
	stored := make(map[string]bool, len(pairs))
	for _, pair := range pairs {
		stored[parameterName(pair)] = true
	}
	own := len(pairs)
	for pair := range strings.SplitSeq(query, "&") {
		if pair != "" && !stored[parameterName(pair)] {
			pairs = append(pairs, pair)
		}
	}
	if len(pairs) == own {
		return destination
	}
	return base + "?" + strings.Join(pairs, "&") + fragment
}

// escapeQuery escapes what a browser would have, and what would end the query.
func escapeQuery(query string) string {
	escaped := make([]byte, 0, len(query))
	for _, c := range []byte(query) {
		if c <= ' ' || c > '~' || strings.IndexByte(`"#<>`, c) >= 0 {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}
