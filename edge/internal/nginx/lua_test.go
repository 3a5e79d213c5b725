package nginx_test

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/edge/internal/nginx"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/certs"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/internal/visitor"
)

var moved = link.Behaviour{Status: http.StatusMovedPermanently}

func TestLuaAnswersOnlyReadsOfAStoredLinksExactCode(t *testing.T) {
	f := newFixture(t)
	f.put(promo, target)
	f.put(link.Key{Domain: 1, Code: "春节"}, target+"/spring")
	f.put(link.Key{Domain: 2, Code: "promo"}, target+"/other")

	for _, c := range []struct{ method, address, want string }{
		{"GET", "sho.rt/promo", target},
		{"HEAD", "sho.rt/promo", target},
		{"GET", "sho.rt/promo?utm_source=mail", target},
		{"GET", "sho.rt/%E6%98%A5%E8%8A%82", target + "/spring"},
		{"GET", "unknown.example/promo", target},
		{"GET", "other.example/promo", target + "/other"},
		{"GET", "www.other.example/promo", target + "/other"},
		{"GET", "OTHER.example:8080/promo", target + "/other"},
		{"POST", "sho.rt/promo", agentTarget},
		{"GET", "sho.rt/PROMO", agentTarget},
		{"GET", "sho.rt/promo+", agentTarget},
		{"GET", "sho.rt/cold", agentTarget},
		{"GET", "other.example/%E6%98%A5%E8%8A%82", agentTarget},
	} {
		assert.Equal(t, c.want, f.request(c.method, c.address).location, "%s %s", c.method, c.address)
	}
}

func TestAStoredRedirectHasItsStatusAndCacheHeaders(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct {
		status       int
		cacheControl string
	}{
		{http.StatusFound, "private, no-store"},
		{http.StatusMovedPermanently, "private, max-age=90"},
		{http.StatusTemporaryRedirect, "private, no-store"},
		{http.StatusPermanentRedirect, "private, max-age=90"},
	} {
		f.store.Put(with(linkTo(promo, target), link.Behaviour{Status: c.status}))
		res := f.get("sho.rt/promo")
		assert.Equal(t, c.status, res.status)
		assert.Equal(t, target, res.location)
		assert.Equal(t, []string{c.cacheControl}, res.header.Values("Cache-Control"))
	}
}

func TestAWorkerLearnsOfNewDomains(t *testing.T) {
	f := newFixture(t)
	f.put(promo, target)
	require.Equal(t, target, f.get("new.example/promo").location, "an unknown host gets the default domain")

	f.replace(link.Domains{domains[0], {ID: 4, Host: "new.example"}})
	f.put(promo, target)
	assert.Equal(t, agentTarget, f.get("new.example/promo").location)
}

// requireLuaStopsAt checks that Lua answers for promo until the deadline, and never afterwards.
func requireLuaStopsAt(f *fixture, deadline time.Time) {
	const clockSlack = 100 * time.Millisecond // nginx caches the time.
	f.waitFor("Lua to stop answering", func() bool {
		sentAt := time.Now()
		if f.get("sho.rt/promo").tier != fromLua {
			return true
		}
		require.Less(f.t, sentAt, deadline.Add(clockSlack), "Lua answered after the deadline")
		return false
	})
	require.Greater(f.t, time.Now(), deadline.Add(-clockSlack), "Lua stopped before the deadline")
}

func TestAStoredLinkExpiresWithoutAnUpdate(t *testing.T) {
	f := newFixture(t)
	rec := linkTo(promo, target)
	rec.ExpiresAt = time.Now().Add(time.Second).UnixMilli()
	f.store.Put(rec)
	requireLuaStopsAt(f, time.UnixMilli(rec.ExpiresAt))
}

