package e2e

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

// firstRun returns a browser that has made the first account on a new server.
func firstRun(t *testing.T) (*browser, testbed.Site) {
	t.Parallel()
	server, site, _ := serve(t, openBed(t), "server")
	b := newBrowser(t)
	b.setUp(server)
	return b, site
}

func (b *browser) visit(site testbed.Site, code string, headers ...string) testbed.Reply {
	b.Helper()
	r, err := site.Visit(b.Context(), code, append([]string{"User-Agent", iPhone}, headers...)...)
	require.NoError(b, err)
	return r
}

func TestAMarketerGoesFromTheSetUpLinkToACampaignInTheBrowser(t *testing.T) {
	b, site := firstRun(t)

	// The first link is made by keyboard alone: paste, Enter, and Enter again to copy.
	const long = "https://example.com/spring?u=1&v=%E6%98%A5#top"
	b.paste(long)
	b.enter()
	b.awaitText("#made", "Confirmed by every edge")
	b.await(`find("#made .qr").naturalWidth && document.activeElement.dataset.copy`)
	b.do(chromedp.KeyEvent(kb.Enter))
	b.awaitText("#spoken", "Copied")
	b.checkPage("made")
	control := chromedp.KeyModifiers(kb.ModifierCtrl)
	b.do(chromedp.KeyEvent("/"), chromedp.KeyEvent("a", control), chromedp.KeyEvent("v", control))
	b.await(`document.activeElement.name === "q" && document.activeElement.value`)
	first := path.Base(b.value("[name=q]"))
	assert.Equal(t, long, b.visit(site, first).Location())
	b.enter()
	b.awaitText(".links", first)

	// A refused form keeps every value, and shows the problem beside its field.
	b.follow("=Links")
	b.click("=Code and tags", "=Times and limit", "=Rules and split", "=Add a rule", "=iPhone and iPad")
	b.fill(
		"url",
		"https://example.com/app",
		"code",
		first,
		"title",
		hostile,
		"tags",
		hostile+"，春季",
		"expires_at",
		"2040-01-01T08:00",
		"rules0.url",
		"https://example.com/phone",
		"rules0.add",
		"country",
	)
	b.click("=Add the condition", "=Split the visitors")
	b.fill("rules0.country", "Atlantis", "split1.url", "https://example.com/b", "split1.weight", "3")
	b.expectRefusal(422)
	b.click("=Try it")
	b.awaitText("[aria-label='Rule 1'] .error", `"Atlantis" is not an ISO code`)
	b.fill("rules0.country", "cn", "try.country", "CN")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.awaitText("#tried", "No edge can tell where visitors are")
	b.awaitText("#tried", "Rule 1 is not met: Country")
	b.awaitText(".variant output", "25%")
	b.checkPage("rules")
	b.expectRefusal(409)
	b.click("=Shorten")
	b.await(`document.activeElement.name === "code"`)
	assert.Contains(t, b.text(".field:has([name=code]) .error"), first)
	assert.Equal(
		t,
		[]string{hostile, "cn", "3"},
		[]string{b.value("[name=title]"), b.value("[name='rules0.country']"), b.value("[name='split1.weight']")},
	)
	b.checkPage("refused")
	b.fill("code", "春")
	b.enter()

	b.follow("=Watch it live")
	b.await(`find("[data-connected]")`)
	for i := range 8 {
		b.visit(
			site,
			"春?channel="+url.QueryEscape(hostile),
			"Referer",
			"https://'onload=alert(1)<b>.example/",
			"User-Agent",
			fmt.Sprint(iPhone, i),
		)
	}
	b.awaitText("[data-latest]", "'onload=alert(1)<b>.example")
	b.awaitText("[data-total]", "8")
	b.awaitText("#clicks", "8")
	b.checkPage("live")

	b.follow("nav.segments a")
	b.hover(".point:last-child")
	b.awaitText(".tip", "8 clicks")
	b.click("=Channels")
	b.awaitText(".bars", hostile)
	b.awaitText("#targets", "75%")
	b.checkPage("link")
	b.click("=Export")
	assert.Contains(t, b.download("#export"), "Asia/Shanghai,8,0,8", "in the zone of the browser that set it up")

	b.follow("=Edit")
	assert.Equal(t, "2040-01-01T08:00", b.value("[name=expires_at]"))
	b.checkPage("edit")
	b.click("=Remove the rule")
	b.fill("title", "Get the app")
	b.enter()
	b.awaitText("#notices", "Confirmed by every edge")
	b.follow("=History")
	assert.Equal(
		t,
		"Rules Title",
		b.evalString(`[...find(".differences").querySelectorAll("dt")].map((e) => e.innerText).join(" ")`),
		"and nothing else",
	)
	b.checkPage("history")
	b.follow("=Undo")
	b.awaitText("main", "Edit undone")
	b.click("=Disable")
	b.checkPage("dialog")
	b.paste("too early")
	b.enter()
	assert.Equal(t, 410, b.visit(site, "春").Status)

	b.follow("=Links")
	b.click("=This page")
	b.follow("=Enable")
	b.checkPage("bulk")
	b.follow("=Apply")
	b.awaitText("#job", "Confirmed by every edge")
	b.awaitText("#job", "Done")
	b.checkPage("bulk-done")
	assert.Equal(t, 302, b.visit(site, "春").Status)
	b.follow("=Links", "=春季")
	assert.NotContains(t, b.text(".links"), first)
	b.click("=Filter")
	b.checkPage("filtered")
}

