package serve_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/edge/internal/misses"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/visitor"
)

// A scenario is one request, and the response that it must get.
type scenario struct {
	name string
	// link is completed by [fixture.setLink].
	link link.Record
	// before, if set, runs before the request.
	before func(*fixture)
	// method is GET by default, and address is sho.rt/promo.
	method, address, form string
	headers               []string

	status   int
	location string
	// body is a part of the body. If secret is true, the body must not reveal the destination's host.
	body   string
	secret bool
	// header has response headers. Cache-Control must be "private, no-store" unless it is listed.
	header map[string]string
	// click is whether the request must be logged as a click.
	click bool
}

func runScenarios(t *testing.T, scenarios []scenario) {
	for _, s := range scenarios {
		run(t, s.name, func(t *testing.T, f *fixture) {
			f.setLink(s.link)
			if s.before != nil {
				s.before(f)
			}
			res := f.request(cmp.Or(s.method, http.MethodGet), cmp.Or(s.address, "sho.rt/promo"), s.form, s.headers...)

			assert.Equal(t, s.status, res.Code)
			assert.Equal(t, s.location, res.Header().Get("Location"))
			assert.Contains(t, res.Body.String(), s.body)
			if s.secret {
				assert.NotContains(t, res.Body.String(), "destination.example")
			}
			assert.Equal(t, cmp.Or(s.header["Cache-Control"], "private, no-store"), res.Header().Get("Cache-Control"))
			for name, want := range s.header {
				assert.Equal(t, want, res.Header().Get(name), name)
			}
			lines := f.loggedLines()
			require.Len(t, lines, 1)
			assert.Equal(t, s.click, lines[0].IsClick(), "whether the request is logged as a click")
		})
	}
}

func stopDatabase(f *fixture) { f.origin.down.Store(true) }

// expiringIn returns a link that expires after the given time.
func expiringIn(d time.Duration, b link.Behaviour) link.Record {
	rec := with(b)
	rec.ExpiresAt = startTime.Add(d).UnixMilli()
	return rec
}

func TestAnActiveLinkRedirects(t *testing.T) {
	runScenarios(t, []scenario{
		{name: "from the hot set", status: 302, location: target, click: true},
		{name: "from the database", address: "sho.rt/cold", status: 302, location: target, click: true},
		{name: "on an unknown host", address: "unknown.example/promo", status: 302, location: target, click: true},
		{name: "with a full stop after it", address: "sho.rt/promo.", status: 302, location: target, click: true},
		{name: "without the query", address: "sho.rt/promo?a=b", status: 302, location: target, click: true},
		{name: "for HEAD", method: "HEAD", status: 302, location: target, click: true},
		{name: "but not for POST", method: "POST", status: 405, header: map[string]string{"Allow": "GET, HEAD"}},
		{
			name: "for any method with 307", link: with(link.Behaviour{Status: 307}), method: "PUT",
			status: 307, location: target, click: true,
		},
		{
			name: "with a 301 that browsers cache briefly", link: with(link.Behaviour{Status: 301}),
			status: 301, location: target, click: true,
			header: map[string]string{"Cache-Control": "private, max-age=90"},
		},
		{
			name:   "with a 301 that no browser caches past the expiry",
			link:   expiringIn(time.Minute, link.Behaviour{Status: 301}),
			status: 301, location: target, click: true,
		},
		{
			name: "with a forwarded query", link: with(link.Behaviour{ForwardQuery: true}), address: "sho.rt/promo?a=b",
			status: 302, location: target + "?a=b", click: true,
		},
		{
			name: "but not with an overlong query", link: with(link.Behaviour{ForwardQuery: true}),
			address: "sho.rt/promo?" + strings.Repeat("a", link.MaxQueryBytes+1), status: 414,
		},
		{name: "but not with an overlong path", address: "sho.rt/promo," + strings.Repeat("a", 2048), status: 414},
	})
}

