package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

// decide posts a moderation decision, and waits until the case's receipt is confirmed.
func (sys *system) decide(path string, in any) (casePath string) {
	sys.Helper()
	casePath = fmt.Sprint("/cases/", sys.call("POST", path, in)["id"])
	sys.eventually("the case is confirmed", func() bool {
		return sys.call("GET", casePath, nil)["receipt"].(fields)["status"] == "confirmed"
	})
	return casePath
}

func (sys *system) post(e *edge, path, form string, headers ...string) testbed.Reply {
	sys.Helper()
	r, err := testbed.Send(
		sys.Context(),
		"POST",
		e.URL+path,
		[]byte(form),
		append(headers, "Content-Type", "application/x-www-form-urlencoded")...)
	require.NoError(sys, err)
	return r
}

func TestAConfirmedTakedownHoldsInEveryTierThroughACrash(t *testing.T) {
	sys := newSystem(t)
	sys.disruptsProcesses = true
	links := sys.createMany(4000)
	hot := links[3999]
	cached := links[3998]
	kept := sys.create("https://example.org/")
	sys.makeHot(hot, kept)
	for range 3 {
		sys.expect(cached.Code, 302, cached.URL)
	}
	sys.call("POST", "/domains", fields{"domain": "go.example", "not_found_url": "example.com/lost"})
	lost := func() int { return sys.visit(sys.edges[0], "nothing", "Host", "go.example").Status }
	assert.Equal(t, 302, lost())
	assert.Equal(
		t,
		[]any{"go.example"},
		sys.call("POST", "/takedowns/preview", fields{"host": "example.com"})["domains"],
	)
	path := sys.decide("/takedowns", fields{"host": "example.com"})
	assert.Equal(t, 404, lost())
	sys.control.Kill()
	check := func() {
		for _, l := range []testbed.Link{hot, cached, links[0], links[3500]} {
			sys.expect(l.Code, 410, "")
		}
		sys.expect(kept.Code, 302, kept.URL)
	}
	check()
	page := sys.visit(sys.edges[0], hot.Code).Body + sys.visit(sys.edges[0], hot.Code+"+").Body
	assert.Contains(t, page, "blocked")
	assert.NotContains(t, page, "example.com")
	sys.edges[1].Stop()
	sys.start(sys.edges[1].Process)
	check()

	sys.start(sys.control.Process)
	sys.eventually("each link has its hold", func() bool { return sys.call("GET", path, nil)["settled"] == true })
	sys.create("https://example.org/last")
	check()

	sys.decide(path+"/warn", nil)
	sys.expect(hot.Code, 200, "")
	assert.Contains(t, sys.visit(sys.edges[0], hot.Code).Body, "may be unsafe")
	assert.Equal(
		t,
		hot.URL,
		sys.post(sys.edges[0], "/"+hot.Code, "open=anyway", "User-Agent", testbed.Phone).Location(),
	)
	sys.decide(path+"/approve", nil)
	sys.expect(hot.Code, 302, hot.URL)
	sys.expect(links[0].Code, 302, links[0].URL)
	assert.Equal(t, 302, lost())
}

