package e2e

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A faultyProxy is a reverse proxy in front of the console, which a test can stall or break.
type faultyProxy struct {
	URL string
	// While a test holds posts, POST requests wait.
	posts sync.RWMutex
	down  atomic.Bool
}

func newFaultyProxy(t *testing.T, console string) *faultyProxy {
	target, err := url.Parse(console)
	require.NoError(t, err)
	f := new(faultyProxy)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			f.posts.RLock()
			defer f.posts.RUnlock()
		}
		if f.down.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	t.Cleanup(server.CloseClientConnections)
	f.URL = server.URL
	return f
}

func TestNothingThatWasTypedIsLostInTheBrowser(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	sys.restartControl("--domain=sho.rt", "--allow-network=127.0.0.1")
	e := sys.startEdge("edge")
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<!doctype html><title>Fetched</title>")
	}))
	t.Cleanup(site.Close)
	f := newFaultyProxy(t, sys.control.URL)
	b := newBrowser(t)
	b.setUp(sys.control.Process)
	b.open(f.URL + "/w/1/links")

	// Text that is typed while a check runs is kept, and the check's result disappears when the URL changes.
	b.click("=Code and tags")
	b.fill("url", site.URL)
	f.posts.Lock()
	b.do(chromedp.MouseClickXY(b.centerOf("=Check")), chromedp.MouseClickXY(b.centerOf("[name=code]")))
	b.paste("typed")
	f.posts.Unlock()
	b.awaitText("#check", "The destination answers")
	b.paste("-on")
	assert.Equal(t, []string{"typed-on", "Fetched"}, []string{b.value("[name=code]"), b.value("[name=title]")})
	b.click("[name=url]")
	b.paste("/other")
	assert.Equal(t, []string{"", ""}, []string{b.text("#check"), b.value("[name=title]")})
	b.click("=Password and access")
	b.fill("password", "open sesame ")
	b.follow("=Shorten")
	b.awaitText("#made", "Password")
	assert.Equal(t, 303, sys.post(e, "/typed-on", "password=open+sesame").Status)

	// An unsaved edit survives an attempt to leave the page, a server outage, and the end of the session.
	b.follow("=Edit")
	b.fill("title", "Kept")
	b.click("=Statistics")
	eventually(t, "the browser asks before it leaves", func() bool { return b.prompts.Load() == 1 })
	f.down.Store(true)
	b.expectRefusal(502)
	b.click("#save")
	b.awaitText("#notices", "did not answer")
	f.down.Store(false)
	b.evalString(`fetch("/?do=sign-out", {method: "POST"}).then(() => "")`)
	b.expectRefusal(401)
	b.click("#save")
	b.awaitText("#notices", "signed out")
	b.checkPage("signed-out")
	b.evalString(`fetch("/sign-in?do=sign-in", {method: "POST", body: new URLSearchParams(args[0])}).then(() => "")`,
		"email=ana@example.com&password=correct horse")
	b.follow("#save")
	b.awaitText(".heading ~ .heading", "Kept")

	// Another tab has changed the same field.
	b.fill("title", "Mine")
	sys.send("PATCH", "/"+path.Base(path.Dir(b.evalString("location.pathname"))), fields{"title": "Theirs"})
	b.expectRefusal(409)
	b.click("#save")
	b.awaitText(".field:has([name=title]) .error", `"Theirs"`)
	b.follow("#save")
	b.awaitText(".heading ~ .heading", "Mine")

	// Back and Reload post nothing again, and show no error.
	b.click("=Delete")
	b.follow("=Delete")
	b.back()
	b.awaitText("h1", "This link has been deleted")
	b.follow("=Abuse desk")
	b.paste("sho[.]rt/typed-on")
	b.enter()
	b.follow("=Cases")
	b.back()
	b.awaitText(".dossier", "typed-on")
	b.follow("=Settings", "=API keys")
	b.fill("name", "CRM")
	b.enter()
	b.awaitText(".secret", "el_")
	b.leaveBy(chromedp.Reload())
	assert.Equal(t, 1, strings.Count(b.text(".rows"), "CRM\n"))
	assert.Equal(t, int32(1), b.prompts.Load())
}