func TestAStaleEdgePassesEveryRequestToTheAgent(t *testing.T) {
	f := newFixture(t)
	f.put(promo, target)
	f.cache("sho.rt/warm")

	deadline := time.Now().Add(time.Second)
	require.NoError(t, f.dict.Push(t.Context(), nginx.Update{}, deadline))
	requireLuaStopsAt(f, deadline)
	assert.Equal(t, fromAgent, f.get("sho.rt/warm").tier)
	assert.Empty(t, f.agentRequest.Load().Header.Get("X-Edgelink-Domain"), "so the agent offers nothing to the cache")

	require.NoError(t, f.dict.Push(t.Context(), nginx.Update{}, inAnHour()))
	assert.Equal(t, fromLua, f.get("sho.rt/promo").tier, "the edge is current again")
	require.NoError(t, f.dict.Push(t.Context(), nginx.Update{}, deadline))
	assert.Equal(t, fromAgent, f.get("sho.rt/promo").tier, "a past deadline takes effect at once")
}

func TestARestartedNginxRefusesUpdatesUntilItIsRefilled(t *testing.T) {
	f := newFixture(t)
	f.dict.Close()
	f.process.Stop()
	f.start()

	f.put(promo, target)
	require.ErrorIs(t, f.dict.Push(t.Context(), nginx.Update{}, inAnHour()), nginx.ErrOutOfSync)
	assert.Equal(t, fromAgent, f.get("sho.rt/promo").tier)

	f.replace(domains)
	assert.Equal(t, fromLua, f.get("sho.rt/promo").tier)
}

func TestTheAgentGetsNginxsOwnHeadersAndVisitorsGetNoneOfTheAgents(t *testing.T) {
	f := newFixture(t)
	res := f.get("other.example/a//b?x=1", "X-Edgelink-Domain", "1", "X-Edgelink-Peer", "192.0.2.1")
	assert.Empty(t, res.header.Get("X-Edgelink-Link"))

	req := f.agentRequest.Load()
	assert.Equal(t, "other.example", req.Host)
	assert.Equal(t, "/a/b?x=1", req.RequestURI)
	assert.Equal(t, []string{"2"}, req.Header.Values("X-Edgelink-Domain"))
	assert.Equal(t, []string{"127.0.0.1"}, req.Header.Values("X-Edgelink-Peer"))
}

// cache gets a link into proxy_cache. The first visit skips the cache, and the second is stored.
func (f *fixture) cache(address string) {
	f.offerCaching.Store(true)
	for _, want := range []string{fromAgent, fromAgent, fromCache} {
		require.Equal(f.t, want, f.get(address).tier)
	}
}

func TestProxyCacheAnswersUntilTheLinkChanges(t *testing.T) {
	f := newFixture(t)
	f.cache("sho.rt/promo")
	f.cache("sho.rt/unchanged")

	f.push(func(u *nginx.Update) { u.Invalidate(promo, 5) })
	assert.Equal(t, fromAgent, f.get("sho.rt/promo").tier)
	assert.Equal(t, fromCache, f.get("sho.rt/promo").tier)
	assert.Equal(t, fromCache, f.get("sho.rt/unchanged").tier)

	f.store.Put(with(linkTo(promo, target), link.Behaviour{Password: "hash"}))
	assert.Equal(t, fromAgent, f.get("sho.rt/promo").tier, "a per-visitor link bypasses the cache")

	f.replace(domains)
	assert.Equal(t, fromAgent, f.get("sho.rt/unchanged").tier)
}

func TestPeekShowsWhatEachTierHolds(t *testing.T) {
	f := newFixture(t)
	f.store.Put(with(linkTo(promo, target), moved))
	f.cache("sho.rt/warm")
	for code, want := range map[string][2]string{"promo": {target, ""}, "warm": {"", agentTarget}, "cold": {}} {
		inLua, inCache, err := f.process.Peek(t.Context(), link.Key{Domain: 1, Code: code})
		require.NoError(t, err)
		assert.Equal(t, want, [2]string{inLua, inCache}, code)
	}
}

