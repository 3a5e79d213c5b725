package e2e

import (
	"fmt"
	"html"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

const (
	iPhone = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_4 like Mac OS X) AppleWebKit/605.1.15 " +
		"Version/17.4 Mobile/15E148 Safari/604.1"
	windows = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/124.0.0.0 Safari/537.36"
	secret  = "https://example.com/hush-hush"
)

// newMixedSystem starts a system that has one edge with nginx and one without.
func newMixedSystem(t *testing.T, flags ...string) *system {
	sys := newSystemWithoutEdges(t)
	flags = append(flags, "--trusted-proxy=127.0.0.1")
	sys.startEdge("edge-1", flags...)
	sys.startEdge("edge-2", append(flags, "--nginx=false")...)
	return sys
}

func (sys *system) call(method, path string, in any) (out fields) {
	sys.Helper()
	require.NoError(sys, sys.control.Call(sys.Context(), method, "/api/v1"+path, in, &out))
	if receipt, written := out["receipt"].(fields); written {
		sys.awaitConfirmed(testbed.Receipt{Seq: int64(receipt["seq"].(float64))})
	}
	return out
}

func (sys *system) request(method, address, form string, headers ...string) testbed.Reply {
	sys.Helper()
	r, err := testbed.Send(
		sys.Context(),
		method,
		address,
		[]byte(form),
		append([]string{"Content-Type", "application/x-www-form-urlencoded"}, headers...)...)
	require.NoError(sys, err)
	return r
}

func TestEachStatusAndTheClockGiveTheSameAtEveryTier(t *testing.T) {
	sys := newMixedSystem(t)
	const target = "https://example.com/?a=1&utm_source=sms"
	cachingByStatus := map[int]string{
		301: "private, max-age=90",
		302: "private, no-store",
		307: "private, no-store",
		308: "private, max-age=90",
	}
	for status, caching := range cachingByStatus {
		l := sys.write("POST", "", fields{
			"url":             "https://example.com/?a=1",
			"redirect_status": status,
			"utm":             fields{"source": "sms"},
		})
		visits := 0
		sys.eventually("the link is hot", func() bool {
			var tiers []string
			for _, e := range sys.edges {
				r := sys.visit(e, l.Code, "User-Agent", iPhone)
				require.Equal(
					t,
					[]any{status, target, caching},
					[]any{r.Status, r.Location(), r.Header.Get("Cache-Control")},
					r.Tier(),
				)
				tiers = append(tiers, r.Tier())
				visits++
			}
			return tiers[0] == "hot"
		})
		assert.Equal(t, map[string]int64{target: int64(visits)}, sys.awaitClicks(l, visits).By("target"))
		for _, e := range sys.edges {
			assert.Equal(
				t,
				map[bool]int{true: status, false: 405}[status > 302],
				sys.request("POST", e.URL+"/"+l.Code, "a=1").Status,
			)
		}
	}

	l := sys.write("POST", "", fields{
		"url":          target,
		"starts_at":    "2090-01-01T00:00:00Z",
		"fallback_url": "https://example.com/over",
	})
	sys.expect(l.Code, 403, "")
	start := time.Now().Add(1500 * time.Millisecond).Truncate(time.Millisecond)
	end := start.Add(1500 * time.Millisecond)
	sys.write("PATCH", "/"+l.ID, fields{"starts_at": start, "expires_at": end})
	answerAt := func(at time.Time) string {
		if !at.Before(end) {
			return "https://example.com/over"
		}
		if at.Before(start) {
			return ""
		}
		return target
	}
	sys.eventually("Lua gives the fallback", func() bool {
		sent := time.Now()
		r := sys.visit(sys.edges[0], l.Code)
		require.Contains(
			t,
			[]string{answerAt(sent.Add(-100 * time.Millisecond)), answerAt(sent), answerAt(time.Now())},
			r.Location(),
			r.Tier(),
		)
		return sent.After(end) && r.Tier() == "hot"
	})
	sys.expect(l.Code, 302, "https://example.com/over")
}

