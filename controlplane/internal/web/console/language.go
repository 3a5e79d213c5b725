package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"strings"
	"time"

	"golang.org/x/text/feature/plural"
	tags "golang.org/x/text/language"
	"golang.org/x/text/language/display"
	"golang.org/x/text/message"
	"golang.org/x/text/message/catalog"
)

// A language holds the console's texts and templates in one language. Its file in languages/ has sentences, keyed by
// their English text, and names, keyed by kind and value, as in "state.active". The English file needs only the names,
// and the singular form of each sentence that begins with a count.
type language struct {
	code string
	// Tag is for the lang attribute.
	Tag     tags.Tag
	words   map[string]string
	printer *message.Printer
	regions display.Namer
	// translations returns the translations of the domain packages' messages.
	translations func() []translation
	// pages has the templates, each parsed when it is first shown.
	pages map[string]func() *template.Template
}

type languages struct{ english, chinese *language }

func newLanguages(a assets) languages {
	return languages{
		english: newLanguage("en", tags.English, display.English, a),
		chinese: newLanguage("zh", tags.SimplifiedChinese, display.SimplifiedChinese, a),
	}
}

func newLanguage(code string, tag tags.Tag, names *display.Dictionary, a assets) *language {
	l := &language{code: code, Tag: tag, regions: names.Regions(), translations: loadTranslations(code)}
	must(l, json.Unmarshal(must(files.ReadFile("languages/"+code+".json")), &l.words))
	sentences := catalog.NewBuilder()
	for english, translated := range l.words {
		if tag == tags.English && strings.HasPrefix(english, "%d") {
			must(l, sentences.Set(tag, english, plural.Selectf(1, "%d", "=1", translated, "other", english)))
		} else {
			must(l, sentences.SetString(tag, english, translated))
		}
	}
	l.printer = message.NewPrinter(tag, message.Catalog(sentences))
	l.pages = parsePages(l.funcs(a))
	return l
}

// forRequest returns the language that the user has chosen, or else the one that the browser prefers.
func (all languages) forRequest(r *http.Request) *language {
	preference := cmp.Or(cookie(r, languageCookie), r.Header.Get("Accept-Language"))
	wanted, _, _ := tags.ParseAcceptLanguage(preference) // A malformed header names no language.
	for _, tag := range wanted {
		base, _ := tag.Base()
		switch base.String() {
		case all.english.code:
			return all.english
		case all.chinese.code:
			return all.chinese
		}
	}
	return all.english
}

// t translates a sentence, and fills it in as [fmt.Sprintf] does.
func (l *language) t(english string, args ...any) string { return l.printer.Sprintf(english, args...) }

// name returns the translated name of a value of some kind. It returns the value itself if there is no name.
func (l *language) name(kind string, value any) string {
	text := fmt.Sprint(value)
	return cmp.Or(l.words[kind+"."+text], text)
}

func (l *language) number(n any) string { return l.printer.Sprint(n) }

func (l *language) country(code string) string {
	if region, err := tags.ParseRegion(code); err == nil {
		return cmp.Or(l.regions.Name(region), code)
	}
	return l.name("value", code)
}

// format formats a time with one of the "layout." entries of the language's file.
func (l *language) format(t time.Time, layout string) string {
	return t.Format(l.words["layout."+layout])
}
