package controlplane_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane"
)

func TestTheDeskReadsDefangedHostsAndGivesNoAllClearForTheRest(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	moderator := p.newUserTab("desk@example.com", "moderator", "")
	l := p.create("https://evil.example/login")
	lookUp := func(text string) string {
		return moderator.open("/w/1/abuse").submit("find", "q", text).requireOK().text("main > :not(form)")
	}
	for _, host := range []string{
		"evil(dot)example", "evil[DOT]example", "evil{.}example", "evil [.] example", `evil\.example`, "evil。example",
	} {
		complaints := []string{
			host,
			"hxxps://" + host + "/login",
			"请处理 " + host + " 谢谢",
			"See http://" + host + ", now",
		}
		for _, text := range complaints {
			found := lookUp(text)
			assert.Contains(t, found, l.Code, text)
			assert.NotContains(t, found, "No link leads", text)
		}
	}
	for _, text := range []string{
		"evil[x]example",
		"https://evil{-}example/login",
		"see https://evil example/login",
		"a[+]evil.test!",
		"see login.evil example",
		"你好 请处理例子.中国",
	} {
		found := lookUp(text)
		assert.Contains(t, found, "could not be read as an address", text)
		assert.NotContains(t, found, "No link leads", text)
		assert.NotContains(t, found, "Stop", text)
	}
	german := p.create("https://bücher.example/login")
	chinese := p.create("https://例子.中国/文档")
	for text, code := range map[string]string{
		"bücher.example/login": german.Code, "please block bücher.example": german.Code,
		"例子.中国/文档": chinese.Code, "请处理 例子.中国 谢谢": chinese.Code, "at evil dot example": l.Code,
	} {
		assert.Contains(t, lookUp(text), code, text)
		assert.NotContains(t, moderator.text("main"), "No link leads", text)
	}
	assert.Contains(t, lookUp("good.example"), "No link leads there")
	assert.Contains(t, lookUp(strings.Repeat("A long complaint. ", 5000)+"evil[.]example"), l.Code)
	assert.Equal(t, "/w/1/abuse?q=evil.example", moderator.address, "the browser can come back to it")
}

func TestAConfirmationShowsWhatItWillHit(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		moderator := p.newUserTab("desk@example.com", "moderator", "")
		one := p.create("https://evil.example/a")
		other := p.create("https://evil.example/b")
		below := p.create("https://x.evil.example/")
		p.call("PATCH", "/domains/sho.rt", fields{"root_url": "https://evil.example/"})
		const stopHost = "stop&host=evil.example"
		moderator.open("/w/1/abuse?q=evil.example/unused")
		assert.Contains(t, moderator.submit(stopHost).text("[data-open] .reach"), "2 links")
		assert.Contains(t, moderator.text("[data-open] .reach"), "URL of sho.rt is stopped too. New links are refused")
		reach := moderator.submit(stopHost, "subdomains", "true", "warn", "true").text("[data-open] .reach")
		assert.Contains(t, reach, "3 links")
		assert.Contains(t, reach, "New links are still taken")
		assert.Equal(t, "active active active", p.linkStates(one, other, below))

		moderator.submit(stopHost).requireOK()
		warned := moderator.address
		p.takeDown(fields{"link": one.ID})
		moderator.open(warned)
		assert.Contains(t, moderator.text(`form[action*="action=approve"]`), "3 links · Another case")
		moderator.decide("approve")
		assert.Equal(t, "Still held by another case", moderator.requireOK().text("#effect"))
		assert.Contains(t, moderator.text("#others"), one.Code)
	})
}

func TestAnUnknownTagIsNamedWithThoseLikeIt(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p.createTagged(1, "messy")
		p.createTagged(60, "later")
		p.newWorkspace("other").createTagged(1, "Messy")
		ana := p.newUserTab("ana@example.com", "admin", "")
		for _, page := range []string{"/stats", "/live", "/links"} {
			assert.Equal(t, "There is no tag “Messy”", ana.open("/w/1"+page+"?tag=Messy").text("#unknown-tag h2"), page)
			assert.Empty(t, ana.text("#clicks"))
			assert.Equal(t, "/w/1"+page+"?tag=messy", ana.follow("#unknown-tag a").address)
		}
		assert.JSONEq(t, `{"tags":["later","messy"]}`, p.getText("/tags?counts=false"))
	})
}

func TestSearchesFindWhatIsOnTheScreen(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		ana := p.newUserTab("ana@example.com", "admin", "")
		p.link("POST", "", fields{"url": anyURL, "code": "c10"})
		p.link("POST", "", fields{
			"url":   anyURL,
			"code":  "ruled",
			"rules": []fields{{"os": "iOS", "url": "https://store.example/"}},
		})
		p.link("POST", "", fields{"url": "https://例子.中国/文档", "code": "活动"})
		searches := map[string]string{"/c10": "c10", "store.example": "ruled", "例子.中国/文档": "活动"}
		for search, code := range searches {
			assert.Equal(
				t,
				"sho.rt/"+code,
				ana.open("/w/1/links?q="+url.QueryEscape(search)).text(".links .short"),
				search,
			)
		}
		assert.Empty(t, ana.open("/w/1/links?q=/10").text(".links"), "a slash is not just dropped")
		assert.Contains(t, ana.open("/w/1/links").text(".links"), "例子.中国/文档")

		p.call("POST", "/lists/block/add", fields{"patterns": []string{"*.骗子.中国", "spam.example/win", "other.example"}})
		for search, entry := range map[string]string{
			"骗子": "*.骗子.中国", "https://a.骗子.中国/x": "*.骗子.中国", "https://spam.example/win?id=7": "spam.example/win",
		} {
			assert.Equal(t, entry, ana.open("/w/1/abuse/lists?q="+url.QueryEscape(search)).text(".rows code"), search)
		}

		assert.Equal(t, "sho.rt/ruled", ana.open("/w/1/settings/audit?q=Made+STORE").text(".entry summary .grow"))
		p.link("POST", "", fields{"url": anyURL, "password": "secret"})
		assert.Empty(t, p.auditEntries("/audit?q="+url.QueryEscape("$2a$")), "a hash cannot be searched")

		// The first release indexed only a link's main URL, in its encoded form.
		p = p.restart(func(*controlplane.Config) {
			p.execSQL(`UPDATE link_texts SET words = 'c10'`)
			p.execSQL(`DELETE FROM bookmarks WHERE name = 'index all destinations'`)
		})
		for _, search := range []string{"store.example", "例子.中国/文档"} {
			p.eventually(func() bool {
				codes, _ := p.list("q=" + url.QueryEscape(search))
				return len(codes) == 1
			})
		}
	})
}