func TestRulesAndSplitsChooseAlikeOnEveryEdge(t *testing.T) {
	geoDB := filepath.Join(t.TempDir(), "places.mmdb")
	require.NoError(
		t,
		testbed.WriteGeoDB(geoDB, map[string]testbed.Location{"10.1.0.0/16": {"CN", "Guangdong", "Shenzhen"}}),
	)
	sys := newMixedSystem(t, "--geoip="+geoDB, "--country-header=CF-IPCountry")
	to := func(name string) string { return "https://example.com/" + name }
	l := sys.create(to("plain"))
	sys.eventually("the link is hot", func() bool { return sys.visit(sys.edges[0], l.Code).Tier() == "hot" })
	sys.write("PATCH", "/"+l.ID, fields{"forward_query": true, "rules": []fields{
		{
			"region": "Guangdong",
			"url":    to("south"),
		},
		{"country": "JP", "url": to("japan")},
		{"language": "en", "url": to("en")},
		{
			"language": "de",
			"url":      to("de"),
		},
		{"query": fields{"v": "2"}, "url": to("p?ref=site#faq")},
		{"os": "iOS", "app": "none", "url": to("ios")},
	}})
	// Five visits are enough for any cache to store an answer.
	for range 5 {
		sys.expect(l.Code, 302, to("plain"), "User-Agent", windows)
		sys.expect(l.Code, 302, to("ios"), "User-Agent", iPhone)
		sys.expect(l.Code, 302, to("plain"), "User-Agent", weChat)
		sys.expect(l.Code, 302, to("south"), "X-Forwarded-For", "10.1.2.3")
		sys.expect(l.Code, 302, to("japan"), "X-Forwarded-For", "10.1.2.3", "CF-IPCountry", "JP")
		sys.expect(l.Code, 302, to("de"), "Accept-Language", "de-DE,de;q=0.9,en;q=0.5")
		sys.expect(l.Code+"?v=2&t=x&t=y&ref=mail", 302, to("p?ref=site&v=2&t=x&t=y#faq"))
	}

	longest := to(strings.Repeat("b", 8192-len(to(""))))
	split := sys.write("POST", "", fields{
		"forward_query": true,
		"split":         []fields{{"url": to("a"), "weight": 3}, {"url": longest}},
	})
	want := map[string]int64{}
	query := "?q=" + strings.Repeat("x", 4094)
	for i := range 60 {
		address := fmt.Sprint("10.2.0.", i)
		explain := "/links/" + split.ID + "/explain?ip=" + address + "&user_agent=" + url.QueryEscape(iPhone)
		chosen := sys.call("GET", explain, nil)["url"].(string)
		sys.expect(split.Code+query, 302, chosen+query, "User-Agent", iPhone, "X-Forwarded-For", address)
		want[chosen] += 2
	}
	assert.Len(t, want, 2)
	assert.Equal(t, want, sys.awaitClicks(split, 120).By("target"))
	sys.expect(split.Code+query+"x", 414, "")
}

func TestADomainServesItsRootItsUnknownCodesAndItsFiles(t *testing.T) {
	sys := newMixedSystem(t)
	sys.call("POST", "/domains", fields{
		"domain":        "go.example",
		"root_url":      "example.com/home",
		"not_found_url": "example.com/lost",
	})
	files := map[string]string{
		".well-known/apple-app-site-association": `{"applinks": {}}`,
		".well-known/assetlinks.json":            `[` + strings.Repeat(" ", 200_000) + `]`,
		"MP_verify_Ab1.txt":                      "Ab1",
		"baidu_verify_x.html":                    "<script>1</script>",
	}
	for path, text := range files {
		sys.call("PUT", "/domains/go.example/files/"+filepath.Base(path), fields{"content": text})
	}
	check := func() {
		sys.expect("", 302, "https://example.com/home", "Host", "go.example")
		for path, text := range files {
			for _, e := range sys.edges {
				r := sys.visit(e, path, "Host", "go.example")
				require.Equal(t, text, r.Body)
				assert.Equal(
					t,
					map[bool]string{true: "application/json", false: "text/plain; charset=utf-8"}[path[0] == '.'],
					r.Header.Get("Content-Type"),
				)
			}
		}
	}
	check()
	sys.expect("nothing", 302, "https://example.com/lost", "Host", "go.example")
	sys.expect(".well-known/other", 404, "", "Host", "go.example")
	sys.expect("MP_verify_Ab1.txt", 404, "")
	sys.call("PATCH", "/domains/go.example", fields{"not_found_url": nil})
	sys.expect("nothing", 404, "", "Host", "go.example")

	sys.stopOrigin()
	sys.eventually("the edges miss their origin", func() bool {
		return !sys.status(sys.edges[0]).Current && !sys.status(sys.edges[1]).Current
	})
	check()
}

