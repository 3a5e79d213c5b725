package controlplane_test

import (
	"bytes"
	"encoding/json"
	"image"
	"image/png"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/internal/testbed"
)

func blankPNG(t *testing.T, width int) []byte {
	var file bytes.Buffer
	require.NoError(t, png.Encode(&file, image.NewGray(image.Rect(0, 0, width, 10))))
	return file.Bytes()
}

// postImage returns the reference of an uploaded image, or else the code of the problem.
func (p *plane) postImage(data []byte) string {
	r, err := testbed.Send(p.Context(), "POST", p.URL+"/api/v1/images", data, "Authorization", "Bearer "+p.Key)
	require.NoError(p, err)
	var answer struct{ Image, Code string }
	require.NoError(p, json.Unmarshal([]byte(r.Body), &answer))
	return answer.Image + answer.Code
}

func TestAPreviewIsValidatedAndItsImageBelongsToAWorkspace(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		card := blankPNG(t, 20)
		uploaded := p.postImage(card)
		assert.Equal(t, uploaded, p.postImage(card))
		assert.Equal(t, "image_invalid", p.postImage([]byte("<svg/>")))
		assert.Equal(t, "image_too_large", p.postImage(make([]byte, 2<<20+1)))
		assert.Equal(t, "forbidden", p.withNewKey("links:read").postImage(card))
		path := "/images/" + strings.TrimPrefix(uploaded, "upload:")
		assert.Equal(t, string(card), p.getText(path))

		made := p.call(
			"POST",
			"/links",
			fields{"url": anyURL, "preview": fields{"title": " A\n b ", "image": uploaded}},
		)
		assert.Equal(t, fields{"title": "A b", "image": uploaded}, made["preview"])
		link := "/links/" + made["id"].(string)
		for _, c := range []struct{ field, value, want string }{
			{"title", strings.Repeat("春", 201), "preview_too_long"},
			{"description", "a\x00b", "preview_invalid"},
			{"image", "card.png", "preview_invalid"},
			{"image", "data:image/png;base64,AA==", "preview_invalid"},
			{"image", "upload:" + strings.Repeat("0", 32), "image_not_found"},
		} {
			assert.Equal(t, c.want, p.problemCode("PATCH", link, fields{"preview": fields{c.field: c.value}}), c.value)
		}

		team := p.newWorkspace("Sales")
		assert.Equal(t, "not_found", team.problemCode("GET", path, nil))
		borrowed := fields{"url": anyURL, "preview": fields{"image": uploaded}}
		assert.Equal(t, "image_not_found", team.problemCode("POST", "/links", borrowed))

		const inUse = `SELECT COUNT(*) FROM image_uses WHERE in_use`
		assert.EqualValues(t, 1, p.queryInt(inUse))
		assert.NotContains(t, p.call("PATCH", link, fields{"preview": nil}), "preview")
		assert.Zero(t, p.queryInt(inUse))
		assert.Equal(t, made["preview"], p.call("POST", link+"/undo", fields{})["preview"])
		assert.EqualValues(t, 1, p.queryInt(inUse))

		p.postImage(blankPNG(t, 21))
		p.execSQL(`UPDATE images SET kept_until = 1`)
		p = p.restart(func(*controlplane.Config) {})
		p.eventually(func() bool { return p.queryInt(`SELECT COUNT(*) FROM images`) == 1 })
		assert.Equal(t, string(card), p.getText(path))
	})
}

func TestAPreviewIsScreenedLikeADestination(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	team := p.newWorkspace("Sales")
	withPreview := func(preview fields) fields { return fields{"url": anyURL, "preview": preview} }
	p.call("POST", "/lists/block/add", fields{"patterns": []string{"spam.example"}})
	for _, preview := range []fields{
		{"image": "https://spam.example/card.png"},
		{"title": "Log in at www.spam.example!"},
		{"description": "请访问http://SPAM.example/a，谢谢"},
	} {
		assert.Equal(t, "destination_blocked", team.problemCode("POST", "/links", withPreview(preview)), preview)
	}

	pictured := team.link("POST", "", withPreview(fields{"title": "Sale", "image": "https://img.example/a.png"}))
	p.takeDown(fields{"host": "img.example"})
	assert.Equal(t, "blocked", team.link("GET", "/"+pictured.ID, nil).State)
	assert.Contains(t, p.getText("/lookup?q=img.example"), `"preview":{"title":"Sale"`)

	p.setPolicy(fields{"keywords": []string{"casino"}})
	l := team.create(anyURL)
	edited := team.link("PATCH", "/"+l.ID, fields{"preview": fields{"description": "Best Casino"}})
	assert.Equal(t, "in_review", edited.State)
	swap := fields{"preview": fields{"description": "Kittens"}}
	assert.Equal(t, "link_in_review", team.problemCode("PATCH", "/links/"+l.ID, swap))

	desk := p.newUserTab("ana@example.com", "admin", "")
	assert.Contains(t, desk.open("/w/1/abuse?q="+l.ID).text(".dossier .preview-card"), "Best Casino")
	_, newest := p.openCases()
	assert.Contains(t, desk.open("/w/1/abuse"+newest).text("#concerned .preview-card"), "Best Casino")
}

