package controlplane_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/testbed"
)

// uploadNoise uploads a square PNG that takes about a byte for each pixel, and returns its reference.
func (p *plane) uploadNoise(side int) string {
	picture := image.NewGray(image.Rect(0, 0, side, side))
	_, _ = rand.NewChaCha8([32]byte{}).Read(picture.Pix)
	var file bytes.Buffer
	require.NoError(p, png.Encode(&file, picture))
	r, err := testbed.Send(p.Context(), "POST", p.URL+"/api/v1/images", file.Bytes(), "Authorization", "Bearer "+p.Key)
	require.NoError(p, err)
	var uploaded struct{ Image string }
	require.NoError(p, json.Unmarshal([]byte(r.Body), &uploaded))
	require.NotEmpty(p, uploaded.Image, r.Body)
	return uploaded.Image
}

// shownBrand returns the brand that edges show for a domain.
func (p *plane) shownBrand(host string) link.Brand {
	site, err := origin.ReadSite(p.Context(), p.db(), p.queryInt(`SELECT id FROM domains WHERE host = ?`, host))
	require.NoError(p, err)
	return site.ShownBrand()
}

func TestIgnoringCaseFoldsTheCodesOfTheFirstRelease(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		_, err := p.CreateMany(t.Context(), 320, func(i int) fields {
			return fields{"url": anyURL, "code": fmt.Sprint("Sale", i)}
		})
		require.NoError(t, err)
		for _, code := range []string{"sale7", "ÉTÉ", "007"} {
			p.link("POST", "", fields{"url": anyURL, "code": code})
		}
		p.execSQL(`UPDATE links SET folded_code = ''`)
		reader := p.withNewKey("links:write")
		assert.NotEmpty(t, reader.problemCode("PATCH", "/domains/sho.rt", fields{"ignore_case": true}))

		on := p.call("PATCH", "/domains/sho.rt", fields{"ignore_case": true})
		assert.Equal(t, true, on["ignore_case"])
		assert.EqualValues(t, 321, p.queryInt(`SELECT COUNT(*) FROM links WHERE folded_code <> ''`))
		assert.EqualValues(t, 1, p.queryInt(`SELECT COUNT(*) FROM links WHERE code = 'ÉTÉ' AND folded_code = 'été'`))
		since := p.head().Seq
		assert.Equal(t, since, p.queryInt(`SELECT ignore_case_seq FROM domains`))

		p.call("PATCH", "/domains/sho.rt", fields{"ignore_case": true, "codes": fields{"alphabet": "upper"}})
		assert.Equal(t, since, p.queryInt(`SELECT ignore_case_seq FROM domains`))
		assert.Regexp(t, `^[0-9A-Z]{7}$`, p.create(anyURL).Code)
		assert.Equal(t, false, p.call("PATCH", "/domains/sho.rt", fields{"ignore_case": false})["ignore_case"])
		assert.Contains(t, strings.Join(p.auditEntries("/audit?installation=true"), "\n"), `{"ignore_case":true}`)
	})
}

func TestAnAliasKeepsItsDomainInUse(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p.call("POST", "/domains", fields{"domain": "go.example"})
		p.call("POST", "/workspaces", fields{"name": "Other"})
		owner := p.newWorkspace("Owner")
		l := owner.create(anyURL)
		owner.call("POST", "/links/"+l.ID+"/aliases", fields{"domain": "go.example", "code": "alias"})
		assert.Equal(t, "domain_in_use", p.problemCode("DELETE", "/domains/go.example", nil))
		assert.Equal(t, "domain_in_use", p.problemCode("PATCH", "/domains/go.example", fields{"workspace": "Other"}))
		p.call("PATCH", "/domains/go.example", fields{"workspace": "Owner"})
		owner.call("DELETE", "/links/"+l.ID, nil)
		p.call("DELETE", "/domains/go.example", nil)
	})
}