func TestStatisticsKeepTheirRangeInLinksAndDownloads(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	ana := p.newUserTab("ana@example.com", "admin", "")
	s := p.newClickSender()
	l := p.create(anyURL)
	yesterday := time.Now().UTC().AddDate(0, 0, -1)
	s.click(l, yesterday, 2, labels{})
	s.click(l, time.Now(), 5, labels{})
	s.flushAndRollUp()
	day := yesterday.Format(time.DateOnly)
	dates := fmt.Sprintf("from=%s&to=%[1]s", day)
	statistics := func() *tab { return ana.open("/w/1/stats?" + dates) }

	assert.Equal(t, "/w/1/links/"+l.ID+"?"+dates, statistics().follow(".bars a").address)
	assert.Contains(t, statistics().follow("#export").Body, "link,"+l.ShortURL+",,2,,")
	assert.Contains(t, ana.Header.Get("Content-Disposition"), fmt.Sprintf("statistics-Default-%s-%[1]s.csv", day))
	assert.Equal(t, 1+2, strings.Count(statistics().follow("#export-clicks").Body, "\n"))
	assert.Contains(t, statistics().text("#compared"), yesterday.AddDate(0, 0, -1).Format("Jan 2, 2006"))
}

func TestBulkPagesLeadBackToTheSearch(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	ana := p.newUserTab("ana@example.com", "admin", "")
	l := p.createTagged(1, "sms")[0]
	ana.open("/w/1/bulk?action=enable&tag=sms&sort=clicks&id=" + l.ID)
	assert.Equal(t, "/w/1/links?sort=clicks&tag=sms", ana.page.Find("form a.button").AttrOr("href", ""))
	assert.Equal(
		t,
		"/w/1/links?sort=clicks&tag=sms",
		ana.submit("edit").requireOK().follow(".heading a.button").address,
	)
}

func TestPagesOfWhatWasDeletedAreNoErrors(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	ana := p.newUserTab("ana@example.com", "admin", "")
	l := p.create(anyURL)
	ana.open("/w/1/links/" + l.ID).submit("delete").requireOK()
	assert.Equal(t, "This link has been deleted", ana.open("/w/1/links/"+l.ID+"/edit").requireOK().text("h1"))
	ana.open("/w/1/links?made=" + l.ID).requireOK()
	assert.Equal(
		t,
		"/w/1/settings/webhooks",
		ana.open("/w/1/settings/webhooks/7").requireOK().follow(".empty a").address,
	)
	assert.Equal(t, 404, ana.open("/w/1/links/999").Status)
}

func TestStandingsKeysAndWebhooksShowTheirState(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	ana := p.newUserTab("ana@example.com", "admin", "")
	p.create(anyURL)
	ana.open("/w/1/abuse/standings").submit("add", "party", "default", "max_links", "1").requireOK()
	assert.Contains(t, ana.text(".rows li"), "Quota: 1 of 1 links")
	assert.Equal(t, "quota_exceeded", p.createProblem(anyURL))
	ana.submit("edit", "max_links", "", "trusted", "true").requireOK()
	assert.Empty(t, p.createProblem(anyURL))
	assert.Contains(t, ana.text(".rows li .badge"), "Trusted")

	p.call("POST", "/keys", fields{"name": "Old"})
	p.execSQL(`UPDATE api_keys SET expires_at = 1000 WHERE name = 'Old'`)
	assert.Equal(t, "Expired", ana.open("/w/1/settings/keys").text(".rows .badge"))

	p.call("POST", "/webhooks", fields{"url": "http://127.0.0.1:1/hooks/secret-part-a1"})
	assert.Contains(t, ana.open("/w/1/settings/webhooks").text(".rows"), "127.0.0.1:1/…art-a1")
	ana.headers = []string{"Accept-Language", "zh"}
	ana.follow(".rows a").submit("test").requireOK()
	assert.Contains(t, ana.text(".rows"), "该地址属于内网", "the test is listed, with its failure")
}

func TestMessagesAreInThePagesLanguage(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	p.setPolicy(fields{"keywords": []string{"prize"}})
	bo := p.newUserTab("bo@example.com", "user", "editor")
	bo.open("/w/1/links").submit("create", "url", "https://exa mple.com/")
	assert.Equal(t, "The url's host has a space or a character that no host name can have.", bo.alert())
	bo.headers = []string{"Accept-Language", "zh"}
	assert.Equal(t, "网址的主机名中有空格或不允许的字符。", bo.submit("create").alert())
	bo.submit("create", "url", "https://example.com/prize").requireOK()

	moderator := p.newUserTab("desk@example.com", "moderator", "")
	moderator.headers = bo.headers
	require.Contains(t, moderator.open("/w/1/abuse").text(".rows"), `含有关键词 "prize"`)
}