func TestAnInactiveLinkGetsThePageOfItsState(t *testing.T) {
	var fromLaterRelease link.StrictBehaviour
	require.NoError(t, json.Unmarshal([]byte(`{"new_restriction": true}`), &fromLaterRelease))
	runScenarios(t, []scenario{
		{name: "unknown", address: "sho.rt/none", status: 404, body: "Link not found"},
		{
			name:    "in Chinese",
			address: "sho.rt/none",
			headers: []string{"Accept-Language", "zh"},
			status:  404,
			body:    "不存在",
		},
		{name: "disabled", link: link.Record{Disabled: true}, status: 410, body: "disabled", secret: true},
		{name: "blocked", link: link.Record{Moderation: link.ModerationBlock}, status: 410, body: "blocked"},
		{name: "in review", link: link.Record{Moderation: link.ModerationReview}, status: 403, body: "review"},
		{name: "used up", link: link.Record{UsedUp: true}, status: 410, body: "used up"},
		{name: "expired", link: expiringIn(0, link.Behaviour{}), status: 410, body: "expired"},
		{
			name: "expired with a fallback", link: expiringIn(0, link.Behaviour{FallbackURL: otherTarget}),
			status: 302, location: otherTarget, click: true,
		},
		{
			name: "scheduled", link: with(link.Behaviour{StartsAt: startTime.Add(time.Second)}),
			status: 403, body: "not open yet",
		},
		{name: "restricted by a later release", link: link.Record{Behaviour: &fromLaterRelease}, status: 503},
	})
}

func TestAnOutageIsNeverReportedAsNotFound(t *testing.T) {
	retry := map[string]string{"Retry-After": "2"}
	runScenarios(t, []scenario{
		{name: "a hot link works", before: stopDatabase, status: 302, location: target, click: true},
		{name: "a cold link", before: stopDatabase, address: "sho.rt/cold", status: 503, header: retry},
		{name: "an unknown code", before: stopDatabase, address: "sho.rt/none", status: 503, header: retry},
		{name: "a site file works", before: stopDatabase, address: "site.example/verify.html", status: 200},
		{name: "a hot link on a stale edge", before: func(*fixture) { time.Sleep(maxStale) }, status: 503},
	})
}

func TestAPathWithoutALinkBelongsToTheDomain(t *testing.T) {
	runScenarios(t, []scenario{
		{name: "the root", address: "site.example/", status: 302, location: site.RootURL},
		{name: "the root without a site", address: "sho.rt/", status: 404},
		{name: "another domain's code", address: "site.example/promo", status: 302, location: site.NotFoundURL},
		{name: "a reserved path", address: "site.example/.well-known/none", status: 404},
		{name: "a POST", method: "POST", address: "site.example/", status: 405},
		{name: "robots.txt", address: "sho.rt/robots.txt", status: 200, body: "Allow: /"},
		{name: "the icon", address: "sho.rt/favicon.ico", status: 204},
		{
			name: "a file, which is never served as HTML", address: "site.example/verify.html",
			status: 200, body: "proof",
			header: map[string]string{"Content-Type": "text/plain; charset=utf-8", "X-Content-Type-Options": "nosniff"},
		},
	})
}

func TestRulesChooseTheDestination(t *testing.T) {
	routed := with(link.Behaviour{Rules: []link.Rule{
		{OS: link.Choices{"ios"}, URL: otherTarget + "/ios"},
		{Country: link.Choices{"DE"}, URL: otherTarget + "/de"},
		{Language: link.Choices{"fr"}, URL: otherTarget + "/fr"},
		{Query: map[string]link.Choices{"from": {"mail"}}, URL: otherTarget + "/mail"},
	}})
	scenarios := []scenario{
		{name: "no rule matches", location: target},
		{name: "by system", headers: []string{"User-Agent", iPhone}, location: otherTarget + "/ios"},
		{name: "by country", headers: []string{"X-Country", "DE"}, location: otherTarget + "/de"},
		{name: "by language", headers: []string{"Accept-Language", "fr-CH, en"}, location: otherTarget + "/fr"},
		{name: "by query", address: "sho.rt/promo?from=mail", location: otherTarget + "/mail"},
		{
			name:     "the first wins",
			headers:  []string{"User-Agent", iPhone, "X-Country", "DE"},
			location: otherTarget + "/ios",
		},
		{
			name: "an untrusted peer cannot choose its country", before: func(f *fixture) { f.peer = "198.51.100.1" },
			headers: []string{"X-Country", "DE"}, location: target,
		},
	}
	for i := range scenarios {
		scenarios[i].link = routed
		scenarios[i].status = http.StatusFound
		scenarios[i].click = true
	}
	runScenarios(t, scenarios)
}

