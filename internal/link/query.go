package link

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/edgelink/edgelink/internal/visitor"
)

// MaxQueryBytes is the length limit of a query that is forwarded, once encoded.
const MaxQueryBytes = 4096

// splitQuery splits a URL without decoding anything. The fragment keeps its "#".
func splitQuery(address string) (base string, pairs []string, fragment string) {
	if i := strings.IndexByte(address, '#'); i >= 0 {
		fragment = address[i:]
		address = address[:i]
	}
	base, query, _ := strings.Cut(address, "?")
	if query != "" {
		pairs = strings.Split(query, "&")
	}
	return base, pairs, fragment
}

// unescapeQuery decodes a name or a value of a query. It returns text unchanged if an escape is malformed.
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

// forwardQuery appends a visitor's query parameters to a destination, except those whose names the destination
// already has, and except the marker of a QR code. All parameters keep their bytes and their order.
func forwardQuery(destination, query string) string {
	base, pairs, fragment := splitQuery(destination)
	stored := make(map[string]bool, len(pairs))
	for _, pair := range pairs {
		stored[parameterName(pair)] = true
	}
	own := len(pairs)
	for pair := range strings.SplitSeq(query, "&") {
		if pair != "" && !visitor.IsScanMarker(pair) && !stored[parameterName(pair)] {
			pairs = append(pairs, pair)
		}
	}
	if len(pairs) == own {
		return destination
	}
	return base + "?" + strings.Join(pairs, "&") + fragment
}

// escapeQuery percent-encodes the bytes that a browser encodes in a query, including the "#" that would end it.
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
