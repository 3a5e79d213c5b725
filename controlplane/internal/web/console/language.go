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

// A language is the console in one of them. Its file has sentences by their English, and
// names by their kind and value, as "state.active". English needs only the names, and
// for a sentence that begins with a count its form for one.
type language struct {
	code string
	// Tag is for the lang attribute.
	Tag     tags.Tag
	words   map[string]string
	printer *message.Printer
	regions display.Namer
	// translations has the messages of the subjects.
	translations func() []translation
	// pages has the templates, each parsed when it is first shown.
	pages map[string]func() *template.Template
}

type languages struct{ english, chinese *language }

func newLanguages(a assets) languages {
	return languages{
		newLanguage("en", tags.English, display.English, a),
		newLanguage("zh", tags.SimplifiedChinese, display.SimplifiedChinese, a),
	}
}

func newLanguage(code string, tag tags.Tag, names *display.Dictionary, a assets) *language {
	l := &language{code: code, Tag: tag, regions: names.Regions(), translations: loadTranslations(code)}
	must(l, json.Unmarshal(must(files.ReadFile("languages/"+code+".json")), &l.words))
	sentences := catalog.NewBuilder()
	for english, own := range l.words {
		if tag == tags.English && strings.HasPrefix(english, "%d") {
			must(l, sentences.Set(tag, english, plural.Selectf(1, "%d", "=1", own, "other", english)))
		} else {
			must(l, sentences.SetString(tag, english, own))
		}
	}
	l.printer, l.pages = message.NewPrinter(tag, message.Catalog(sentences)), parsePages(l.funcs(a))
	return l
}

// forRequest returns the language that a browser's user has chosen, or else the one that it wants more.
func (all languages) forRequest(r *http.Request) *language {
	wanted, _, _ := tags.ParseAcceptLanguage(cmp.Or(cookie(r, languageCookie), r.Header.Get("Accept-Language"))) // or else it wants none
	for _, tag := range wanted {
		switch base, _ := tag.Base(); base.String() {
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

// name returns what a value of a kind is called, or else the value.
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

// format takes the name of a layout in the language's file.
func (l *language) format(t time.Time, layout string) string {
	return t.Format(l.words["layout."+layout])
}
