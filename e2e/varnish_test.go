package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

const originSecret = "a-secret-of-the-origin"

// A varnish runs the configuration in deploy/varnish, in front of a system's two edges.
type varnish struct {
	*system
	site testbed.Site
	work string
	// redirects counts the redirects that visitors have received, by code.
	redirects map[string]int
}

// newVarnish starts a system behind Varnish. replace holds further pairs of old and new text for default.vcl.
func newVarnish(t *testing.T, replace ...string) *varnish {
	sys := newCustomSystem(t, func(s *testbed.Stack) error {
		s.Env = []string{"EDGELINK_ALLOW_NETWORK=127.0.0.1"}
		return nil
	})
	one := sys.startEdge("edge-1")
	two := sys.startEdge("edge-2")
	addr := testbed.FreeAddr()
	v := &varnish{
		system:    sys,
		site:      testbed.Site{URL: "http://" + addr},
		work:      filepath.Join(sys.Dir, "varnish"),
		redirects: map[string]int{},
	}
	writeFile(t, readFile(t, "../deploy/varnish/edgelink.vcl"), sys.Dir, "edgelink.vcl")
	vcl := writeFile(t, strings.NewReplacer(append(
		replace,
		"ORIGIN_SECRET",
		originSecret,
		"127.0.0.1:8080",
		strings.TrimPrefix(one.URL, "http://"),
		"127.0.0.1:8082",
		strings.TrimPrefix(two.URL, "http://"),
	)...).Replace(readFile(t, "../deploy/varnish/default.vcl")), sys.Dir, "default.vcl")
	program, err := testbed.Find("varnishd")
	require.NoError(t, err)
	sys.start(
		sys.Add(
			"varnish",
			[]string{
				program,
				"-F",
				"-j",
				"none",
				"-T",
				"none",
				"-a",
				addr,
				"-n",
				v.work,
				"-f",
				vcl,
				"-s",
				"malloc,32m",
			},
			testbed.Answers(v.site.URL+"/-/health"),
		),
	)

	secretFile := writeFile(t, originSecret+"\n", sys.Dir, "origin")
	args := []string{"cdn", "set", "sho.rt", "--provider=varnish", "--cache", "--purge-url=" + v.site.URL}
	_, stderr, code := sys.shell().try(append(args, "--origin-secret", secretFile)...)
	require.Zero(t, code, stderr)
	return v
}

// get visits a path through Varnish, and reports whether the reply came from its cache. On a cache hit, X-Varnish holds
// two request ids.
func (v *varnish) get(path string, headers ...string) (_ testbed.Reply, held bool) {
	v.Helper()
	r, err := v.site.Visit(v.Context(), path, append([]string{"Host", "sho.rt", "User-Agent", weChat}, headers...)...)
	require.NoError(v, err)
	if code, _, _ := strings.Cut(path, "?"); r.Status == 302 {
		v.redirects[code]++
	}
	return r, strings.Contains(r.Header.Get("X-Varnish"), " ")
}

func (v *varnish) awaitCached(links ...testbed.Link) {
	v.Helper()
	for _, l := range links {
		v.eventually("Varnish holds /"+l.Code, func() bool {
			r, held := v.get(l.Code)
			require.Equal(v, l.URL, r.Location())
			return held
		})
	}
}

func (sys *system) awaitCDN(r testbed.Receipt, state string) {
	sys.Helper()
	sys.eventually("the CDN is "+state, func() bool { return sys.receipt(r.Seq).CDN == state })
}

func (v *varnish) expect(l testbed.Link, status int, location string) {
	v.Helper()
	for _, query := range []string{"", "?utm_source=sms", "?b=1&a=2", ""} {
		r, _ := v.get(l.Code + query)
		assert.Equal(v, []any{status, location}, []any{r.Status, r.Location()}, "/%s%s", l.Code, query)
	}
}