func TestASheetIsImportedAndEveryPageLooksRightInTheBrowser(t *testing.T) {
	b, site := firstRun(t)
	b.checkAllPagesIn("zh", "empty")
	b.follow("=Links", "=Look around with demo data")
	b.awaitText(".links", "Demo: Spring sale")
	split := path.Base(
		b.evalString(`find("=" + args[0] + "/demo-pricing").href`, strings.TrimPrefix(site.URL, "http://")),
	)
	b.checkAllPagesIn(
		"en",
		"full",
		"/links/"+split,
		"/links/"+split+"/edit",
		"/links/"+split+"/addresses",
		"/stats?range=24h",
		"/stats?tag=product&range=all",
		"/abuse?q="+split,
		"/settings/domains/127.0.0.1",
	)

	b.follow("=Statistics")
	b.await(`find(".figures .up, .figures .down") && find(".before").points.length === 30`)
	b.evalString(`String(find(".plot").focus())`)
	b.do(chromedp.KeyEvent(kb.ArrowLeft), chromedp.KeyEvent(kb.ArrowLeft))
	b.await(`find(".tip").parentNode.matches(":nth-last-child(2)")`)
	b.click("=Dates")
	b.fill("from", "2020-02-02", "to", "2020-01-01")
	b.expectRefusal(422)
	b.follow("=Apply")
	b.awaitText(".field:has([name=to]) .error", "must not be before the first")

	b.follow("=Import")
	gbk := "\xb1\xea\xcc\xe2;page;until;note\n\xb4\xba;https://example.com/1;03/04/2040;kept out\n" +
		hostile + ";not a url;05/06/2040;\n"
	b.expectRefusal(422)
	b.chooseFile("sms.csv", gbk)
	b.awaitText(".field:has([name=encoding]) .error", "choose the encoding")
	b.fill("encoding", "gb18030")
	b.awaitText("#columns", "choose the one with the destinations")
	b.fill("#column-D", "tags=note")
	b.fill("#column-B", "url=page")
	assert.Equal(t, []string{"title=标题", "tags=note"}, []string{b.value("#column-A"), b.value("#column-D")})
	b.fill("#column-C", "expires_at=until", "#column-D", "", "tags", "sms")
	b.expectRefusal(422)
	b.click("=Try it first")
	b.awaitText(".field:has([name=date_order]) .error", "choose the order of its dates")
	b.fill("date_order", "dmy")
	b.click("=Try it first")
	b.awaitText("#job", "Apr 3, 2040")
	b.checkPage("import")
	b.follow("#start")
	b.awaitText("#job", "Done")
	b.awaitText("#job", "Line 3")
	b.checkPage("imported")
	assert.Contains(t, b.text(".differences"), "Not used\nnote")
	assert.Equal(t, 2, strings.Count(b.download("=Download the failed rows"), "\n"))
	short := regexp.MustCompile(`kept out;http://[^/]+/(\w+)`).
		FindStringSubmatch(b.download("=Download the result, with its clicks"))
	require.NotNil(t, short)
	assert.Equal(t, "https://example.com/1", b.visit(site, short[1]).Location())

	b.follow("=Settings", "=Members")
	b.fill("email", "bo@example.com", "role", "viewer")
	b.follow("=Make a link")
	b.checkPage("invited")
	invitation := b.text(".secret")
	b.click(".menu.end summary")
	b.follow("=Sign out")
	b.checkPage("sign-in")
	b.open(invitation)
	b.checkPage("join")
	b.fill("name", hostile, "password", "battery staple")
	b.enter()
	b.awaitText(".links", "demo-sale")
	assert.Empty(t, b.text("#editor"), "a viewer is offered no form")
	b.checkPage("viewer")
}

