package page

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/edgelink/edgelink/internal/imagefile"
	"github.com/edgelink/edgelink/internal/link"
)

//go:embed page.html
var source string

var layout = template.Must(template.New("page").Option("missingkey=error").Parse(source))

// These are the only scripts that a page may run. Each page also works without its script.
const (
	submitScript = `document.forms[0].submit()`
	// appScript tries the app. If the app, or the browser's question about it, has not taken the focus after two
	// seconds, the script follows the fallback link.
	appScript = `const timer = setTimeout(() => location.replace(document.getElementById("fallback").href), 2000);
for (const event of ["blur", "pagehide", "visibilitychange"]) addEventListener(event, () => clearTimeout(timer));
location.href = document.getElementById("app").href;`
)

// basePolicy is the start of the Content-Security-Policy. It has no form-action, because browsers would also apply
// that to the redirect that follows a form's submission.
var basePolicy = "default-src 'none'; style-src 'unsafe-inline'; script-src " +
	hashSource(submitScript) + " " + hashSource(appScript)

func hashSource(script string) string {
	hash := sha256.Sum256([]byte(script))
	return "'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'"
}

// A Theme renders pages with one domain's brand and default language. It is safe for concurrent use.
type Theme struct {
	brand    brand
	language string
	policy   string
	// rendered maps a renderedKey to the HTML of a page that has nothing but a kind, such as the 404 page.
	rendered sync.Map
}

type renderedKey struct {
	kind     Kind
	language string
}

// A brand is a [link.Brand] in the form that the template needs.
type brand struct {
	Name, SupportURL string
	Logo, Favicon    template.URL
	Palette          palette
	HasColor         bool
}

// NewTheme returns a site's theme. imageURL returns the address of the logo or the favicon: a path, a data URL, or a
// URL that begins with imageOrigin.
func NewTheme(site *link.Site, imageOrigin string, imageURL func(imagefile.ID) string) *Theme {
	address := func(reference string) template.URL {
		if id, ok := imagefile.ParseReference(reference); ok {
			return template.URL(imageURL(id))
		}
		return ""
	}
	shown := site.ShownBrand()
	t := &Theme{
		brand: brand{
			Name:       shown.Name,
			SupportURL: shown.SupportURL,
			Logo:       address(shown.Logo),
			Favicon:    address(shown.Favicon),
			Palette:    paletteOf(shown.Color),
			HasColor:   shown.Color != "",
		},
		language: DefaultLanguage,
		policy:   basePolicy + strings.TrimSpace("; img-src 'self' data: "+imageOrigin),
	}
	if catalogs()[site.Language] != nil {
		t.language = site.Language
	}
	return t
}

// PlainTheme returns a theme without a brand.
func PlainTheme() *Theme { return NewTheme(new(link.Site), "", nil) }

// EdgeTheme returns the theme of a site whose images an edge serves at origin, such as "https://sho.rt". The origin is
// empty for the edge's own pages.
func EdgeTheme(site *link.Site, origin string) *Theme {
	return NewTheme(site, origin, func(id imagefile.ID) string { return origin + link.BrandImagePath + string(id) })
}

// A Response is a page in one language, with the values of its headers.
type Response struct {
	SecurityPolicy, Language string
	HTML                     []byte
}

// Prepare returns the response that [Theme.Send] sends. Of the request, it depends only on the Accept-Language header.
func (t *Theme) Prepare(r *http.Request, p Page) Response {
	return t.response(p, negotiate(r.Header.Get("Accept-Language"), t.language), "frame-ancestors 'none'")
}

// Send answers with a page in the visitor's language, and returns the status. nginx.conf sends the same headers for a
// page that Lua replays.
func (t *Theme) Send(w http.ResponseWriter, r *http.Request, p Page, status int) int {
	w.Header().Add("Vary", "Accept-Language")
	t.Prepare(r, p).write(w, status)
	return status
}

func (t *Theme) response(p Page, language, framePolicy string) Response {
	return Response{
		SecurityPolicy: t.policy + "; " + framePolicy,
		Language:       catalogs()[language].Tag,
		HTML:           t.Render(p, language),
	}
}

func (res Response) write(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Security-Policy", res.SecurityPolicy)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Language", res.Language)
	w.Header().Set("Content-Length", strconv.Itoa(len(res.HTML)))
	w.WriteHeader(status)
	_, _ = w.Write(res.HTML) // It is not an error if the visitor has left.
}

// Render returns a page's HTML in one of the [Languages]. The caller must not change it.
func (t *Theme) Render(p Page, language string) []byte {
	if p != (Page{Kind: p.Kind}) {
		return t.execute(p, language)
	}
	key := renderedKey{p.Kind, language}
	html, found := t.rendered.Load(key)
	if !found {
		html, _ = t.rendered.LoadOrStore(key, t.execute(p, language))
	}
	return html.([]byte)
}

// A view is the data of the template.
type view struct {
	Page
	Text    text
	Catalog *catalog
	Brand   brand
	// On an alert, the brand follows the message and the report link, so that no logo or name can precede them.
	IsAlert                 bool
	SubmitScript, AppScript template.JS
}

func (t *Theme) execute(p Page, language string) []byte {
	c := catalogs()[language]
	v := view{
		Page:         p,
		Text:         c.Pages[p.Kind],
		Catalog:      c,
		Brand:        t.brand,
		IsAlert:      p.isAlert(),
		SubmitScript: submitScript,
		AppScript:    appScript,
	}
	// The domain's owner must neither colour a warning like a welcome, nor draw its readers to a page of their own.
	if p.isFromAbuseDesk() {
		v.Brand.SupportURL = ""
		v.Brand.Palette = defaultPalette
		v.Brand.HasColor = false
	}
	var html bytes.Buffer
	if err := layout.Execute(&html, v); err != nil {
		panic(fmt.Sprintf("page: %v", err)) // Only a bug in the layout can cause this.
	}
	return html.Bytes()
}
