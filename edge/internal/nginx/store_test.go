package nginx_test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/edge/internal/nginx"
	"github.com/edgelink/edgelink/edge/internal/store"
	"github.com/edgelink/edgelink/internal/link"
)

func numbered(i int) link.Key { return link.Key{Domain: 1, Code: fmt.Sprint("n", i)} }

func (f *fixture) storePath(name string) string {
	return filepath.Join(f.cfg.Dir, f.cfg.StoreDir, name)
}

func TestLuaSeesAChangeOfTheStoreWithoutBeingTold(t *testing.T) {
	f := newFixture(t)
	expired := linkTo(promo, target)
	expired.ExpiresAt = 1
	long := target + strings.Repeat("x", 8000)
	for name, c := range map[string]struct {
		rec  link.Record
		want string
	}{
		"a new target":          {linkTo(promo, target+"/2"), target + "/2"},
		"a much longer target":  {linkTo(promo, long), long},
		"a deletion":            {link.Record{Key: promo}, agentTarget},
		"a new password":        {with(linkTo(promo, target), link.Behaviour{Password: "hash"}), agentTarget},
		"an expiry in the past": {expired, agentTarget},
	} {
		f.put(promo, target)
		require.Equal(t, target, f.get("sho.rt/promo").location)
		f.store.Put(c.rec)
		assert.Equal(t, c.want, f.get("sho.rt/promo").location, name)
	}
}

func TestLuaFollowsAStoreThatGrowsAndIsCleared(t *testing.T) {
	f := newFixture(t)
	f.put(promo, target)
	require.Equal(t, fromLua, f.get("sho.rt/promo").tier)
	// These links outgrow the first index and the first mapping of the file.
	const links = 9000
	long := target + strings.Repeat("x", 8000)
	for i := range links {
		f.put(numbered(i), fmt.Sprint(long, i))
	}
	f.replace(domains)
	for i := 0; i < links; i += 37 {
		require.Equal(t, fmt.Sprint(long, i), f.get(fmt.Sprint("sho.rt/n", i)).location)
	}

	require.NoError(t, f.store.Clear())
	f.replace(domains)
	assert.Equal(t, fromAgent, f.get("sho.rt/promo").tier)
}

func TestLuaNeverSeesATornOrOutdatedEntry(t *testing.T) {
	f := newFixture(t)
	// Each version has another length, so that the entry both moves and is overwritten in place.
	urlOf := func(version int64) string {
		return fmt.Sprintf("%s/%d/%s", target, version, strings.Repeat(fmt.Sprint(version%10), int(version/3%7*500)))
	}
	var written atomic.Int64
	f.put(promo, urlOf(0))
	done := make(chan struct{})
	var writer sync.WaitGroup
	defer writer.Wait()
	defer close(done)
	writer.Go(func() {
		for version := int64(1); ; version++ {
			select {
			case <-done:
				return
			default:
				f.put(promo, urlOf(version))
				written.Store(version)
			}
		}
	})
	for answered := 0; answered < 1000; {
		oldest := written.Load()
		res := f.get("sho.rt/promo")
		if res.tier != fromLua {
			continue
		}
		answered++
		number, _, _ := strings.Cut(strings.TrimPrefix(res.location, target+"/"), "/")
		version, err := strconv.ParseInt(number, 10, 64)
		require.NoError(t, err)
		require.Equal(t, urlOf(version), res.location)
		require.GreaterOrEqual(t, version, oldest)
	}
}

func TestDamageOnlySendsVisitsToTheAgent(t *testing.T) {
	for _, name := range []string{store.LinksFile, store.IndexFile} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			const links = 300
			for i := range links {
				f.put(numbered(i), fmt.Sprint(target, i))
			}
			file, err := os.OpenFile(f.storePath(name), os.O_WRONLY, 0)
			require.NoError(t, err)
			defer file.Close()
			rng := rand.New(rand.NewPCG(1, 2))
			for range 500 {
				_, err := file.WriteAt([]byte{byte(rng.Uint32())}, rng.Int64N(24<<10))
				require.NoError(t, err)
			}
			tiers := map[string]int{}
			for i := range links {
				res := f.get(fmt.Sprint("sho.rt/n", i))
				require.Contains(t, []string{fmt.Sprint(target, i), agentTarget}, res.location)
				tiers[res.tier]++
			}
			assert.Positive(t, tiers[fromLua])
			assert.Positive(t, tiers[fromAgent])
		})
	}
}

func TestLuaLeavesToTheAgentTheLinksThatABanMayMatch(t *testing.T) {
	f := newFixture(t)
	spam := linkTo(promo, "https://www.evil.example/a")
	spam.Owner = link.Owner{Workspace: 5, Creator: 6}
	f.store.Put(spam)
	f.put(numbered(1), target)
	for _, ban := range []link.Ban{
		{Pattern: "evil.example"},
		{Pattern: "*.evil.example"},
		{Pattern: "evil.example/a"},
		{Owner: link.Owner{Workspace: 5}},
		{Owner: link.Owner{Creator: 6}},
	} {
		f.replace(domains, ban)
		assert.Equal(t, fromAgent, f.get("sho.rt/promo").tier, ban)
		assert.Equal(t, fromLua, f.get("sho.rt/n1").tier, ban)
	}
	f.replace(domains, link.Ban{Pattern: "*.example"})
	assert.Equal(t, fromAgent, f.get("sho.rt/promo").tier)
	f.replace(domains)
	assert.Equal(t, fromLua, f.get("sho.rt/promo").tier)
}