func TestBehindACDNLuaNeedsTheSecretAndSharesOnlyTheCanonicalURL(t *testing.T) {
	f := newFixture(t)
	key := link.Key{Domain: 3, Code: "promo"}
	f.store.PutHot(linkTo(key, target), cdn)
	tags := key.CacheTag() + "," + link.DomainCacheTag(3)

	for _, c := range []struct{ address, secret, tier, tags string }{
		{"cdn.example/promo", originSecret, fromLua, tags},
		{"cdn.example/promo?a=b", "an-older-secret", fromLua, tags},
		{"cdn.example/pr%6Fmo", originSecret, fromLua, ""},
		{"www.cdn.example/promo", originSecret, fromLua, ""},
		{"cdn.example/promo", "wrong", fromAgent, ""},
		{"cdn.example/promo", "", fromAgent, ""},
	} {
		res := f.get(c.address, link.SecretHeader, c.secret)
		assert.Equal(t, c.tier, res.tier, "%+v", c)
		assert.Equal(t, c.tags, res.header.Get("Cache-Tag"), "%+v", c)
	}
	assert.Equal(t, fromAgent, f.get("cdn.example/promo").tier, "the header is missing")
}

func TestTheAccessLogHasALineForEachVisit(t *testing.T) {
	f := newFixture(t)
	f.put(promo, target)
	f.store.Put(with(linkTo(link.Key{Domain: 3, Code: "promo"}, target), moved))

	f.get("sho.rt/-/health") // A health check is not logged.
	f.get("sho.rt/promo?a=b",
		"User-Agent", "a\t\"browser\"",
		"Referer", "https://mail.example/",
		"Sec-Purpose", "prefetch",
		"X-Forwarded-For", "192.0.2.1",
		"X-Country", "NZ",
	)
	f.get("cdn.example/promo", link.SecretHeader, originSecret, "CF-Connecting-IP", "192.0.2.2", "CF-IPCountry", "DE")
	f.get("sho.rt/cold")

	lines := f.accessLog(3)
	for field, want := range map[int]string{
		spool.Link:      "7:1/promo",
		spool.Target:    target,
		spool.Method:    "GET",
		spool.Peer:      "127.0.0.1",
		spool.Query:     "a=b",
		spool.Referrer:  "https://mail.example/",
		spool.UserAgent: "a\t\"browser\"",
		spool.Purpose:   "prefetch",
		spool.Forwarded: "192.0.2.1",
		spool.Country:   "NZ",
		spool.City:      "",
	} {
		assert.Equal(t, want, spool.Text(lines[0].Field[field]), "field %d", field)
	}
	assert.Equal(t, "7:3/promo", spool.Text(lines[1].Field[spool.Link]))
	assert.Equal(t, visitor.EncodeCDNInfo(true, "DE", "192.0.2.2"), lines[1].Route().CDNInfo)
	assert.Equal(t, "9:1/cold", spool.Text(lines[2].Field[spool.Link]))
	assert.Equal(t, agentTarget, spool.Text(lines[2].Field[spool.Target]))
	for _, line := range lines {
		assert.True(t, line.IsClick())
	}
}

func TestLuaCountsOnlyItsOwnRedirects(t *testing.T) {
	f := newFixture(t)
	f.put(promo, target)
	f.store.Put(with(linkTo(link.Key{Domain: 1, Code: "moved"}, target), moved))
	f.store.Put(with(linkTo(link.Key{Domain: 1, Code: "secret"}, target), link.Behaviour{Password: "hash"}))

	first := time.Now().Unix() - 1
	for _, code := range []string{"secret", "cold", "promo", "promo", "moved"} {
		f.get("sho.rt/" + code)
	}
	last := time.Now().Unix()
	var total int64
	f.waitFor("the worker to flush its count", func() bool {
		total = 0
		for second := first; second <= last; second++ {
			clicks, err := f.process.HotClicks(t.Context(), second)
			require.NoError(t, err)
			total += clicks
		}
		return total >= 3
	})
	assert.EqualValues(t, 3, total)
}