func TestAPreviewShowsOnlyAPublicDestinationAndIsNoClick(t *testing.T) {
	scenarios := []scenario{
		{name: "a plain link", status: 200, body: target},
		{
			name: "a link with rules", link: with(link.Behaviour{Rules: []link.Rule{{URL: otherTarget}}}),
			status: 200, body: otherTarget,
		},
		{name: "a password", link: with(link.Behaviour{Password: "hash"}), status: 200, body: "private", secret: true},
		{name: "a click limit", link: with(link.Behaviour{MaxClicks: 1}), status: 200, body: "private", secret: true},
		{name: "a warning", link: link.Record{Moderation: link.ModerationWarn}, status: 200, body: "may be unsafe"},
		{name: "a takedown", link: link.Record{Moderation: link.ModerationBlock}, status: 410, secret: true},
	}
	for i := range scenarios {
		scenarios[i].address = "sho.rt/promo+"
	}
	runScenarios(t, scenarios)
}

func TestACDNNeedsTheSecretAndMayCacheOnlyAHotLinksCanonicalURL(t *testing.T) {
	rec := link.Record{Key: link.Key{Domain: 3, Code: "promo"}}
	secret := []string{link.SecretHeader, originSecret}
	tagged := func(name, address, tags string) scenario {
		return scenario{
			name: name, link: rec, address: address, headers: secret,
			status: 302, location: target, click: true, header: map[string]string{"Cache-Tag": tags},
		}
	}
	runScenarios(t, []scenario{
		{name: "no secret", link: rec, address: "cdn.example/promo", status: 403},
		{
			name:    "a wrong secret",
			link:    rec,
			address: "cdn.example/promo",
			headers: []string{secret[0], "x"},
			status:  403,
		},
		tagged("the canonical URL", "cdn.example/promo", rec.Key.CacheTag()+","+link.DomainCacheTag(3)),
		tagged("another host", "www.cdn.example/promo", ""),
		tagged("another path", "cdn.example/promo.", ""),
		tagged("another encoding", "cdn.example/pr%6Fmo", ""),
		tagged("a cold link", "cdn.example/cold", ""),
	})
}

func TestProxyCacheIsOfferedOnlyWhatAChangeWouldInvalidate(t *testing.T) {
	for _, c := range []struct {
		name                    string
		link                    link.Record
		method, address, domain string
		diskFull                bool
		// seconds is how long proxy_cache may hold the response. Zero means that it is not offered.
		seconds int64
	}{
		{name: "a link from memory", seconds: 9},
		{name: "a link that expires soon", link: expiringIn(5*time.Second, link.Behaviour{}), seconds: 3},
		{name: "a link that is about to expire", link: expiringIn(2*time.Second, link.Behaviour{})},
		{name: "a link from the database", address: "sho.rt/cold"},
		{name: "a per-visitor link", link: with(link.Behaviour{ForwardQuery: true})},
		{name: "another spelling", address: "sho.rt/promo."},
		{name: "another domain in the cache key", domain: "2"},
		{name: "HEAD", method: "HEAD"},
		{name: "a full disk", diskFull: true},
	} {
		run(t, c.name, func(t *testing.T, f *fixture) {
			f.putBehindNginx()
			f.CanCache = func() bool { return !c.diskFull }
			f.setLink(c.link)
			method := cmp.Or(c.method, http.MethodGet)
			res := f.request(method, cmp.Or(c.address, "sho.rt/promo"), "", "X-Edgelink-Domain", cmp.Or(c.domain, "1"))
			require.Equal(t, http.StatusFound, res.Code)
			want := ""
			if c.seconds > 0 {
				want = fmt.Sprint("@", startTime.Unix()+c.seconds)
			}
			assert.Equal(t, want, res.Header().Get("X-Accel-Expires"))
		})
	}
}

