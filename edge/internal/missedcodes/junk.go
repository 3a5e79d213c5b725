package missedcodes

import (
	"path"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/wire"
)

// Vulnerability scanners pose as browsers, and are recognised by what they ask for. Browsers also ask for a site's
// icons by themselves.
var (
	junkPrefixes = strings.Fields(`. wp- wordpress/ cgi-bin phpmyadmin phpinfo actuator/ vendor/ node_modules/ boaform/
		autodiscover/ server-status _profiler _ignition apple-touch-icon favicon`)
	junkExtensions = strings.Fields(
		`.php .asp .aspx .axd .jsp .cgi .action .env .ini .conf .config .yml .yaml .json .xml
		.txt .log .sql .db .bak .old .swp .pem .key .sh .tar .gz .tgz .rar .7z .js .css .map .ico .webmanifest`,
	)
)

// CodeOf returns the code that a decoded path asks for. It reports false for a path that cannot be a code, that looks
// like a scanner's probe, or that may identify a person by an email address or a long token.
func CodeOf(urlPath string) (code string, worthListing bool) {
	codes := link.CandidateCodes(urlPath)
	if len(codes) == 0 || len(codes[0]) > wire.MaxMissedCodeBytes {
		return "", false
	}
	for segment := range strings.SplitAfterSeq(strings.ToLower(codes[0]), "/") {
		if isJunk(segment) || strings.LastIndexByte(segment, '@') > 0 {
			return "", false
		}
	}
	return codes[0], true
}

// isJunk takes a segment of a path in lower case, with the slash that follows it.
func isJunk(segment string) bool {
	begins := func(prefix string) bool { return strings.HasPrefix(segment, prefix) }
	extension := path.Ext(strings.TrimSuffix(segment, "/"))
	return slices.ContainsFunc(junkPrefixes, begins) || slices.Contains(junkExtensions, extension)
}
