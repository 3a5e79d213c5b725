package page

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"html"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/link"
)

const imageID = "9f86d081884c7d659a2feaa0c55ad015"

var branded = link.Site{Brand: link.Brand{
	Name:       "Ana & <Co>",
	Logo:       "upload:" + imageID,
	Favicon:    "upload:" + imageID,
	Color:      "#ffdd00",
	SupportURL: "https://example.com/help",
}}

func send(t *testing.T, theme *Theme, p Page, acceptLanguage string) *httptest.ResponseRecorder {
	r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
	r.Header.Set("Accept-Language", acceptLanguage)
	w := httptest.NewRecorder()
	theme.Send(w, r, p, http.StatusOK)
	return w
}

// declaredKinds returns the values of the constants in page.go.
func declaredKinds(t *testing.T) (kinds []Kind) {
	file, err := parser.ParseFile(token.NewFileSet(), "page.go", nil, 0)
	require.NoError(t, err)
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.ValueSpec); ok && fmt.Sprint(spec.Type) == "Kind" {
			kinds = append(kinds, Kind(strings.Trim(spec.Values[0].(*ast.BasicLit).Value, `"`)))
		}
	}
	return kinds
}

func TestEveryLanguageHasEveryTextAndNoOther(t *testing.T) {
	labels := map[string]bool{}
	for _, match := range regexp.MustCompile(`\$label\.(\w+)`).FindAllStringSubmatch(source, -1) {
		labels[match[1]] = true
	}
	files, err := catalogFiles.ReadDir("languages")
	require.NoError(t, err)
	assert.Len(t, files, len(Languages()))
	for code, c := range catalogs() {
		assert.ElementsMatch(t, declaredKinds(t), slices.Collect(maps.Keys(c.Pages)), code)
		assert.ElementsMatch(t, slices.Collect(maps.Keys(labels)), slices.Collect(maps.Keys(c.Labels)), code)
		assert.ElementsMatch(t, ReportCategories(), slices.Collect(maps.Keys(c.ReportCategories)), code)
		assert.NotContains(t, slices.Collect(maps.Values(c.Labels)), "", code)
		for kind, own := range c.Pages {
			assert.NotEmpty(t, own.Title, "%s in %s", kind, code)
			assert.NotEmpty(t, own.Message, "%s in %s", kind, code)
			if code != "en" {
				assert.NotEqual(t, catalogs()["en"].Pages[kind].Message, own.Message, "%s in %s", kind, code)
			}
		}
	}
}

// A template finds a wrong field name only when it executes that branch, so these pages take every branch of it.
func TestEveryPartOfAPageRendersInEveryLanguage(t *testing.T) {
	for name, c := range map[string]struct {
		page  Page
		label string
		want  []string
	}{
		"address": {
			Page{Address: "https://example.com/<a>", ContinueURL: "https://example.com/b"}, "continue",
			[]string{"<code>https://example.com/&lt;a&gt;</code>", `href="https://example.com/b"`},
		},
		"confirmation": {Page{Form: &Form{}}, "continue", []string{`<form method="post">`, `value="yes"`}},
		"warning":      {Page{Form: &Form{ContinueAnyway: true}}, "continue_anyway", []string{`value="anyway"`}},
		"password": {
			Page{Form: &Form{AskPassword: true}}, "password", []string{`type="password" autocomplete="off"`},
		},
		"sign-in": {
			Page{Form: &Form{AskEmail: true, AskPassword: true, Email: "ana@example.com"}}, "email",
			[]string{`value="ana@example.com"`, `autocomplete="current-password"`},
		},
		"single sign-on": {Page{Form: &Form{SingleSignOnURL: "/sso"}}, "single_sign_on", []string{`href="/sso"`}},
		"form that submits itself": {
			Page{Form: &Form{Action: "https://sho.rt/a", Pass: "signed"}}, "continue",
			[]string{`action="https://sho.rt/a"`, `value="signed"`, "<script>" + submitScript + "</script>"},
		},
		"app": {
			Page{App: &AppLink{URL: "myapp://open?id=42", FallbackURL: "market://details"}}, "open_app",
			[]string{`href="myapp://open?id=42"`, `href="market://details"`, "<script>" + appScript + "</script>"},
		},
		"link to the report form": {Page{ReportURL: "/-/report"}, "report", []string{`href="/-/report"`}},
		"report form": {
			Page{ReportForm: &ReportForm{Link: "sho.rt/a", Category: "spam", Details: "Daily.", Contact: "ana"}},
			"send",
			[]string{`value="sho.rt/a"`, ">Daily.</textarea>", `value="ana"`, `value="spam" selected>`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			for code, texts := range catalogs() {
				body := send(t, EdgeTheme(&branded, ""), c.page, code).Body.String()
				assert.Contains(t, html.UnescapeString(body), ">"+texts.Labels[c.label]+"<")
				for _, want := range c.want {
					assert.Contains(t, body, want)
				}
				assert.True(t, strings.HasPrefix(body, "<!doctype html>"))
				assert.True(t, strings.HasSuffix(body, "</html>\n"), "the page is complete")
			}
		})
	}
}

