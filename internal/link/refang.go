package link

import (
	"regexp"
	"strings"
)

// bracketed returns a regular expression for inside within any kind of brackets, with the spaces around them.
func bracketed(inside string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)[ \t]*[\[({<（【][ \t]*(?:` + inside + `)[ \t]*[\])}>）】][ \t]*`)
}

// defangings lists the ways in which abuse reports defang an address, each with the text that it stands for.
var defangings = []struct {
	defanged *regexp.Regexp
	plain    string
}{
	{bracketed(`\.|dot|。|点|點`), "."},
	{bracketed(`://`), "://"},
	{bracketed(`:`), ":"},
	{bracketed(`/`), "/"},
	{regexp.MustCompile(`\\\.`), "."},
	{regexp.MustCompile(`:\\/\\/`), "://"},
	{regexp.MustCompile(`(?i)(^|[^a-z0-9/=])h(?:xx|\*\*|__)p(s?://)`), "${1}http$2"},
}

// Refang restores a URL that was defanged to make it unclickable, as in hxxp://spam[.]example.
func Refang(text string) string {
	text = strings.TrimSpace(text)
	if !strings.ContainsAny(text, `[({<（【\*`) && !strings.Contains(text, "__") &&
		!strings.Contains(strings.ToLower(text), "hxx") {
		return text // This fast path matters for feeds, which have millions of lines.
	}
	for _, defanging := range defangings {
		text = defanging.defanged.ReplaceAllString(text, defanging.plain)
	}
	return text
}