// checkNoLeak requests a link in every way that needs no password, and checks that no response has its destination.
func (sys *system) checkNoLeak(l testbed.Link) {
	sys.Helper()
	for _, e := range sys.edges {
		for _, method := range []string{"GET", "HEAD", "PUT"} {
			for _, path := range []string{l.Code, l.Code + "+", l.Code + "。", l.Code + "?password=sesame"} {
				for _, agent := range []string{iPhone, weChat, "Slackbot 1.0"} {
					assert.NotContains(
						sys,
						fmt.Sprint(sys.request(method, e.URL+"/"+path, "", "User-Agent", agent)),
						"hush",
						"%s /%s as %s",
						method,
						path,
						agent,
					)
				}
			}
		}
	}
}

func TestAProtectedDestinationLeaksNowhere(t *testing.T) {
	sys := newMixedSystem(t)
	l := sys.write("POST", "", fields{"url": secret, "redirect_status": 307})
	sys.eventually("the link is hot", func() bool { return sys.visit(sys.edges[0], l.Code).Tier() == "hot" })
	for _, e := range sys.edges {
		preview := sys.visit(e, l.Code+"+")
		assert.Equal(t, 200, preview.Status)
		assert.Contains(t, preview.Body, "<code>"+secret+"</code>")
	}
	sys.write("PATCH", "/"+l.ID, fields{"password": "芝麻 sesame"})
	sys.checkNoLeak(l)
	guess := func(e *edge, from, password string) testbed.Reply {
		return sys.request(
			"POST",
			e.URL+"/"+l.Code,
			"password="+url.QueryEscape(password),
			"X-Forwarded-For",
			from,
			"User-Agent",
			iPhone,
		)
	}
	for _, e := range sys.edges {
		r := guess(e, "10.0.0.1", "芝麻 sesame")
		assert.Equal(
			t,
			[]any{303, secret, "private, no-store"},
			[]any{r.Status, r.Location(), r.Header.Get("Cache-Control")},
		)
	}
	sys.checkNoLeak(l)

	// Both edges share one limit on password guesses.
	statuses := make([]int, 16)
	sys.inParallel(len(statuses), len(statuses), func(i int) error {
		r := guess(sys.edges[i%2], "10.0.0.2", "wrong")
		statuses[i] = r.Status
		assert.Equal(t, r.Status == 429, r.Header.Get("Retry-After") != "")
		return nil
	})
	assert.Contains(t, statuses, 429)
	assert.Contains(t, statuses, 403)
	assert.Subset(t, []int{403, 429}, statuses)

	inApp := sys.write("POST", "", fields{"url": secret, "open_in_browser": true})
	sys.expect(inApp.Code, 302, secret, "User-Agent", iPhone)
	for _, e := range sys.edges {
		r := sys.visit(e, inApp.Code+`?a="<b>`, "User-Agent", weChat, "Accept-Language", "zh-CN")
		assert.Contains(t, r.Body, "<h1>请在浏览器中打开</h1>")
		assert.Contains(t, r.Body, inApp.ShortURL+"?a=%22%3Cb%3E")
		assert.NotContains(t, fmt.Sprint(r), "hush")
	}

	sys.stopOrigin()
	assert.Equal(t, secret, guess(sys.edges[0], "10.0.0.3", "芝麻 sesame").Location(), "a password needs no origin")
}

