package link

import (
	"regexp"
	"strings"
)

// bracketed matches a word or a mark in any brackets, with any spaces beside them.
func bracketed(inside string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)[ \t]*[\[({<（【][ \t]*(?:` + inside + `)[ \t]*[\])}>）】][ \t]*`)
}

// fangs are the ways in which complaints make an address harmless, each with the text that it stands for.
var fangs = []struct {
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

// Refang undoes what makes a URL harmless in a complaint, as in hxxp://spam[.]example.
func Refang(text string) string {
	text = strings.TrimSpace(text)
	if !strings.ContainsAny(text, `[({<（【\*`) && !strings.Contains(text, "__") &&
		!strings.Contains(strings.ToLower(text), "hxx") {
		return text // This spares the millions of lines of a feed the regular expressions.
	}
	for _, fang := range fangs {
		text = fang.defanged.ReplaceAllString(text, fang.plain)
	}
	return text
}