func TestVisitorsReportAndGuessersAreThrottled(t *testing.T) {
	sys := newSystem(t, "--trusted-proxy=127.0.0.1", "--max-misses=50")
	links := sys.createMany(1500)
	e := sys.edges[0]
	from := func(address string) []string { return []string{"X-Forwarded-For", address} }

	// Many personal links are opened through one carrier's gateway, along with more unknown codes than the limit.
	sys.inParallel(len(links), 4, func(i int) error {
		code := links[i].Code
		want := 302
		if i%20 == 0 {
			code = fmt.Sprint("junk", i)
			want = 404
		}
		r, err := e.Visit(t.Context(), code, from("81.2.69.1")...)
		assert.Equal(t, want, r.Status)
		return err
	})
	hot := links[1]
	cold := links[20]
	guesses := 0
	hotBefore := sys.status(e).HotLinks
	sys.eventually("the link is in the hot set", func() bool {
		sys.expect(hot.Code, 302, hot.URL)
		return sys.status(e).HotLinks > hotBefore
	})
	sys.eventually("the guesser is throttled", func() bool {
		guesses++
		return sys.visit(e, fmt.Sprint("guess", guesses), from("81.2.70.1")...).Status == 429
	})
	assert.Greater(t, guesses, 50)
	throttled := sys.visit(e, cold.Code, from("81.2.70.1")...)
	assert.Equal(t, 429, throttled.Status)
	assert.NotEmpty(t, throttled.Header.Get("Retry-After"))
	assert.Equal(t, 302, sys.visit(e, hot.Code, from("81.2.70.1")...).Status)
	assert.Equal(
		t,
		302,
		sys.visit(e, cold.Code, from("81.2.69.1")...).Status,
		"the gateway's lines have been read by now",
	)

	report := func(e *edge, address string) int {
		return sys.post(
			e,
			"/-/report",
			url.Values{"link": {"看 " + hot.ShortURL}, "category": {"phishing"}, "details": {"<b>bank</b>"}}.Encode(),
			from(address)...).Status
	}
	assert.Contains(t, sys.visit(e, "-/report").Body, "<form")
	assert.Equal(t, 422, sys.post(e, "/-/report", "link=nothing-here", from("81.2.71.1")...).Status)
	var statuses []int
	// The edges share one limit on reports.
	for i := range 6 {
		statuses = append(statuses, report(sys.edges[i%2], "81.2.72.1"))
	}
	assert.Equal(t, []int{200, 200, 200, 200, 200, 429}, statuses)
	sys.Redis.Stop()
	for i := range 3 {
		assert.Equal(t, 200, report(e, fmt.Sprintf("81.2.%d.1", 73+i)))
	}
	sys.eventually("the edge limits by itself", func() bool { return report(e, "81.2.73.1") == 429 })
	queue := sys.call("GET", "/cases", nil)["cases"].([]any)
	require.Len(t, queue, 1)
	assert.InDelta(t, 4, queue[0].(fields)["reports"], 0)
	sys.expect(hot.Code, 302, hot.URL)

	sys.call("PATCH", "/policy", fields{"report_threshold": 5})
	report(e, "81.2.73.2")
	assert.Equal(t, "active", sys.send("GET", "/"+hot.ID, nil).State, "its network has reported already")
	report(e, "81.2.80.1")
	sys.eventually("the link is blocked", func() bool { return sys.visit(e, hot.Code).Status == 410 })
}

func TestAnAbuseDeskWorksFromTheCommandLine(t *testing.T) {
	t.Parallel()
	bed := openBed(t)
	_, _, api := serve(t, bed, "server", "--domain=sho.rt", "--allow-network=127.0.0.1")
	web := httptest.NewServer(
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "<html><title>Fine</title>")
		}),
	)
	defer web.Close()
	sh := shell{T: t, dir: bed.Dir, input: "0.0.0.0 fed.example\n", env: []string{"EDGELINK_URL=" + api.URL}}
	admin := sh.with("EDGELINK_KEY=" + sh.run("recover-key", "--data", "my data?"))
	short := admin.run("shorten", "spam.example/login")

	out, _, code := admin.try("takedown", "--host=spam.example")
	assert.Regexp(t, short+` +active(?s:.*)1 link in 1 workspace`, out)
	assert.Equal(t, 2, code, "nobody has agreed")
	assert.Equal(
		t,
		"Case 1, spam.example: 1 link blocked, confirmed",
		admin.run("takedown", "--host=spam.example", "--reason=phishing", "--yes"),
	)
	assert.Regexp(t, `admin key +open +block +phishing(?s:.*)`+short, admin.run("cases", "show", "1"))
	assert.Contains(t, admin.run("lookup", "hxxps://spam[.]example"), "has been taken down")
	admin.run("cases", "undo", "1")
	assert.Contains(t, admin.run("cases", "--state=all"), "takedown  false  none")

	admin.run("blocklist", "add", "*.bad.example")
	admin.run("allowlist", "add", "ok.bad.example")
	assert.NotContains(t, admin.run("blocklist"), "ok.bad")
	assert.Regexp(t, `entries +1`, admin.run("feeds", "add", "hosts", "-"))
	assert.Regexp(
		t,
		`refuse_shorteners +true(?s:.*)a, b(?s:.*)key_rate +0`,
		admin.run("policy", "set", "--refuse-shorteners", "--keywords=a,b", "--key-rate=0"),
	)
	assert.NotContains(t, admin.run("policy", "set", "--keywords="), "keywords")
	assert.Regexp(
		t,
		`trusted +false\nmax_links +5`,
		admin.run("standings", "set", "--of-workspace=default", "--trusted=no", "--max-links=5"),
	)
	for _, url := range []string{"x.bad.example", "fed.example", "bit.ly/x"} {
		_, _, code := admin.try("shorten", url)
		assert.Equal(t, 5, code, url)
	}

	assert.Regexp(t, `200 (?s:.*)title +Fine`, admin.run("check", admin.run("shorten", web.URL)))
	hook := strings.Fields(admin.run("webhooks", "add", web.URL))[1]
	assert.Equal(t, "delivered", admin.run("webhooks", "test", hook))
	assert.Regexp(t, `disabled +true`, admin.run("webhooks", "edit", hook, "--disabled"))
	assert.Regexp(t, `disabled +false`, admin.run("webhooks", "edit", hook, "--enabled"))
}
