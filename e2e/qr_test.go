package e2e

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/color"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

// writeRoundLogo writes a red disc on a transparent ground, and returns the file's path.
func writeRoundLogo(t *testing.T) string {
	const radius = 100
	picture := image.NewRGBA(image.Rect(-radius, -radius, radius, radius))
	for y := -radius; y < radius; y++ {
		for x := -radius; x < radius; x++ {
			if x*x+y*y < radius*radius {
				picture.Set(x, y, color.RGBA{R: 200, G: 30, B: 40, A: 255})
			}
		}
	}
	var file bytes.Buffer
	require.NoError(t, png.Encode(&file, picture))
	path := filepath.Join(t.TempDir(), "logo.png")
	require.NoError(t, os.WriteFile(path, file.Bytes(), 0o600))
	return path
}

func scanQR(t *testing.T, file []byte) string {
	text, err := testbed.ScanQR(t.Context(), file)
	require.NoError(t, err)
	return text
}

func TestScansAreCountedAtEveryTierAndTheirMarkerIsNotForwarded(t *testing.T) {
	sys := newSystem(t)
	e := sys.edges[0]
	l := sys.create("https://example.com/poster")
	file := sys.shell().run("qr", l.Code, "--count-scans", "--color=#1a3c8f", "--logo", writeRoundLogo(t))
	require.Equal(t, l.ShortURL+"?qr", scanQR(t, []byte(file)))

	scans := 0
	sys.eventually("Lua answers the scans", func() bool {
		scans++
		r := sys.visit(e, l.Code+"?qr", "User-Agent", testbed.Phone)
		require.Equal(t, l.URL, r.Location())
		return r.Tier() == "hot"
	})
	sys.write("PATCH", "/"+l.ID, testbed.Fields{"forward_query": true})
	assert.Equal(t, l.URL, sys.visit(e, l.Code+"?qr", "User-Agent", testbed.Phone).Location())
	assert.Equal(t, l.URL+"?a=1", sys.visit(e, l.Code+"?a=1&qr", "User-Agent", testbed.Phone).Location())
	assert.Equal(t, l.URL+"?qr=7", sys.visit(e, l.Code+"?qr=7", "User-Agent", testbed.Phone).Location())
	assert.Equal(t, map[string]int64{"qr": int64(scans + 2), "none": 1}, sys.awaitClicks(l, scans+3).By("channel"))
}

func TestAnAdminDesignsAQRCodeAndLetsAnotherOriginCallTheAPIInTheBrowser(t *testing.T) {
	t.Parallel()
	bed := openBed(t)
	server, _, api := serve(t, bed, "server", "--domain=sho.rt", "--admin-key="+bed.Secret)
	sh := shell{T: t, dir: bed.Dir, env: []string{"EDGELINK_URL=" + api.URL, "EDGELINK_KEY=" + bed.Secret}}
	b := newBrowser(t)
	b.setUp(server)
	assert.Contains(t, sh.run("settings", "allow", "--scheme=myapp"), "myapp")
	sh.run("shorten", "myapp://open", "--code=spring")

	b.open(api.URL + "/w/1/links")
	b.click("=Export")
	b.follow("=QR codes")
	b.checkPage("qr-codes")
	b.open(api.URL + "/w/1/links")
	b.follow("=sho.rt/spring")
	b.follow(`.segments [href$="/qr"]`)
	b.expectRefusal(http.StatusUnprocessableEntity)
	b.fill("color", "#dddddd")
	b.awaitText("#qr-result", "The contrast is too low to scan")
	b.fill("color", "#1a3c8f")
	b.click("=Count scans separately")
	b.awaitText("#qr-result", "sho.rt/spring?qr")
	b.leaveBy(chromedp.SetUploadFiles(chromedp.ID("qr-file"), []string{writeRoundLogo(t)}))
	b.await(`find("#qr-result img").naturalWidth && find("#qr-result img").src.includes("logo=upload")`)
	b.checkPage("qr")
	svg := b.download("#qr-svg")
	assert.Contains(t, svg, `fill="#1A3C8F"`)

	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<!doctype html><title>Another site</title>")
	}))
	defer site.Close()
	b.open(api.URL + "/w/1/settings/installation")
	b.fill("cors_origins", site.URL)
	b.follow("#save")
	b.checkPage("installation")

	b.open(site.URL)
	rendered := b.evalString(`(async () => {
		const image = new Image(600, 600);
		const canvas = Object.assign(document.createElement("canvas"), {width: 600, height: 600});
		image.src = "data:image/svg+xml," + encodeURIComponent(args[0]);
		await image.decode();
		canvas.getContext("2d").drawImage(image, 0, 0, 600, 600);
		return canvas.toDataURL().split(",")[1];
	})()`, svg)
	file, err := base64.StdEncoding.DecodeString(rendered)
	require.NoError(t, err)
	assert.Equal(t, "https://sho.rt/spring?qr", scanQR(t, file))

	b.expectRefusal(http.StatusPreconditionFailed)
	calls := b.evalString(`(async () => {
		const call = (method, path, body, more) => fetch(args[0] + "/api/v1" + path, {
			method,
			body: JSON.stringify(body),
			headers: {
				Authorization: "Bearer " + args[1], "Content-Type": "application/json", "Edgelink-Workspace": "1",
				...more,
			},
		});
		const made = await call("POST", "/links", {url: "https://example.com/"}, {"Idempotency-Key": "one"});
		const path = "/links/" + (await made.json()).id;
		const read = await call("GET", path);
		const unchanged = {"If-Match": read.headers.get("ETag")};
		const edited = await call("PATCH", path, {title: "First"}, unchanged);
		const refused = await call("PATCH", path, {title: "Second"}, unchanged);
		return [made.status, edited.status, (await refused.json()).status].join(" ");
	})()`, api.URL, bed.Secret)
	assert.Equal(t, "201 200 412", calls)
	assert.NotContains(t, sh.run("settings", "withdraw", "--origin", site.URL), site.URL)
}
