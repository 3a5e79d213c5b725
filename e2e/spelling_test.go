package e2e

import (
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHostsCodesAndAgentsAsTheyReallyCome(t *testing.T) {
	sys := newSystem(t)
	sys.call("POST", "/domains", fields{"domain": "pub.example"})
	ofDefault := sys.write("POST", "", fields{"url": "https://example.com/default", "code": "sale"})
	ofAdded := sys.write("POST", "", fields{
		"url":    "https://example.com/added",
		"code":   "sale",
		"domain": "pub.example",
	})
	sys.expect("sale", 302, ofAdded.URL, "Host", "www.pub.example")
	sys.makeHot(ofDefault, ofAdded)
	sys.expect("sale", 302, ofAdded.URL, "Host", "www.pub.example")
	assert.Equal(t, "hot", sys.visit(sys.edges[0], "sale", "Host", "www.pub.example").Tier())

	composed := sys.write("POST", "", fields{"url": "https://example.com/composed", "code": "caf\u00e9"})
	sys.expect("cafe\u0301", 302, composed.URL)
	decomposed := sys.write("POST", "", fields{"url": "https://example.com/decomposed", "code": "cafe\u0301"})
	sys.expect("cafe\u0301", 302, decomposed.URL)

	once := sys.write("POST", "", fields{"url": "https://example.com/once", "max_clicks": 1})
	const chrome = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) " +
		"Chrome/140.0.0.0 Safari/537.36"
	botNames := []string{
		"Google-Youtube-Links", "Claude-User/1.0", "zgrab/0.x", "TrendsmapResolver/0.1", "PingdomPageSpeed/1.0",
	}
	for _, name := range botNames {
		for _, agent := range []string{chrome + " " + name, "Mozilla/5.0 (compatible; " + name + ")"} {
			assert.Empty(t, sys.visit(sys.edges[0], once.Code, "User-Agent", agent).Location(), agent)
		}
	}
	assert.Equal(t, once.URL, sys.visit(sys.edges[0], once.Code, "User-Agent", iPhone).Location())
}

func TestTwoReportsFromOneAddressAreBothKeptAndCountOnce(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	e := sys.startEdge("edge")
	l := sys.create("https://example.com/")
	for _, details := range []string{"The first", "The second", "The second"} {
		report := url.Values{"link": {l.ShortURL}, "category": {"spam"}, "details": {details}}
		require.Equal(t, 200, sys.post(e, "/-/report", report.Encode()).Status)
	}
	assert.Equal(t, 1.0, sys.call("GET", "/cases/1", nil)["reports"])
	assert.Len(t, sys.call("GET", "/cases/1/reports", nil)["reports"], 2)
}

func TestAQRCodeKeepsItsQuery(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	l := sys.create("https://example.com/")
	file := filepath.Join(t.TempDir(), "poster.png")
	sys.shell().run("qr", "sho.rt/"+l.Code+"?channel=poster", "-o", file)
	text, err := exec.CommandContext(t.Context(), "zbarimg", "--quiet", "--raw", file).Output()
	require.NoError(t, err)
	assert.Equal(t, l.ShortURL+"?channel=poster", strings.TrimSpace(string(text)))
}