func TestAPageIsInTheVisitorsBestLanguageOrElseTheDomains(t *testing.T) {
	theme := EdgeTheme(&link.Site{Language: "pt"}, "")
	for header, want := range map[string]string{
		"":                                "pt",
		"*":                               "pt",
		"ko,th;q=0.5":                     "pt",
		"<script>":                        "pt",
		"de;q=0":                          "pt",
		"de-AT,de;q=0.9,en;q=0.5":         "de",
		"en;q=0.2, ja;q=0.8":              "ja",
		"ko, FR-ca;q=0.7, en;q=0.6":       "fr",
		"ZH-tw,en":                        "zh-Hans",
		"es-419":                          "es",
		strings.Repeat("en,", 999) + "de": "en",
	} {
		w := send(t, theme, Page{Kind: NotFound}, header)
		assert.Equal(t, want, w.Header().Get("Content-Language"), header)
		assert.Contains(t, w.Body.String(), `<html lang="`+want+`">`, header)
	}
	german := send(t, theme, Page{Kind: NotFound}, "de").Body.String()
	assert.NotRegexp(t, `not found|\p{Han}`, german)
}

func TestAPageWithoutValuesIsRenderedOnce(t *testing.T) {
	theme := EdgeTheme(&branded, "")
	assert.Same(t, &theme.Render(Page{Kind: NotFound}, "de")[0], &theme.Render(Page{Kind: NotFound}, "de")[0])
}

func TestABrandIsShownAsText(t *testing.T) {
	w := send(t, EdgeTheme(&branded, "https://sho.rt"), Page{Kind: Password, Form: &Form{}}, "en")
	for _, want := range []string{
		"<bdi>Ana &amp; &lt;Co&gt;</bdi>",
		`<img src="https://sho.rt/-/brand/` + imageID + `"`,
		`<link rel="icon" href="https://sho.rt/-/brand/` + imageID + `">`,
		"background: #ffdd00; color: #000000",
		`href="https://example.com/help"`,
	} {
		assert.Contains(t, w.Body.String(), want)
	}
	assert.Contains(t, w.Header().Get("Content-Security-Policy"), "img-src 'self' data: https://sho.rt;")
}

func TestABrandCannotDisguiseAWarning(t *testing.T) {
	for _, kind := range []Kind{Warning, Blocked} {
		body := send(t, EdgeTheme(&branded, ""), Page{Kind: kind, ReportURL: "/-/report"}, "en").Body.String()
		assert.Regexp(t, `(?s)role="alert".*Report this link.*<img.*<bdi>`, body)
		assert.Equal(t, 1, strings.Count(body, "Ana"), "the name is not in the title")
		assert.NotContains(t, body, branded.Brand.Color)
		assert.NotContains(t, body, branded.Brand.SupportURL)
	}
}

func TestTextIsLegibleOnEveryColor(t *testing.T) {
	for n := range 1 << 12 {
		p := paletteOf(fmt.Sprintf("#%03x", n))
		background, _ := parseColor(p.Background)
		text, _ := parseColor(p.Text)
		ratio := (luminance(background) + 0.05) / (luminance(text) + 0.05)
		require.GreaterOrEqual(t, max(ratio, 1/ratio), 4.5, p)
	}
	assert.Equal(t, defaultPalette, paletteOf("red; } main { display: none"))
}
