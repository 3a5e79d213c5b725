package link

import (
	"net/url"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

var (
	// hostInAddress finds the host of a URL, of a pattern or of a domain's name.
	hostInAddress = regexp.MustCompile(`^(?:https?://)?(?:\*\.)?([a-z0-9_.-]+)`)
	// escapedText matches a run of percent-encoded bytes outside ASCII.
	escapedText = regexp.MustCompile(`(%[89A-Fa-f][0-9A-Fa-f])+`)
)

// Readable returns a URL, a pattern or a host as a browser's address bar shows it, with international characters
// decoded. Characters that could make the address look like another stay encoded.
func Readable(address string) string {
	if at := hostInAddress.FindStringSubmatchIndex(address); at != nil {
		address = address[:at[2]] + readableHost(address[at[2]:at[3]]) + address[at[3]:]
	}
	return escapedText.ReplaceAllStringFunc(address, func(escaped string) string {
		text, _ := url.PathUnescape(escaped) // The match has only valid escapes.
		if !utf8.ValidString(text) || strings.ContainsFunc(text, isInvisible) {
			return escaped
		}
		return text
	})
}

func isInvisible(r rune) bool { return r != '\u200d' && (unicode.IsSpace(r) || !unicode.IsGraphic(r)) }

// readableHost decodes a Punycode host. To expose homograph attacks, it leaves a host encoded if it has letters
// that resemble Latin ones, unless its top-level domain has such letters too.
func readableHost(host string) string {
	if !strings.Contains(host, "xn--") {
		return host
	}
	text, err := idna.Display.ToUnicode(host)
	if err != nil {
		return host
	}
	resemblesLatin := func(r rune) bool {
		return unicode.In(r, unicode.Cyrillic, unicode.Greek, unicode.Armenian, unicode.Cherokee)
	}
	topLevel := text[strings.LastIndexByte(text, '.')+1:]
	if strings.ContainsFunc(text, resemblesLatin) && !strings.ContainsFunc(topLevel, resemblesLatin) {
		return host
	}
	return text
}
