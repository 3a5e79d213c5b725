package columns

import (
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
)

// A Source is the shortener that exported a file. It is empty for a file that is not recognized.
type Source string

// Own is the source of Edgelink's own exports.
const (
	Own    Source = "edgelink"
	bitly  Source = "bitly"
	dub    Source = "dub"
	shlink Source = "shlink"
	yourls Source = "yourls"
)

// A dialect describes the header of one source's exports.
type dialect struct {
	source Source
	// signature holds the folded column names that identify the dialect. The header must have them all.
	signature string
	// overrides maps the column names that have a special meaning in this dialect to their fields.
	overrides map[string]string
	order     sheet.Order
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

// dialectOf returns the first dialect that matches a header's folded names, or the zero dialect.
func dialectOf(names []string) dialect {
	isMissing := func(name string) bool { return !slices.Contains(names, name) }
	for _, d := range dialects {
		if !slices.ContainsFunc(strings.Fields(d.signature), isMissing) {
			return d
		}
	}
	return dialect{}
}

// IsProviders reports whether a host belongs to a hosted shortener, so that its users cannot move it to Edgelink.
func IsProviders(host string) bool {
	return slices.Contains([]string{"bit.ly", "bitly.com", "bitly.is", "j.mp", "dub.sh", "dub.link"}, host)
}