func TestPagesThatRefreshSayWhenTheyCannotInTheBrowser(t *testing.T) {
	sys := newSystem(t)
	l := sys.write("POST", "", fields{"url": "https://example.com/", "title": "Spring", "tags": []string{"sms"}})
	f := newFaultyProxy(t, sys.control.URL)
	b := newBrowser(t)
	b.setUp(sys.control.Process)

	b.open(f.URL + "/w/1/edges")
	b.awaitText(".edge", "In contact")
	b.toleratesFailures.Store(true)
	f.down.Store(true)
	b.awaitText("#stale", "could not be refreshed")
	assert.NotContains(t, b.text(".edge"), "In contact")
	b.checkPage("stale")
	f.down.Store(false)
	b.await(`!find("#stale") && find(".edge").innerText.includes("In contact")`)
	b.toleratesFailures.Store(false)

	visit := func(i int) {
		sys.visit(sys.edges[0], l.Code, "User-Agent", iPhone, "Referer", fmt.Sprintf("https://site%d.example/", i))
	}
	for i := range 12 {
		visit(i)
	}
	b.open(f.URL + "/w/1/live")
	b.awaitText("#clicks", "12")
	b.click(".point:last-child")
	b.evalString(`String(find(".panel:last-child .bars").scrollTop = 20)`)
	visit(0)
	b.awaitText("#clicks", "13")
	b.awaitText(".chosen .tip", "click")
	assert.Equal(t, "20", b.evalString(`String(find(".panel:last-child .bars").scrollTop)`))

	b.follow("=Statistics")
	b.click("=Channels")
	b.follow("=7 days")
	b.await(`document.getElementById("by-channel").checked`)

	// On a phone, ticking the first checkbox moves no row.
	b.follow("=Links")
	b.do(chromedp.EmulateViewport(narrow, tall))
	assert.Regexp(t, `(?s)Spring.*sms`, b.text(".links li"))
	const top = `String(find(".links li").getBoundingClientRect().top + scrollY)`
	before := b.evalString(top)
	b.click(".tick")
	b.awaitText(".actions", "Disable")
	assert.Equal(t, before, b.evalString(top))
	assert.Equal(t, "24", b.evalString(`String(find(".tick input").offsetWidth)`))
	b.checkPage("ticked")
}

func TestNoRowOfASheetVanishesInTheBrowser(t *testing.T) {
	b, site := firstRun(t)
	b.follow("=Import")
	b.chooseFile(
		"december.csv",
		"December campaign\nCustomer;Offer page;Remark\nAnn;TBD;vip\nBob;https://example.com/b;x\n"+
			"Cy;not a url;y\nDi;https://example.com/d;z\n",
	)
	b.awaitText("#header-line", "Line 2 is taken")
	b.fill("header_line", "none")
	b.awaitText("#header-line", "No line is taken")
	b.awaitText(".columns", "December campaign")
	b.fill("header_line", "3")
	b.awaitText("#header-line", "Line 3 is taken")
	b.fill("header_line", "")
	b.fill("#column-B", "url=Offer page")
	b.checkPage("header")
	b.follow("#start")
	b.awaitText("#job", "Done")
	assert.Regexp(t, `New\s+2\s.*\s+Failed\s+2`, strings.ReplaceAll(b.text("#job .figures"), "\n", " "))
	b.awaitText("#reach", "0 of 2")

	result := b.download("=Download the result, with its clicks")
	_, afterHost, _ := strings.Cut(result, site.URL+"/")
	code, _, _ := strings.Cut(afterHost, ";")
	b.visit(site, code)
	eventually(t, "the click is counted", func() bool {
		b.leaveBy(chromedp.Reload())
		return strings.Contains(b.text("#reach"), "50%")
	})
}