func TestOnlyMembersGetThroughAndOnlyAfterSigningIn(t *testing.T) {
	sys := newMixedSystem(t)
	const password = "correct horse"
	for _, email := range []string{"ana@example.com", "outsider@example.com"} {
		sys.call("POST", "/users", fields{"email": email, "password": password})
	}
	sys.call("PUT", "/members/ana@example.com", fields{"role": "viewer"})
	l := sys.write("POST", "", fields{"url": secret, "members_only": true, "forward_query": true})
	other := sys.write("POST", "", fields{"url": secret, "members_only": true})
	sys.checkNoLeak(l)

	gate := sys.visit(sys.edges[0], l.Code+"?a=1&b=2").Location()
	require.Contains(t, gate, sys.control.URL)
	assert.Contains(t, sys.request("GET", gate, "").Body, `name="password"`)
	signIn := func(email string, headers ...string) testbed.Reply {
		return sys.request("POST", gate, url.Values{"email": {email}, "password": {password}}.Encode(), headers...)
	}
	refusals := []testbed.Reply{
		signIn("outsider@example.com"),
		signIn("ana@example.com", "Sec-Fetch-Site", "cross-site"),
	}
	for _, refused := range refusals {
		assert.Equal(t, 403, refused.Status)
		assert.NotContains(t, refused.Body, `name="pass"`)
	}
	cookie, _, _ := strings.Cut(signIn("ana@example.com").Header.Get("Set-Cookie"), ";")
	form := regexp.MustCompile(`(?s)action="https://sho.rt(.*?)".*name="pass".*?value="(.*?)"`).
		FindStringSubmatch(sys.request("GET", gate, "", "Cookie", cookie).Body)
	require.NotNil(t, form)
	for _, e := range sys.edges {
		post := func(path, pass string) testbed.Reply {
			return sys.request("POST", e.URL+path, "pass="+pass, "User-Agent", iPhone)
		}
		assert.Equal(t, secret+"?a=1&b=2", post(html.UnescapeString(form[1]), form[2]).Location())
		assert.Equal(t, 403, post("/"+other.Code, form[2]).Status)
		assert.Equal(t, 403, post("/"+l.Code, "9"+form[2]).Status)
	}
	assert.Zero(t, sys.awaitClicks(l, 2).Bots, "being sent to sign in is no click")

	sys.call("DELETE", "/members/ana@example.com", nil)
	assert.Equal(t, 403, sys.request("GET", gate, "", "Cookie", cookie).Status)
}

func TestRandomCodesComeFromAPoolAndOutliveIt(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	client := sys.redis()
	sys.call("PATCH", "/domains/sho.rt", fields{"codes": fields{"strategy": "random"}})
	const pool = "el:pool:1:base62-12"
	filled := func() bool { return client.LLen(sys.Context(), pool).Val() > 9000 }
	sys.eventually("the pool is filled", filled)
	sys.eventually("a code comes from it", func() bool {
		waiting := client.LRange(sys.Context(), pool, 0, 200).Val()
		return strings.Contains(strings.Join(waiting, " "), sys.create(secret).Code)
	})

	// A code pool that has been rolled back only costs a retry.
	used := sys.create(secret).Code
	require.NoError(t, client.LPush(sys.Context(), pool, used, used, "no code!").Err())
	for _, l := range sys.createMany(300) {
		require.Regexp(t, `^\w{12}$`, l.Code)
		require.NotEqual(t, used, l.Code)
	}
	require.NoError(t, client.FlushAll(sys.Context()).Err())
	sys.createMany(300)
	sys.eventually("the pool is filled again", filled)
	sys.Redis.Freeze()
	sys.createMany(300)
	sys.Redis.Thaw()
}
