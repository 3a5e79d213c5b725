package controlplane_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"io/fs"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

var qrLogoColor = color.RGBA{R: 200, G: 30, B: 40, A: 255}

// uploadQRLogo uploads a picture of one colour, and returns its reference.
func (p *plane) uploadQRLogo() string {
	p.Helper()
	picture := image.NewRGBA(image.Rect(0, 0, 900, 600))
	draw.Draw(picture, picture.Rect, image.NewUniform(qrLogoColor), image.Point{}, draw.Src)
	var file bytes.Buffer
	require.NoError(p, png.Encode(&file, picture))
	r, err := testbed.Send(p.Context(), "POST", p.URL+"/api/v1/images", file.Bytes(), "Authorization", "Bearer "+p.Key)
	require.NoError(p, err)
	var uploaded struct{ Image string }
	require.NoError(p, json.Unmarshal([]byte(r.Body), &uploaded))
	return uploaded.Image
}

func (p *plane) scanQR(file string) string {
	p.Helper()
	text, err := testbed.ScanQR(p.Context(), []byte(file))
	require.NoError(p, err)
	return text
}

func TestAQRCodeHasItsColoursLogoAddressAndMarker(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	l := p.link("POST", "", fields{"url": anyURL, "code": "活动"})
	p.link("PATCH", "/"+l.ID, fields{"code": "spring"})
	logo := p.uploadQRLogo()
	path := "/links/" + l.ID + "/qr.png?"

	const design = "color=1a3c8f&background=%23fe9&level=Q&count_scans=true&logo="
	file := p.getText(path + design + logo)
	assert.Equal(t, "https://sho.rt/spring?qr", p.scanQR(file))
	picture, err := png.Decode(strings.NewReader(file))
	require.NoError(t, err)
	width := picture.Bounds().Dx()
	assert.Equal(t, color.RGBA{R: 0xff, G: 0xee, B: 0x99, A: 0xff}, picture.At(0, 0))
	assert.Equal(t, color.RGBA{R: 0x1a, G: 0x3c, B: 0x8f, A: 0xff}, picture.At(width/9, width/9))
	assert.Equal(t, qrLogoColor, picture.At(width/2, width/2))

	for _, alias := range []string{"活动", "sho.rt/活动", l.ShortURL} {
		assert.Equal(t, l.ShortURL, p.scanQR(p.getText(path+"address="+url.QueryEscape(alias))))
	}
	assert.Equal(t, "https://sho.rt/spring?a=1&qr", p.scanQR(p.getText(path+"query=a%3D1&count_scans=true")))

	for query, code := range map[string]string{
		"color=ff0":                              "contrast_too_low",
		"color=f00&background=080":               "contrast_too_low",
		"color=fff&background=000":               "colors_inverted",
		"color=red":                              "color_invalid",
		"level=X":                                "level_invalid",
		"level=L&logo=" + logo:                   "level_too_low",
		"logo=domain":                            "logo_missing",
		"logo=https://example.com/logo.png":      "logo_invalid",
		"logo=upload:" + strings.Repeat("0", 32): "image_not_found",
		"address=other":                          "address_unknown",
		"count_scans=true&query=channel%3Dsms":   "channel_conflict",
		"query=" + strings.Repeat("%C3%A9", 450): "url_too_long",
	} {
		assert.Equal(t, code, p.problemCode("GET", path+query, nil), query)
	}
	stranger := p.newWorkspace("Other")
	theirs := "/links/" + stranger.create(anyURL).ID + "/qr.png?logo="
	assert.Equal(t, "image_not_found", stranger.problemCode("GET", theirs+logo, nil))

	assert.Equal(t, "logo_missing", p.problemCode("GET", "/qr.zip?logo=domain", nil))
	p.call("PATCH", "/domains/sho.rt", fields{"brand": fields{"logo": logo}})
	zipped := p.getText("/qr.zip?" + design + "domain")
	archive, err := zip.NewReader(strings.NewReader(zipped), int64(len(zipped)))
	require.NoError(t, err)
	archived, err := fs.ReadFile(archive, "spring-"+l.ID+".png")
	require.NoError(t, err)
	assert.Equal(t, file, string(archived))
}

func TestAViewerDesignsQRCodesWithoutScripts(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	l := p.link("POST", "", fields{"url": anyURL, "code": "old", "tags": []string{"print"}})
	p.link("PATCH", "/"+l.ID, fields{"code": "new"})
	p.create(anyURL)
	b := p.newUserTab("ana@example.com", "user", "viewer")

	b.open("/w/1/links/"+l.ID+"/qr").submit("draw", "color", "#cccccc")
	assert.Contains(t, b.text("#qr-result"), "The contrast is too low to scan")
	b.submit("draw", "color", "#003366", "count_scans", "true", "address", l.ShortURL).follow("#qr-png")
	assert.Equal(t, "https://sho.rt/old?qr", p.scanQR(b.Body))
	assert.Contains(t, b.Header.Get("Content-Disposition"), "sho-rt-old.png")

	b.open("/w/1/links?tag=print").follow(`a[href*="/qr-codes"]`).submit("draw", "level", "H").follow("#qr-svg")
	archive, err := zip.NewReader(strings.NewReader(b.Body), int64(len(b.Body)))
	require.NoError(t, err)
	images, err := fs.Glob(archive, "*.svg")
	require.NoError(t, err)
	assert.Equal(t, []string{"new-" + l.ID + ".svg"}, images)
}

func TestScansInACDNsLogAreCountedInTheirChannel(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	l := p.link("POST", "", fields{"url": anyURL, "code": "a"})
	p.useCDN("cloudflare", 0)
	var log strings.Builder
	for _, query := range []string{"qr", "qr=", "fbclid=1&qr", "qr=1", "qr&channel=poster"} {
		log.WriteString(logpushLine(query, "/a?"+query, "hit", 302, time.Now()))
	}
	p.sendLog(log.String())
	assert.Equal(t, map[string]int64{"qr": 3, "none": 1, "poster": 1}, p.stats("/links/"+l.ID+"/stats").By("channel"))
}
