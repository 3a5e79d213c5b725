package page

import (
	"embed"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"golang.org/x/text/language"
)

//go:embed languages
var catalogFiles embed.FS

// DefaultLanguage is for a domain that has chosen none.
const DefaultLanguage = "en"

// maxAcceptLanguageBytes bounds the part of an Accept-Language header that is parsed.
const maxAcceptLanguageBytes = 256

// Languages returns the codes of the languages that the pages have. nginx/nginx.conf lists them too.
func Languages() []string { return []string{"en", "zh", "es", "fr", "de", "pt", "ja"} }

// A catalog holds all texts of one language.
type catalog struct {
	// Tag is the language's tag in HTML and in headers.
	Tag              string            `json:"tag"`
	Pages            map[Kind]text     `json:"pages"`
	Labels           map[string]string `json:"labels"`
	ReportCategories map[string]string `json:"report_categories"`
}

type text struct {
	Title   string `json:"title"`
	Message string `json:"message"`
}

// catalogs returns the catalog of each of the [Languages].
var catalogs = sync.OnceValue(func() map[string]*catalog {
	all := map[string]*catalog{}
	for _, code := range Languages() {
		c, err := readCatalog(code)
		if err != nil {
			panic(fmt.Sprintf("page: %v", err)) // The files are part of the program.
		}
		all[code] = c
	}
	return all
})

func readCatalog(code string) (c *catalog, _ error) {
	data, err := catalogFiles.ReadFile("languages/" + code + ".json")
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, &c)
	return c, err
}

// negotiate returns the language with the highest weight in an Accept-Language header that the pages have, or else
// the fallback. A region or a script makes no difference.
func negotiate(header, fallback string) string {
	if len(header) > maxAcceptLanguageBytes {
		header = header[:max(0, strings.LastIndexByte(header[:maxAcceptLanguageBytes], ','))]
	}
	accepted, _, _ := language.ParseAcceptLanguage(header) // A malformed header accepts no language.
	for _, tag := range accepted {
		base, _, _ := tag.Raw()
		if catalogs()[base.String()] != nil {
			return base.String()
		}
	}
	return fallback
}
