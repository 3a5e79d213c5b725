package visitor

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
)

// ScanMarker is the query parameter, without a value, that marks the short URL in a QR code. It is also the name of
// the channel in which the code's scans are counted.
const ScanMarker = "qr"

// IsScanMarker reports whether a pair of a query is the [ScanMarker]. An app that rewrites the URL may add the "=".
func IsScanMarker(pair string) bool { return pair == ScanMarker || pair == ScanMarker+"=" }

// Channel returns the marketing channel in a short link's query: its utm_source, or else its channel parameter, or else
// the [ScanMarker].
func Channel(query string) string {
	values, _ := url.ParseQuery(query) // A malformed pair does not affect the others.
	named := cmp.Or(strings.TrimSpace(values.Get("utm_source")), strings.TrimSpace(values.Get("channel")))
	if named == "" && slices.Contains(values[ScanMarker], "") {
		return ScanMarker
	}
	return named
}