// newShop starts a site whose page has Open Graph tags in GBK.
func newShop(t *testing.T) *stubServer {
	card := blankPNG(t, 20)
	return newStubServer(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		switch r.URL.Path {
		case "/old":
			http.Redirect(w, r, "/shop/", http.StatusFound)
		case "/shop/":
			_, _ = io.WriteString(w, `<meta charset=gbk><title>Shop</title><meta name=Description content="a &amp; b">`+
				"<meta property=og:title content='\xb4\xba\xbd\xda'><meta property=og:image content=card.png />")
		case "/shop/card.png":
			_, _ = w.Write(card)
		case "/long":
			_, _ = io.WriteString(
				w,
				"<title>"+strings.Repeat("a", 300)+"</title><meta property=og:image content=data:,>",
			)
		case "/empty":
		default:
			http.NotFound(w, r)
		}
	})
}

func TestAPreviewIsFetchedThroughTheGuard(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	shop := newShop(t)
	refusal := func(path string) error {
		return p.Call(t.Context(), "POST", "/api/v1/previews/fetch", fields{"url": shop.URL + path}, nil)
	}
	require.ErrorContains(t, refusal("/old"), "the address is private")

	p = p.allowingLoopback()
	fetch := func(path string) fields { return p.call("POST", "/previews/fetch", fields{"url": shop.URL + path}) }
	assert.Equal(t, fields{"title": "春节", "description": "a & b", "image": shop.URL + "/shop/card.png"}, fetch("/old"))
	assert.Equal(t, fields{"title": strings.Repeat("a", 200)}, fetch("/long"))
	require.ErrorContains(t, refusal("/empty"), "the page has no title")
	require.ErrorContains(t, refusal("/gone"), "status 404")

	l := p.link("POST", "", fields{"url": shop.URL + "/old", "preview": fields{"image": shop.URL + "/gone"}})
	assert.Len(t, p.call("POST", "/links/"+l.ID+"/check", nil)["checks"], 1, "an image is not checked as a destination")
}

func TestTheEditorFillsAndMergesAPreviewAndExternalData(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t)).allowingLoopback()
	shop := newShop(t)
	ana := p.newUserTab("ana@example.com", "admin", "")
	l := p.link("POST", "", fields{"url": shop.URL + "/old", "metadata": fields{"a": []int{1, 2}}})
	page := "/w/1/links/" + l.ID + "/edit"

	ana.open(page).submit("save", "step", "fill").requireOK()
	assert.Equal(t, "春节", ana.value("preview.title"))
	picture := ana.newTab().open(ana.page.Find(".preview-card img").AttrOr("src", ""))
	assert.Equal(t, "image/png", picture.Header.Get("Content-Type"))
	assert.Equal(t, 422, ana.newTab().open("/w/1/preview-image?image="+shop.URL+"/long").Status)

	p.link("PATCH", "/"+l.ID, fields{"metadata": fields{"theirs": true}})
	ana.submit("save", "external_id", "order-1", "forward_path", "true", "metadata", `{ "a": [1, 2] }`).requireOK()
	stored := p.call("GET", "/links/"+l.ID, nil)
	assert.Equal(t, fields{"theirs": true}, stored["metadata"])
	assert.Equal(t, "order-1", stored["external_id"])
	assert.Equal(t, true, stored["forward_path"])
	assert.Equal(t, "春节", stored["preview"].(fields)["title"])

	ana.open(page)
	p.link("PATCH", "/"+l.ID, fields{"preview": fields{"title": "Theirs"}})
	assert.Contains(t, ana.submit("save", "preview.title", "Mine").alert(), "changed this meanwhile")
	assert.Equal(t, "Mine", ana.submit("save").requireOK().value("preview.title"))

	assert.Equal(t, "metadata", ana.open(page).submit("save", "metadata", "[1]").invalidField())
	assert.Equal(t, "preview.image", ana.open(page).submit("save", "preview.image", "card.png").invalidField())
	assert.Contains(t, ana.open(page).submit("save", "file", "card.png").alert(), "press Upload first")
	assert.Empty(t, ana.open(page).submit("save", "metadata", "").requireOK().value("metadata"))
}

func TestOnlyARuleThatOpensAnAppHasAFallback(t *testing.T) {
	t.Parallel()
	cfg := newSQLite(t)
	cfg.AllowSchemes = []string{"shop"}
	p := startOn(t, cfg)
	withRule := func(url, fallback string) fields {
		return fields{"url": anyURL, "rules": []fields{{"os": "iOS", "url": url, "fallback_url": fallback}}}
	}
	p.call("POST", "/lists/block/add", fields{"patterns": []string{"spam.example"}})
	assert.Equal(t, "rule_invalid", p.problemCode("POST", "/links", withRule(anyURL, anyURL)))
	assert.Equal(t, "rule_invalid", p.problemCode("POST", "/links", withRule("shop://a", "shop://b")))
	assert.Equal(t, "url_scheme", p.problemCode("POST", "/links", withRule("other://a", anyURL)))
	assert.Equal(t, "destination_blocked", p.problemCode("POST", "/links", withRule("shop://a", "spam.example")))
	unconditional := fields{"url": anyURL, "rules": []fields{{"url": "shop://a", "fallback_url": anyURL}}}
	assert.Equal(t, "rule_invalid", p.problemCode("POST", "/links", unconditional))

	l := p.link("POST", "", withRule("shop://a", "store.example"))
	ana := p.newUserTab("ana@example.com", "admin", "").open("/w/1/links/" + l.ID + "/edit")
	assert.Equal(t, "https://store.example/", ana.value("rules0.fallback_url"))
	assert.Contains(t, ana.submit("save", "step", "try").text("#tried"), "the visitor goes to https://store.example/")
	assert.Equal(t, "rules0.fallback_url", ana.submit("save", "rules0.url", anyURL).invalidField())
}