func TestAThrottledNetworkGetsOnlyHotLinksFromLua(t *testing.T) {
	f := newFixture(t)
	f.put(promo, target)
	f.put(link.Key{Domain: 3, Code: "promo"}, target)
	f.store.PutHot(linkTo(numbered(1), target), link.CDN{})
	throttle := func(network string) {
		f.push(func(u *nginx.Update) { u.Throttle(netip.MustParsePrefix(network), time.Now().Add(time.Minute)) })
	}
	throttle("192.0.2.1/32")
	throttle("2001:db8:0:7::/64")
	for forwarded, want := range map[string]string{
		"192.0.2.1":                         fromAgent,
		"198.51.100.1, 192.0.2.1:5000":      fromAgent,
		"::ffff:192.0.2.1":                  fromAgent,
		"2001:DB8::7:1:2:3:4":               fromAgent,
		"[2001:db8:0:7::9]:443, 10.0.0.1":   fromAgent,
		strings.Repeat("192.0.2.11, ", 100): fromAgent,
		"192.0.2.11":                        fromLua,
		"2001:db8:0:8::1":                   fromLua,
		"":                                  fromLua,
	} {
		assert.Equal(t, want, f.get("sho.rt/promo", "X-Forwarded-For", forwarded).tier, forwarded)
		assert.Equal(t, fromLua, f.get("sho.rt/n1", "X-Forwarded-For", forwarded).tier, forwarded)
	}
	viaCDN := f.get("cdn.example/promo", link.SecretHeader, originSecret, "CF-Connecting-IP", "192.0.2.1")
	assert.Equal(t, fromAgent, viaCDN.tier)
	throttle("127.0.0.1/32")
	assert.Equal(t, fromAgent, f.get("sho.rt/promo").tier)
}

func TestLuaRemembersWhichRuleAUserAgentMatches(t *testing.T) {
	f := newFixture(t)
	withRules := func(i, status int, system string) link.Record {
		rules := []link.Rule{
			{App: link.Choices{"WeChat"}, URL: target + "/wechat"},
			{OS: link.Choices{system}, URL: fmt.Sprint(target, "/store/", i)},
		}
		rec := with(linkTo(numbered(i), target), link.Behaviour{Status: status, Rules: rules})
		f.store.Put(rec)
		return rec
	}
	choice, ok := withRules(1, 0, "iOS").UserAgentChoice(time.Now())
	require.True(t, ok)
	withRules(2, http.StatusMovedPermanently, "iOS")
	withRules(3, 0, "Android")
	for userAgent, rule := range map[string]string{"phone": "2", "desktop": "0"} {
		f.offerAnswer.Store(new(choice.Conditions + " " + rule))
		res := f.get("sho.rt/n1", "User-Agent", userAgent)
		require.Equal(t, fromAgent, res.tier)
		assert.Empty(t, res.header.Get("X-Edgelink-Remember"))
		assert.Equal(t, "="+userAgent, f.agentRequest.Load().Header.Get("X-Edgelink-Remember"))
		assert.Equal(t, "/n1", f.agentRequest.Load().RequestURI)
	}
	f.offerAnswer.Store(nil)

	assert.Equal(t, target+"/store/1", f.get("sho.rt/n1", "User-Agent", "phone").location)
	assert.Equal(t, target, f.get("sho.rt/n1", "User-Agent", "desktop").location)
	sameRules := f.get("sho.rt/n2", "User-Agent", "phone")
	assert.Equal(t, target+"/store/2", sameRules.location)
	assert.Equal(t, http.StatusMovedPermanently, sameRules.status)
	assert.Equal(t, "private, no-store", sameRules.header.Get("Cache-Control"))
	assert.Equal(t, fromAgent, f.get("sho.rt/n3", "User-Agent", "phone").tier, "other rules")
	assert.Equal(t, fromAgent, f.get("sho.rt/n1", "User-Agent", "tablet").tier, "another user agent")

	f.get("sho.rt/cold", "X-Edgelink-Remember", "=forged")
	assert.Empty(t, f.agentRequest.Load().Header.Get("X-Edgelink-Remember"))
}

func TestLuaRemembersTheGonePageUntilTheDomainsChange(t *testing.T) {
	f := newFixture(t)
	for _, key := range []link.Key{promo, {Domain: 1, Code: "a.jpg"}, {Domain: 2, Code: "promo"}} {
		rec := linkTo(key, target)
		rec.Disabled = true
		f.store.Put(rec)
	}
	const html = "<p>已停用\n$uri</p>"
	f.offerAnswer.Store(new("1disabled " + base64.StdEncoding.EncodeToString([]byte("policy\nzh-Hans\n"+html))))
	require.Equal(t, fromAgent, f.get("sho.rt/promo", "Accept-Language", "zh").tier)
	f.offerAnswer.Store(nil)

	res := f.get("sho.rt/a.jpg", "Accept-Language", "zh")
	assert.Equal(t, http.StatusGone, res.status)
	assert.Equal(t, html, res.body)
	for name, want := range map[string]string{
		"Content-Type":            "text/html; charset=utf-8",
		"Content-Language":        "zh-Hans",
		"Content-Security-Policy": "policy",
		"Cache-Control":           "private, no-store",
		"Vary":                    "Accept-Language",
	} {
		assert.Equal(t, want, res.header.Get(name), name)
	}
	assert.False(t, f.accessLog(2)[1].IsClick())
	assert.Equal(t, fromAgent, f.get("sho.rt/promo", "Accept-Language", "de").tier)
	assert.Equal(t, fromAgent, f.get("other.example/promo", "Accept-Language", "zh").tier)

	f.replace(domains)
	assert.Equal(t, fromAgent, f.get("sho.rt/promo", "Accept-Language", "zh").tier)
}
