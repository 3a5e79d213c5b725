package e2e

import (
	"bytes"
	"image"
	"image/png"
	"net/url"
	"strings"
	"testing"

	"github.com/PuerkitoBio/goquery"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

const (
	whatsAppBot     = "WhatsApp/2.23.20.0 A"
	chromeOnAndroid = "Mozilla/5.0 (Linux; Android 15; K) AppleWebKit/537.36 Chrome/140.0.0.0 Mobile Safari/537.36"
)

// writeCardImage writes a PNG of a card's size, and returns its path.
func writeCardImage(t *testing.T) string {
	picture := image.NewGray(image.Rect(0, 0, 1200, 630))
	for i := range picture.Pix {
		picture.Pix[i] = byte(i % 1200 / 5)
	}
	var file bytes.Buffer
	require.NoError(t, png.Encode(&file, picture))
	return writeFile(t, file.String(), t.TempDir(), "card.png")
}

// openGraph returns the Open Graph tags of a response.
func openGraph(t *testing.T, r testbed.Reply) map[string]string {
	page, err := goquery.NewDocumentFromReader(strings.NewReader(r.Body))
	require.NoError(t, err)
	tags := map[string]string{}
	for _, tag := range page.Find("meta[property]").EachIter() {
		tags[tag.AttrOr("property", "")] = tag.AttrOr("content", "")
	}
	return tags
}

func cardImagePath(t *testing.T, r testbed.Reply) string {
	address, err := url.Parse(openGraph(t, r)["og:image"])
	require.NoError(t, err)
	return strings.TrimPrefix(address.EscapedPath(), "/")
}

func TestPreviewsAndAppLinksBehindNginx(t *testing.T) {
	sys := newSystem(t)
	e := sys.edges[0]
	sh := sys.shell()
	file := writeCardImage(t)

	// A link that is hot when it gets its preview leaves Lua, and no tier mixes the two answers.
	l := sys.write("POST", "", fields{"url": "https://example.com/sale", "code": "春季"})
	sys.makeHot(l)
	sh.run("preview", l.ID, "--image", file)
	assert.Contains(t, sh.run("preview", l.ID, "--title", hostile), "upload:")
	var card testbed.Reply
	for range 10 {
		card = sys.visit(e, l.Code, "User-Agent", whatsAppBot)
		require.Equal(t, hostile, openGraph(t, card)["og:title"])
		assert.Equal(t, "private, no-store", card.Header.Get("Cache-Control"))
		sys.expect(l.Code, 302, l.URL, "User-Agent", weChat)
	}
	assert.Equal(t, l.ShortURL, openGraph(t, card)["og:url"])
	imagePath := cardImagePath(t, card)
	picture := sys.visit(e, imagePath)
	assert.Equal(t, readFile(t, file), picture.Body)
	assert.Equal(t, "image/png", picture.Header.Get("Content-Type"))
	assert.Equal(t, "private, no-store", picture.Header.Get("Cache-Control"))

	expectNoPreview := func() {
		t.Helper()
		r := sys.visit(e, l.Code, "User-Agent", whatsAppBot)
		assert.NotContains(t, r.Body, "pwned")
		assert.NotContains(t, r.Body, "example.com")
		sys.expect(imagePath, 404, "")
	}
	sys.write("PATCH", "/"+l.ID, fields{"max_clicks": 5})
	expectNoPreview()
	sys.write("PATCH", "/"+l.ID, fields{"max_clicks": nil})
	sys.expect(imagePath, 200, "")
	sys.write("POST", "/"+l.ID+"/disable", nil)
	expectNoPreview()
	assert.NotContains(t, sh.run("preview", l.ID, "--remove"), "upload:")

	// An app link counts once, whether it is a page or an intent, and respects its limit.
	sys.call("PATCH", "/settings", fields{"allowed_schemes": []string{"shop"}})
	const store = "https://store.example/"
	rules := []fields{{"query": fields{"app": "*"}, "url": "shop://item/7", "fallback_url": store}}
	app := sys.write("POST", "", fields{"url": "https://example.com/", "rules": rules, "max_clicks": 2})
	path := app.Code + "?app=1"
	assert.NotContains(t, sys.visit(e, path, "User-Agent", whatsAppBot).Body, "store.example")
	opener := sys.visit(e, path, "User-Agent", iPhone)
	assert.Contains(t, opener.Body, `href="shop://item/7"`)
	assert.Contains(t, opener.Body, `href="`+store+`"`)
	intent := "intent://item/7#Intent;scheme=shop;S.browser_fallback_url=" + url.QueryEscape(store) + ";end"
	assert.Equal(t, intent, sys.visit(e, path, "User-Agent", chromeOnAndroid).Location())
	sys.expect(path, 410, "", "User-Agent", iPhone)
	sys.write("PATCH", "/"+app.ID, fields{"max_clicks": nil, "preview": fields{"title": "Shop"}})
	assert.Equal(t, store, sys.visit(e, path, "User-Agent", "curl/8.5.0").Location())
	assert.Equal(t, "Shop", openGraph(t, sys.visit(e, path, "User-Agent", whatsAppBot))["og:title"])
	counted := sys.awaitClicks(app, 4)
	assert.EqualValues(t, 2, counted.Clicks)
}

func TestAMarketerUploadsACardInTheBrowser(t *testing.T) {
	b, site := firstRun(t)
	b.click("=Code and tags", "=For other systems", "=Preview in chats")
	b.fill("url", "https://example.com/sale", "code", "sale", "preview.title", hostile, "metadata", `{"order": 42}`)
	choose := func(path string) { b.do(chromedp.SetUploadFiles(chromedp.ID("preview-file"), []string{path})) }

	b.expectRefusal(422)
	choose(writeFile(t, "<svg/>", t.TempDir(), "logo.png"))
	b.awaitText("#fold-preview", "not a PNG")
	choose(writeCardImage(t))
	b.await(`find(".preview-card img")?.naturalWidth === 1200 && !find("#preview-file").value`)
	b.click("[name='preview.description']")
	b.paste("Half price")
	b.awaitText(".preview-card", "Half price")
	b.checkPage("preview")

	b.follow(".unfolded button")
	card := b.visit(site, "sale", "User-Agent", whatsAppBot)
	assert.Equal(t, "Half price", openGraph(t, card)["og:description"])
	assert.Equal(t, 200, b.visit(site, cardImagePath(t, card)).Status)
}