func TestABrandIsValidatedScreenedAndTakenDown(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		const domain = "/domains/go.example"
		owner := p.newWorkspace("Owner")
		p.call("POST", "/domains", fields{"domain": "go.example", "workspace": "Owner"})
		p.takeDown(fields{"host": "spam.example", "reason": "spam"})
		for _, c := range []struct {
			edit fields
			code string
		}{
			{fields{"brand": fields{"color": "red;}"}}, "brand_invalid"},
			{fields{"brand": fields{"name": strings.Repeat("名", 61)}}, "brand_invalid"},
			{fields{"brand": fields{"name": "a\u202eb"}}, "brand_invalid"},
			{fields{"brand": fields{"logo": "https://example.com/logo.png"}}, "brand_invalid"},
			{fields{"brand": fields{"logo": p.uploadNoise(8)}}, "image_not_found"},
			{fields{"brand": fields{"favicon": owner.uploadNoise(520)}}, "image_too_large"},
			{fields{"brand": fields{"support_url": "https://spam.example/"}}, "destination_blocked"},
			{fields{"brand": fields{"support_url": "javascript:alert(1)"}}, "url_scheme"},
			{fields{"language": "ko"}, "language_invalid"},
			{fields{"fall_through": true}, "not_found_url_missing"},
		} {
			assert.Equal(t, c.code, owner.problemCode("PATCH", domain, c.edit), c.edit)
		}

		logo := owner.uploadNoise(8)
		owner.call("PATCH", domain, fields{"brand": fields{"name": " Acme ", "color": "0A6", "logo": logo}})
		owner.call("PATCH", domain, fields{"brand": fields{"support_url": "help.example", "favicon": logo}})
		brand := link.Brand{
			Name:       "Acme",
			Color:      "#00aa66",
			Logo:       logo,
			Favicon:    logo,
			SupportURL: "https://help.example/",
		}
		assert.Equal(t, brand, p.shownBrand("go.example"))
		assert.EqualValues(t, 1, p.queryInt(`SELECT COUNT(*) FROM image_uses WHERE in_use`))
		signIn := p.newTab("Accept-Language", "es").open("/go/1?domain=go.example")
		assert.Equal(t, "Inicie sesión para abrir este enlace · Acme", signIn.text("title"))

		p.takeDown(fields{"host": "help.example", "reason": "phishing"})
		assert.Equal(t, []any{brand.SupportURL}, owner.call("GET", domain, nil)["stopped"])
		brand.SupportURL = ""
		assert.Equal(t, brand, p.shownBrand("go.example"))
		p.takeDown(fields{"workspace": "Owner", "reason": "phishing"})
		assert.Zero(t, p.shownBrand("go.example"))

		assert.NotContains(t, p.call("PATCH", domain, fields{"brand": nil}), "brand")
		assert.Zero(t, p.queryInt(`SELECT COUNT(*) FROM image_uses WHERE in_use`))
	})
}

func TestDomainSettingsThatAnEdgeWouldIgnoreAreRefused(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	p.scriptedEdge("first-release", nil).join()
	for _, edit := range []fields{
		{"ignore_case": true},
		{"language": "de"},
		{"brand": fields{"name": "Acme"}},
		{"not_found_url": anyURL, "fall_through": true},
	} {
		assert.Equal(t, "edge_too_old", p.problemCode("PATCH", "/domains/sho.rt", edit), edit)
	}
	assert.Equal(t, "edge_too_old", p.problemCode("PUT", "/domains/sho.rt/files/robots.txt", fields{"content": ""}))
}

func TestTheConsoleEditsADomainAndPreviewsItsPages(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	b := p.newUserTab("ana@example.com", "admin", "admin").open("/w/1/settings/domains/sho.rt")
	b.submit("save", "alphabet", "lower", "ignore_case", "true", "not_found_url", anyURL, "fall_through", "true").
		requireOK()
	assert.Equal(t, "7", b.value("length"))
	saved := p.call("GET", "/domains/sho.rt", nil)
	assert.Equal(t, []any{true, true}, []any{saved["ignore_case"], saved["fall_through"]})
	b.submit("save", "not_found_url", "").requireOK()
	assert.Equal(t, false, p.call("GET", "/domains/sho.rt", nil)["fall_through"])

	p.call("PATCH", "/domains/sho.rt", fields{"brand": fields{"logo": p.uploadNoise(8)}})
	b.follow(`.tabs a[href$="/pages"]`).submit("brand", "brand.color", "green")
	assert.Equal(t, "brand.color", b.invalidField())
	b.submit("brand", "brand.color", "#0a6", "brand.name", "<b>Acme</b>", "language", "ja").requireOK()
	sample := b.newTab().open(b.page.Find("iframe").AttrOr("src", ""))
	assert.Equal(t, "リンクが見つかりません", sample.text("h1"))
	assert.Equal(t, "<b>Acme</b>", sample.text(".brand"))
	assert.Contains(t, sample.Body, `<img src="data:image/png;base64,`)
	b.submit("remove-image").requireOK()
	assert.Empty(t, p.shownBrand("sho.rt").Logo)
}