func TestWithoutTheAgentStoredLinksWorkAndOthersGetA503(t *testing.T) {
	f := newFixture(t)
	f.allowedError = "connect() to unix:agent.sock failed"
	f.put(promo, target)
	require.NoError(t, f.agent.Close())

	assert.Equal(t, target, f.get("sho.rt/promo").location)
	pages := map[string]string{"it": "unavailable", "zh;q=0, it": "unavailable", "it, ZH-CN": "不可用"}
	for language, page := range pages {
		res := f.get("sho.rt/cold?token=private", "Accept-Language", language)
		assert.Equal(t, http.StatusServiceUnavailable, res.status)
		assert.Equal(t, page, res.body)
		assert.Equal(t, "2", res.header.Get("Retry-After"))
	}
	f.waitFor("the error log", func() bool { return strings.Contains(f.errorLog(), f.allowedError) })
	assert.NotContains(t, f.errorLog(), "127.0.0.1")
	assert.NotContains(t, f.errorLog(), "private")
}

func TestOnlyVisitsForTheAgentAreShedWhileAProbeIsOverdue(t *testing.T) {
	f := newFixture(t)
	f.put(promo, target)
	f.get("sho.rt/seen")
	visits := 0
	firstVisit := func() response {
		visits++
		return f.get(fmt.Sprint("sho.rt/new", visits))
	}

	f.probes.Lock()
	releaseProbes := sync.OnceFunc(f.probes.Unlock)
	defer releaseProbes()
	start := time.Now()
	f.waitFor("a refusal", func() bool { return firstVisit().status == http.StatusServiceUnavailable })
	assert.Greater(t, time.Since(start), time.Second, "a short burst is served in full")
	assert.Equal(t, fromLua, f.get("sho.rt/promo").tier)
	assert.Equal(t, http.StatusServiceUnavailable, f.get("sho.rt/seen").status, "a repeated visit is shed too")

	releaseProbes()
	f.waitFor("first visits to be admitted again", func() bool { return firstVisit().tier == fromAgent })
}

func TestTheCertificateIsChosenByServerNameAndRenewedWithoutAReload(t *testing.T) {
	f := prepareFixture(t, freeAddr(t))
	authority, err := testbed.NewAuthority(t.TempDir())
	require.NoError(t, err)
	dir := t.TempDir()
	install := func(file, commonName, host string) {
		path := filepath.Join(dir, file)
		require.NoError(t, authority.Issue(path+".crt", path+".key", commonName, host))
		folder, err := certs.Open(dir)
		require.NoError(t, err)
		set := maps.Clone(folder.Set())
		set[certs.DefaultName] = set["sho.rt"]
		require.NoError(t, f.process.SetCertificates(set))
	}
	chosenFor := func(serverName string) string {
		// The default certificate is not valid for the name that it answers, so the client cannot verify it.
		dialer := tls.Dialer{Config: &tls.Config{ServerName: serverName, InsecureSkipVerify: true}}
		conn, err := dialer.DialContext(t.Context(), "tcp", f.cfg.ListenTLS.String())
		require.NoError(t, err)
		defer conn.Close()
		return conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Subject.CommonName
	}
	install("default", "default", "sho.rt")
	install("exact", "exact", "go.brand.example")
	install("wildcard", "wildcard", "*.brand.example")
	f.start()

	for serverName, want := range map[string]string{
		"go.brand.example":  "exact",
		"GO.Brand.example":  "exact",
		"www.brand.example": "wildcard",
		"a.b.brand.example": "default",
		"unknown.example":   "default",
		"":                  "default",
	} {
		assert.Equal(t, want, chosenFor(serverName), serverName)
	}
	install("exact", "renewed", "go.brand.example")
	assert.Equal(t, "renewed", chosenFor("go.brand.example"))
}
