package e2e

import (
	"bufio"
	"fmt"
	"html"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

// visitVerbatim requests a target with exactly the given bytes, which Go's client would escape or refuse.
func (sys *system) visitVerbatim(e *edge, target string) (status int, location string) {
	sys.Helper()
	conn, err := new(net.Dialer).DialContext(sys.Context(), "tcp", strings.TrimPrefix(e.URL, "http://"))
	require.NoError(sys, err)
	defer conn.Close()
	_, err = fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: sho.rt\r\nUser-Agent: %s\r\n\r\n", target, iPhone)
	require.NoError(sys, err)
	res, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(sys, err)
	defer res.Body.Close()
	return res.StatusCode, res.Header.Get("Location")
}

func (sys *system) expectVerbatim(target string, wantStatus int, wantLocation string) {
	sys.Helper()
	for _, e := range sys.edges {
		status, location := sys.visitVerbatim(e, target)
		assert.Equal(sys, wantStatus, status, "%.100s on %s", target, e.Name)
		assert.Equal(sys, wantLocation, location, "%.100s on %s", target, e.Name)
	}
}

func (sys *system) createForwarding(code string, in fields) testbed.Link {
	sys.Helper()
	in["code"] = code
	in["forward_path"] = true
	return sys.write("POST", "", in)
}

// The steps share one system, because starting it takes longer than any of them.
func TestPrintedAndTypedLinks(t *testing.T) {
	sys := newMixedSystem(t)
	sys.checkForwardedPaths()
	sys.checkForwardedPathsPassGates()
	sys.checkForwardedPathsObeyTheAbuseDesk()
	sys.checkBarePercent()
	sys.checkIgnoredCase()
}

func (sys *system) checkForwardedPaths() {
	docs := sys.createForwarding("docs", fields{"url": "https://example.com/d/?v=1#top"})
	sys.createForwarding("docs/v2", fields{
		"url":           "https://example.com/unused",
		"rules":         []fields{{"os": "ios", "url": "https://example.com/two"}},
		"utm":           fields{"source": "print"},
		"forward_query": true,
	})
	plain := sys.write("POST", "", fields{"url": "https://example.com/plain", "code": "docs/plain"})
	paths := []string{"/install", "/a%2fb/%7e//c/", "/c++", "/(1)", "/%E6%96%87,x;y=1", "/plain/x"}
	for _, path := range paths {
		sys.expectVerbatim("/docs"+path+"?a=1", 302, "https://example.com/d"+path+"?v=1#top")
	}
	stats := sys.awaitClicks(docs, len(paths)*len(sys.edges))
	assert.Equal(sys, map[string]int64{docs.URL: stats.Clicks}, stats.By("target"))

	sys.expectVerbatim("/docs/", 302, docs.URL)
	sys.expectVerbatim("/docs/..;/b", 302, docs.URL)
	sys.expectVerbatim("/docs/plain", 302, plain.URL)
	sys.expectVerbatim("/docs/v2/x?a=1", 302, "https://example.com/two/x?utm_source=print&a=1")
	for _, path := range []string{"/a/../b", "/a/%2e%2e/b", "/a/..;/b", "/a%5c..%5c..", "//other.example"} {
		sys.expectVerbatim("/docs"+path, 404, "")
	}

	once := fields{"url": "https://example.com/first", "max_clicks": 1, "fallback_url": "https://example.com/late"}
	sys.createForwarding("once", once)
	assert.Equal(sys, "https://example.com/first/x", sys.visit(sys.edges[0], "once/x", "User-Agent", iPhone).Location())
	sys.expectVerbatim("/once/x", 302, "https://example.com/late/x")

	// The largest headers that an answer can have must fit nginx's buffer.
	long := "https://example.com/" + strings.Repeat("d", 8172)
	sys.createForwarding("long", fields{"url": long, "forward_query": true})
	rest := "/" + strings.Repeat("%61", 1365) + "?" + strings.Repeat("q", 4096)
	sys.expectVerbatim("/long"+rest, 302, long+rest)

	sys.write("PATCH", "/"+docs.ID, fields{"forward_path": false})
	sys.expect("docs/install", 404, "")
}

func (sys *system) checkForwardedPathsPassGates() {
	const password = "correct horse"
	sys.createForwarding("locked", fields{"url": "https://example.com/locked", "password": password})
	sys.createForwarding("team", fields{"url": "https://example.com/team", "members_only": true})
	sys.call("POST", "/users", fields{"email": "ana@example.com", "password": password})
	sys.call("PUT", "/members/ana@example.com", fields{"role": "viewer"})
	credentials := url.Values{"email": {"ana@example.com"}, "password": {password}}.Encode()
	passForm := regexp.MustCompile(`(?s)action="https://sho.rt(.*?)".*name="pass".*?value="(.*?)"`)
	for _, e := range sys.edges {
		unlocked := sys.request("POST", e.URL+"/locked/a%2Fb", credentials)
		assert.Equal(sys, "https://example.com/locked/a%2Fb", unlocked.Location())

		gate := sys.visit(e, "team/a%2Fb").Location()
		form := passForm.FindStringSubmatch(sys.request("POST", gate, credentials).Body)
		require.NotNil(sys, form)
		admitted := sys.request("POST", e.URL+html.UnescapeString(form[1]), "pass="+form[2])
		assert.Equal(sys, "https://example.com/team/a%2Fb", admitted.Location())
	}
}

func (sys *system) checkForwardedPathsObeyTheAbuseDesk() {
	sys.createForwarding("site", fields{"url": "https://shared.example/"})
	sys.expect("site/evil", 302, "https://shared.example/evil")
	takedown := sys.call("POST", "/takedowns", fields{"prefix": "shared.example/evil"})
	require.Equal(sys, true, takedown["settled"], "the ban has been lifted")
	sys.call("POST", "/takedowns", fields{"prefix": "shared.example/odd", "warn": true})
	sys.call("POST", "/lists/block/add", fields{"patterns": []string{"shared.example/spam"}})
	sys.createForwarding("later", fields{"url": "https://shared.example/"})
	for _, code := range []string{"site", "later"} {
		sys.expect(code+"/%45vil/x", 410, "")
		sys.expect(code+"/spam", 410, "")
		sys.expect(code+"/odd", 200, "")
		sys.expect(code+"/good", 302, "https://shared.example/good")
	}
	sys.call("POST", fmt.Sprint("/cases/", takedown["id"], "/undo"), fields{})
	sys.expect("site/evil", 302, "https://shared.example/evil")
}

func (sys *system) checkBarePercent() {
	promo := sys.write("POST", "", fields{"url": "https://example.com/promo", "code": "promo"})
	const text = "/promo%EF%BC%8C%E5%87%8F50"
	sys.expectVerbatim(text+"%", 307, text+"%25")
	sys.expectVerbatim("/promo，减50%off%%E3%80%82?a=5%", 307, text+"%25off%25%E3%80%82?a=5%")
	sys.expectVerbatim(text+"%25", 302, promo.URL)
	sys.expectVerbatim(`//\other.example/%`, 307, "/%5Cother.example/%25")
	sys.expectVerbatim("/a\x01%", 400, "")
	sys.awaitClicks(promo, len(sys.edges))
}

func (sys *system) checkIgnoredCase() {
	sale := sys.write("POST", "", fields{"url": "https://example.com/sale", "code": "Sale"})
	hot := sys.createForwarding("Été", fields{"url": "https://example.com/summer"})
	sys.expect("SALE", 404, "")
	sys.call("PATCH", "/domains/sho.rt", fields{"ignore_case": true})
	for range 5 { // proxy_cache would have stored the answer by now.
		sys.expect("SALE", 302, sale.URL)
	}
	twin := sys.write("POST", "", fields{"url": "https://example.com/twin", "code": "sale"})
	sys.expect("SALE", 404, "")
	sys.expect("Sale", 302, sale.URL)
	sys.write("DELETE", "/"+sale.ID, nil)
	sys.expect("Sale", 302, twin.URL)

	for _, e := range sys.edges {
		guesses := 0
		sys.eventually("the filter rejects guesses in any case", func() bool {
			guesses++
			return sys.visit(e, fmt.Sprint("Guess", guesses)).Tier() == "bloom"
		})
	}
	sys.expect("éTÉ/x", 302, hot.URL+"/x")

	sys.disruptsProcesses = true
	sys.stopOrigin()
	for _, e := range sys.edges {
		sys.eventually("the edge knows that it is behind", func() bool { return !sys.status(e).Current })
	}
	sys.expect("ÉTÉ/y", 302, hot.URL+"/y")
	sys.expect("NoSuch", 503, "")
}
