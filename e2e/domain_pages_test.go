package e2e

import (
	"bytes"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// plainLogo returns a PNG of one colour.
func plainLogo(t *testing.T, width int) string {
	picture := image.NewRGBA(image.Rect(0, 0, width, 40))
	draw.Draw(picture, picture.Bounds(), image.NewUniform(color.RGBA{G: 170, B: 102, A: 255}), image.Point{}, draw.Src)
	var file bytes.Buffer
	require.NoError(t, png.Encode(&file, picture))
	return file.String()
}

func TestADomainHasItsOwnPagesAndFallsThroughToAnOldServer(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	withNginx := sys.startEdge("edge")
	sys.startEdge("plain", "--nginx=false")
	sh := sys.shell()
	// Edges apply changes in order, so the confirmed receipt of a later link covers a command's change too.
	run := func(args ...string) {
		sh.runConfirmed(args...)
		sys.create("https://example.com/later")
	}
	for range 3 {
		sys.expect("sprnig?email=ana", 404, "", "User-Agent", iPhone)
	}

	logo := plainLogo(t, 40)
	run(
		"domains",
		"edit",
		"sho.rt",
		"--brand-name=Acme",
		"--color=0a6",
		"--support-url=https://example.com/help",
		"--language=fr",
		"--logo="+writeFile(t, logo, sys.Dir, "logo.png"),
		"--favicon=logo.png",
	)
	run("domains", "put-file", "sho.rt", writeFile(t, "User-agent: *\nDisallow: /\n", sys.Dir, "robots.txt"))
	for _, e := range sys.edges {
		german := sys.visit(e, "none.php", "Accept-Language", "ko, de;q=0.8, en;q=0.5")
		assert.Contains(t, german.Body, "<title>Link nicht gefunden · Acme</title>")
		assert.Contains(t, sys.visit(e, "none.php", "Accept-Language", "ko").Body, "<h1>Lien introuvable</h1>")
		logoPath := regexp.MustCompile(`-/brand/\w+`).FindString(german.Body)
		assert.Equal(t, logo, sys.visit(e, logoPath).Body)
		assert.Equal(t, 404, sys.visit(e, logoPath+"0").Status)
		assert.Equal(t, logo, sys.visit(e, "favicon.ico").Body)
		assert.Contains(t, sys.visit(e, "robots.txt").Body, "Disallow: /")
	}

	b := newBrowser(t)
	b.setUp(sys.control.Process)
	b.open(sys.control.URL + "/w/1/settings/domains/sho.rt")
	b.checkPage("domain-settings")
	b.follow("=Visitor pages")
	b.do(chromedp.SetUploadFiles(chromedp.ID("logo"), []string{writeFile(t, plainLogo(t, 90), sys.Dir, "wide.png")}))
	b.follow("#upload-logo")
	b.checkPage("domain-pages")
	b.expectRefusal(404)
	b.open(withNginx.URL + "/none.php")
	b.await(`document.querySelector(".brand img").naturalWidth === 90`)
	b.checkPage("branded-not-found")

	sys.eventually("both edges have reported their misses", func() bool {
		return regexp.MustCompile(`(?m)^sprnig +6 `).MatchString(sh.run("domains", "missed", "sho.rt"))
	})
	b.open(sys.control.URL + "/w/1/settings/domains/sho.rt/missed")
	b.checkPage("domain-missed")
	assert.Len(t, strings.Split(strings.TrimSpace(sh.run("domains", "dismiss", "sho.rt", "sprnig")), "\n"), 1)

	run("takedown", "--prefix=old.example/go/spam", "--yes")
	run("domains", "edit", "sho.rt", "--not-found=https://old.example/go/", "--fall-through")
	sys.expect("a%2Fb/%e6%b4%bb+?x=%2B+&&y", 302, "https://old.example/go/a%2Fb/%e6%b4%bb+?x=%2B+&&y")
	sys.expect("SPAM/1", 410, "")
	sys.expect("eggs", 302, "https://old.example/go/eggs")
	run("takedown", "--prefix=old.example/go/eggs", "--yes")
	sys.expect("eggs", 410, "")
	sys.expect("ham", 404, "", "Host", "old.example")
	for _, e := range sys.edges {
		assert.Equal(t, 404, sys.sendRaw(e, "/a/%2e%2e/admin").Status)
	}
	run("domains", "edit", "sho.rt", "--no-fall-through")
	sys.expect("ham?x", 302, "https://old.example/go/")
}
