package columns

import (
	"encoding/json"
	"strings"
	"unicode"

	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/problem"
)

// An aliasList holds short URLs. It is exported as an array in JSON Lines, and with spaces between them in a table.
type aliasList []string

func (a aliasList) String() string { return strings.Join(a, " ") }

func aliasesOf(l *links.Link) any {
	if len(l.Aliases) == 0 {
		return nil
	}
	var shortURLs aliasList
	for _, alias := range l.Aliases {
		shortURLs = append(shortURLs, alias.ShortURL())
	}
	return shortURLs
}

// separatesURLs reports whether a character stands between the short URLs of one cell. No code contains any of these.
func separatesURLs(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",;|，；、", r) }

// Aliases returns the other addresses of a row's link. An alias that is only a code has no domain.
func (l *Layout) Aliases(r sheet.Row) (aliases []Address, _ error) {
	text := l.text(r, aliasesField)
	if (cell{text: text}).isPlaceholder() {
		return nil, nil
	}
	shortURLs := strings.FieldsFunc(text, separatesURLs)
	if strings.HasPrefix(text, "[") && json.Unmarshal([]byte(text), &shortURLs) != nil {
		return nil, problem.Invalid(aliasesField, "aliases_invalid",
			"%.60q in the column %.60q is not %v", text, aliasesField, problem.Errorf("a list of short URLs"))
	}
	if len(shortURLs) > links.MaxAliases {
		return nil, problem.Invalid(aliasesField, "too_many_aliases", "a row has at most %d aliases", links.MaxAliases)
	}
	for _, shortURL := range shortURLs {
		alias, err := parseShortURL(shortURL)
		if err != nil {
			return nil, err
		}
		aliases = append(aliases, alias)
	}
	return aliases, nil
}
