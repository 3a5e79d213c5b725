package columns

import (
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
)

// A Source is the shortener that a file is from, and empty for anybody's sheet.
type Source string

// Own is an export of Edgelink's.
const (
	Own    Source = "edgelink"
	bitly  Source = "bitly"
	dub    Source = "dub"
	shlink Source = "shlink"
	yourls Source = "yourls"
)

// A dialect is a header by which a source is known.
type dialect struct {
	source Source
	// sign is folded names, all of which the header has.
	sign string
	// means has the fields of the names that mean something else in other sheets.
	means map[string]string
	order sheet.Order
}

var dialects = []dialect{
	{Own, "shorturl url state updatedat domain code", nil, ""},
	{shlink, "shortcode longurl visits", nil, ""},
	{bitly, "link destinationurl datecreated title status", map[string]string{"link": shortURLField}, sheet.MonthFirst},
	{bitly, "bitlink longurl", nil, sheet.MonthFirst},
	{dub, "shortlink destinationurl createdat", map[string]string{"key": codeField}, ""},
	{dub, "link url createdat clicks", map[string]string{"link": shortURLField, "key": codeField}, ""},
	{yourls, "source target hits", map[string]string{"source": codeField}, ""},
	{yourls, "keyword url timestamp", map[string]string{"keyword": codeField, "timestamp": "created_at"}, ""},
}

func dialectOf(names []string) dialect {
	for _, d := range dialects {
		if !slices.ContainsFunc(
			strings.Fields(d.sign),
			func(name string) bool { return !slices.Contains(names, name) },
		) {
			return d
		}
	}
	return dialect{}
}

// IsProviders reports whether a host is a service's own, which its users cannot take along.
func IsProviders(host string) bool {
	return slices.Contains([]string{"bit.ly", "bitly.com", "bitly.is", "j.mp", "dub.sh", "dub.link"}, host)
}