func TestVarnishHoldsHotLinksUntilTheyChange(t *testing.T) {
	v := newVarnish(t)
	links := append(v.createMany(4), v.create("https://spam.example/"))
	edited := links[0]
	disabled := links[1]
	deleted := links[2]
	untouched := links[3]
	spam := links[4]
	v.awaitCached(links...)
	r, held := v.get(edited.Code+"?from=timeline", "Cookie", "a=b")
	assert.True(t, held, "whatever the query")
	assert.Regexp(t, `^max-age=0, s-maxage=60\b`, r.Header.Get("Cache-Control"), "and no browser does")
	for range 4 {
		r, held = v.get(edited.Code, "Host", "www.sho.rt")
		assert.Equal(
			t,
			[]any{302, false},
			[]any{r.Status, held},
			"but not under another host, whose log would not be counted",
		)
	}
	assert.Equal(t, 403, v.visit(v.edges[0], edited.Code).Status, "nobody goes round it")

	v.write("PATCH", "/"+edited.ID, fields{"url": "https://example.com/new"})
	v.write("DELETE", "/"+deleted.ID, nil)
	receipt := v.write("POST", "/"+disabled.ID+"/disable", nil).Receipt
	assert.Regexp(t, `cdn +purged`, v.shell().run("receipt", fmt.Sprint(receipt.Seq), "--wait=1m"))
	v.expect(edited, 302, "https://example.com/new")
	v.expect(disabled, 410, "")
	v.expect(deleted, 404, "")
	_, held = v.get(untouched.Code)
	assert.True(t, held, "other links stay")

	v.write("POST", "/"+disabled.ID+"/enable", nil)
	// The link redirects at once, because Varnish caches no refusal.
	v.expect(disabled, 302, disabled.URL)
	takedown := v.call("POST", "/takedowns", fields{"host": "spam.example", "reason": "spam"})
	v.awaitCDN(testbed.Receipt{Seq: int64(takedown["receipt"].(fields)["seq"].(float64))}, "purged")
	v.expect(spam, 410, "")

	v.awaitCached(untouched)
	off := v.call("PATCH", "/domains/sho.rt", fields{"cdn": fields{"cache": false}})
	v.awaitCDN(testbed.Receipt{Seq: int64(off["receipt"].(fields)["seq"].(float64))}, "purged")
	for range 4 {
		r, held = v.get(untouched.Code)
		assert.Equal(t, []any{false, "private, no-store"}, []any{held, r.Header.Get("Cache-Control")})
	}
}

func TestVarnishHoldsNothingPersonalOrAboutToEndAndItsClicksCountOnce(t *testing.T) {
	v := newVarnish(t)
	plain := v.create("https://example.com/")
	var others []testbed.Link
	for _, with := range []fields{
		{"max_clicks": 100_000}, {"forward_query": true}, {"expires_at": time.Now().Add(time.Minute)},
		{"rules": []fields{{"os": "android", "url": "https://example.com/android"}}},
	} {
		with["url"] = "https://example.com/"
		others = append(others, v.write("POST", "", with))
	}
	v.eventually("all are hot on both edges", func() bool {
		for _, l := range append(others, plain) {
			r, held := v.get(l.Code)
			require.Equal(t, l.URL, r.Location())
			require.False(t, held && l.Code != plain.Code, "/%s", l.Code)
		}
		return v.status(v.edges[0]).HotLinks >= 4 && v.status(v.edges[1]).HotLinks >= 4
	})
	v.awaitCached(plain)
	for _, l := range others {
		for range 4 {
			r, held := v.get(l.Code)
			assert.Equal(t, []any{false, "private, no-store"}, []any{held, r.Header.Get("Cache-Control")})
		}
		assert.True(t, v.awaitClicks(l, v.redirects[l.Code]).Partial, "no log has come")
	}
	for range 7 {
		v.get(plain.Code + "?utm_source=poster")
	}
	v.get(plain.Code, "User-Agent", "Slackbot-LinkExpanding 1.0")

	sh := v.shell()
	v.eventually("the log has the last visit", func() bool {
		args := []string{"-n", v.work, "-d", "-j", "-f", "../deploy/varnish/log.format"}
		log, err := exec.CommandContext(t.Context(), "varnishncsa", args...).Output()
		require.NoError(t, err)
		sh.input = string(log)
		return strings.Contains(sh.input, "Slackbot")
	})
	assert.Regexp(
		t,
		`: [1-9]\d* counted, 0 repeated, [1-9]\d* ignored, 0 too old, 0 unreadable`,
		sh.run("cdn", "send-logs", "-"),
	)
	assert.Regexp(t, `: 0 counted, [1-9]\d* repeated`, sh.run("cdn", "send-logs", "-"))
	s := v.awaitClicks(plain, v.redirects[plain.Code])
	assert.Equal(t, []any{int64(7), int64(1), false}, []any{s.By("channel")["poster"], s.Bots, s.Partial})
	assert.Len(t, s.By("edge"), 3)
}

func TestVarnishIsPurgedAgainOnceALaggingEdgeHasTheChange(t *testing.T) {
	// The long probe window imitates a CDN that is slow to give up on an edge.
	v := newVarnish(t, ".window = 3", ".window = 60")
	v.disruptsProcesses = true
	l := v.create("https://example.com/spam")
	laggingEdge := v.edges[1]
	v.eventually("its nginx lets Varnish cache the link", func() bool {
		r := v.visit(laggingEdge, l.Code, "Host", "sho.rt", "X-Edgelink-Secret", originSecret)
		return r.Tier() == "hot" && r.Header.Get("Surrogate-Key") != ""
	})
	v.awaitCached(l)

	laggingEdge.Freeze()
	receipt := v.send("POST", "/"+l.ID+"/disable", nil).Receipt
	v.awaitCDN(receipt, "partial")
	v.eventually("Varnish has the old answer from the lagging edge", func() bool {
		_, held := v.get(l.Code)
		return held
	})
	laggingEdge.Thaw()
	v.awaitCDN(receipt, "purged")
	v.expect(l, 410, "")
}