func TestTheDeskStopsAHostInTwoClicksAndSeesEachEdgeConfirmInTheBrowser(t *testing.T) {
	sys := newSystem(t)
	spam := sys.write("POST", "", fields{
		"url":   "https://spam.example/win?a=1",
		"title": hostile,
		"tags":  []string{hostile},
	})
	sibling := sys.create("https://www.spam.example/other")
	good := sys.create("https://example.com/")
	sys.makeHot(spam, good)
	report := url.Values{"link": {spam.ShortURL}, "category": {"phishing"}, "details": {hostile + "\n</textarea>"}}
	require.Equal(t, 200, sys.post(sys.edges[0], "/-/report", report.Encode()).Status)
	b := newBrowser(t)
	b.setUp(sys.control.Process)

	b.follow("=Edges")
	b.await(`[...document.querySelectorAll(".swatch.tier-hot")].filter((tier) => tier.title !== "0").length === 2`)
	b.fill("short_url", spam.ShortURL)
	b.enter()
	wantRows := []string{
		"Origin\tDatabase\tCurrent\t" + spam.URL,
		"edge-1\tnginx, Lua\tCurrent\t" + spam.URL,
		"edge-2\tLink store\tCurrent",
	}
	for _, row := range wantRows {
		assert.Contains(t, b.text("#tiers"), row)
	}
	b.checkPage("tiers")

	b.fill("name", "Singapore")
	b.enter()
	command := strings.Fields(b.text("#secret code"))
	require.Equal(t, []string{"edgelink-edge", "--join", sys.control.URL, "--nginx"}, command[1:])
	b.checkPage("join-token")
	far := sys.addEdge("far")
	far.Join(strings.TrimPrefix(command[0], "EDGELINK_JOIN_TOKEN="), command[3])
	sys.startAdded(far)
	b.follow("=Edges")
	assert.Contains(t, b.text("#tokens"), "Joined with Singapore")
	assert.Contains(t, b.text(".edge .store"), "all")
	b.checkPage("joined-edges")
	b.click("=Revoke the edge")
	b.follow(":popover-open button:not([type=button])")
	assert.Equal(t, 1, far.ExitCode())
	sys.edges = sys.edges[:2]

	b.follow("=Abuse desk")
	b.checkPage("queue")
	b.follow("=sho.rt/" + spam.Code)
	assert.Contains(t, b.text(".rows .typed"), hostile+"\n</textarea>")
	b.checkPage("reported")
	b.follow("=Look up")
	b.paste(
		"From: abuse@bank.example\n" + hostile +
			" 您好，请处理hxxps://sho[.]rt/" + spam.Code + "这个链接 (it leads to spam[.]example/win).",
	)
	b.enter()
	for _, known := range []string{spam.URL, hostile, "admin key", "Link made", sibling.Code} {
		assert.Contains(t, b.text(".dossier"), known)
	}
	b.checkPage("dossier")
	b.setLanguage("zh")
	b.checkPage("dossier")

	sys.edges[1].Freeze()
	b.click("=封禁该站点")
	b.awaitText(".reach", "2 个链接")
	b.checkPage("confirm")
	b.follow("=封禁该站点")
	b.awaitText(".receipt .confirmed", "edge-1")
	b.awaitText(".receipt .partial", "edge-2")
	b.checkPage("receipt")
	sys.edges[1].Thaw()
	b.awaitText("#status", "所有节点已确认")
	b.awaitText(".receipt .confirmed:last-child", "edge-2")
	sys.expect(spam.Code, 410, "")
	sys.expect(sibling.Code, 410, "")
	sys.expect(good.Code, 302, good.URL)

	b.setLanguage("en")
	b.click("=Undo")
	b.follow("=Undo")
	b.awaitText("#status", "Confirmed by every edge")
	sys.expect(spam.Code, 302, spam.URL)
	b.follow("=Audit log")
	b.click(".entry summary")
	b.awaitText(".entry", "Decision undone")
	b.checkPage("audit")

	b.follow("=Policy")
	b.fill("public_workspace", "1")
	b.follow("=Save")
	b.open(sys.control.URL + "/shorten")
	b.await(`find(".captcha").naturalWidth`)
	b.fill("url", "https://new.example/", "captcha", "none")
	b.expectRefusal(422)
	b.enter()
	b.awaitText(".field:has([name=captcha]) .error", "not the digits")
	assert.Equal(t, "https://new.example/", b.value("[name=url]"))
	b.checkPage("public")
}