func TestTheAccessLogNamesTheLinkAndItsTargetWithoutTheQuery(t *testing.T) {
	forwarding := with(link.Behaviour{ForwardQuery: true})
	run(t, "without nginx", func(t *testing.T, f *fixture) {
		f.setLink(forwarding)
		f.get("sho.rt/-/health")
		res := f.get("sho.rt/promo?token=1")
		f.get("sho.rt/none")
		for name := range res.Header() {
			assert.NotContains(t, name, "X-Edgelink")
		}
		lines := f.loggedLines()
		require.Len(t, lines, 2, "a health check is not logged")
		assert.Equal(t, "7:1/promo", spool.Text(lines[0].Field[spool.Link]))
		assert.Equal(t, target, spool.Text(lines[0].Field[spool.Target]))
		assert.True(t, lines[1].IsMiss())
	})
	run(t, "behind nginx", func(t *testing.T, f *fixture) {
		f.putBehindNginx()
		f.setLink(forwarding)
		header := f.get("sho.rt/promo?token=1").Header()
		assert.Equal(t, "7:1/promo", header.Get("X-Edgelink-Link"))
		assert.Equal(t, target, header.Get("X-Edgelink-Target"))
		assert.Equal(t, "memory", header.Get("X-Edgelink-Tier"))
		assert.Equal(t, spool.NoTarget, f.get("site.example/none").Header().Get("X-Edgelink-Target"))
		assert.Equal(t, 1, f.clicks, "the domain's own redirect is not a click")
	})
	run(t, "a CDN's values never enter proxy_cache", func(t *testing.T, f *fixture) {
		f.putBehindNginx()
		headers := []string{link.SecretHeader, originSecret, "CF-IPCountry", "DE", "CF-Connecting-IP", "203.0.113.1"}
		res := f.get("cdn.example/cold", headers...)
		assert.Equal(t, visitor.EncodeCDNInfo(true, "DE", "203.0.113.1"), res.Header().Get("X-Edgelink-Via"))
		res = f.get("cdn.example/cold", append(headers, "X-Edgelink-Domain", "3")...)
		assert.Empty(t, res.Header().Get("X-Edgelink-Via"))
	})
}

func TestAClientThatGuessesCodesIsThrottled(t *testing.T) {
	run(t, "except for hot links", func(t *testing.T, f *fixture) {
		const guesser = "198.51.100.1"
		f.setLink(link.Record{})
		f.peer = guesser
		for i := range maxMisses {
			require.Equal(t, http.StatusNotFound, f.get(fmt.Sprint("sho.rt/guess", i)).Code)
		}
		for line := range bytes.Lines(f.accessLog()) {
			f.Misses.Count(line, false)
		}
		f.Writer.Reconcile(t.Context())

		res := f.get("sho.rt/cold")
		assert.Equal(t, http.StatusTooManyRequests, res.Code)
		assert.Equal(t, "60", res.Header().Get("Retry-After"))
		assert.Equal(t, http.StatusFound, f.get("sho.rt/promo").Code)
		f.peer = "198.51.100.2"
		assert.Equal(t, http.StatusFound, f.get("sho.rt/cold").Code)
		f.peer = guesser
		time.Sleep(misses.Window)
		assert.Equal(t, http.StatusFound, f.get("sho.rt/cold").Code)
	})
}

func TestHealthAndReadiness(t *testing.T) {
	for _, c := range []struct {
		name string
		// uptime passes first. If current is true, the edge then catches up with the log.
		uptime            time.Duration
		current, draining bool
		health, ready     int
	}{
		{name: "warming up", uptime: 29 * time.Second, current: true, health: 200, ready: 503},
		{name: "warming up for too long", uptime: 30 * time.Second, current: true, health: 200, ready: 200},
		{name: "without an origin to warm up from", uptime: 3 * time.Second, health: 200, ready: 200},
		{name: "draining", uptime: time.Minute, current: true, draining: true, health: 200, ready: 503},
		{name: "stale", uptime: maxStale, health: 503, ready: 503},
	} {
		run(t, c.name, func(t *testing.T, f *fixture) {
			time.Sleep(c.uptime)
			if c.current {
				f.Resolver.SetCurrent(time.Now())
			}
			if c.draining {
				f.Readiness.Drain()
			}
			// The checks need no secret, even on a domain that is behind a CDN.
			assert.Equal(t, c.health, f.get("cdn.example/-/health").Code)
			assert.Equal(t, c.ready, f.get("cdn.example/-/ready").Code)
		})
	}
}
