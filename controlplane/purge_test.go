package controlplane_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/testbed"
)

func (p *plane) awaitCDN(l testbed.Link, state string) {
	p.Helper()
	p.eventually(func() bool { return p.call("GET", fmt.Sprint("/receipts/", l.Receipt.Seq), nil)["cdn"] == state })
}

func (p *plane) cacheTag(l testbed.Link) string {
	return link.Key{Domain: p.queryInt(`SELECT id FROM domains WHERE host = ?`, l.Domain), Code: l.Code}.CacheTag()
}

func (p *plane) createTagged(n int, tag string) []testbed.Link {
	links, err := p.CreateMany(p.Context(), n, func(int) fields { return fields{"url": anyURL, "tags": []string{tag}} })
	require.NoError(p, err)
	return links
}

func (p *plane) retarget(tag string) {
	p.Helper()
	p.bulkEdit(fields{"filter": fields{"tag": tag}, "replace": fields{"from": anyURL, "to": "https://example.org/new"}})
}

func TestEachProviderIsPurgedAndItsRefusalShows(t *testing.T) {
	t.Parallel()
	for provider := range cdnAPIs {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			p := startOn(t, newSQLite(t)).allowingLoopback()
			c := p.useCDN(provider, 600)
			l := p.link("POST", "", fields{"url": "https://spam.example/", "code": "活动"})
			assert.Empty(t, l.Receipt.CDN, "a CDN has nothing of a new link")
			want := p.cacheTag(l)
			wantHost := "el_1"
			if provider == "alibaba" {
				want = "https://sho.rt/%E6%B4%BB%E5%8A%A8"
				wantHost = "https://sho.rt/"
			}

			p.call("PATCH", "/domains/sho.rt", fields{
				"cdn": fields{"purge": c.account("a-token-that-has-run-out", 600)},
			})
			disabled := p.link("POST", "/"+l.ID+"/disable", nil)
			p.awaitCDN(disabled, "failing")
			shown := fmt.Sprint(
				p.call("GET", "/domains/sho.rt", nil),
				p.call("GET", "/doctor", nil),
				p.call("GET", "/audit", nil),
			)
			assert.Regexp(t, "Authentication error|credentials are missing|SignatureDoesNotMatch", shown)
			assert.NotRegexp(t, cdnToken+"|has-run-out", shown+p.log.String())

			p.call("PATCH", "/domains/sho.rt", fields{"cdn": fields{"purge": c.account(cdnToken, 600)}})
			p.awaitCDN(disabled, "purged")
			assert.Equal(t, []string{want}, c.accepted()[0])

			// A takedown stops a host's links before it has found them one by one.
			p.takeDown(fields{"host": "spam.example", "reason": "spam"})
			p.eventually(func() bool { return slices.Contains(c.purged(), wantHost) })
		})
	}
}

func TestPurgesOutlastARestartAndGoInBatchesWithTakedownsFirst(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p = p.allowingLoopback()
		c := p.useCDN("cloudflare", 600)
		c.busy.Store(true)
		edited := p.createTagged(250, "sms")
		spam := p.create(anyURL)
		p.retarget("sms")
		spam = p.link("POST", "/"+spam.ID+"/disable", nil)
		p.eventually(func() bool { return p.queryInt(`SELECT COUNT(*) FROM purges`) == 251 })
		p.awaitCDN(spam, "failing")

		p = p.restart(func(*controlplane.Config) { c.busy.Store(false) })
		p.awaitCDN(spam, "purged")
		calls := c.accepted()[:3]
		assert.Contains(t, calls[0], p.cacheTag(spam))
		assert.Equal(t, []int{100, 100, 51}, []int{len(calls[0]), len(calls[1]), len(calls[2])})
		assert.Subset(t, slices.Concat(calls...), []string{p.cacheTag(edited[0]), p.cacheTag(edited[249])})

		p.eventually(func() bool { return p.queryInt(`SELECT COUNT(*) FROM purges`) == 0 })
		assert.Len(t, c.purged(), 2*251, "once more, for the answers that were on their way")
	})
}

func TestPastAThresholdTheWholeHostIsPurged(t *testing.T) {
	t.Parallel()
	p := startOn(t, newMySQL(t)).allowingLoopback()
	c := p.useCDN("cloudflare", 600)
	c.busy.Store(true)
	last := p.createTagged(501, "sms")[0]
	p.retarget("sms")
	last = p.link("PATCH", "/"+last.ID, fields{"url": anyURL})
	p.eventually(func() bool { return p.queryInt(`SELECT COUNT(*) FROM purges WHERE seq = ?`, last.Receipt.Seq) == 1 })
	p = p.restart(func(*controlplane.Config) { c.busy.Store(false) })
	p.awaitCDN(last, "purged")
	assert.Equal(t, []string{"el_1"}, c.accepted()[0])
}

func TestEditsLeaveAFifthOfAProvidersLimitToTakedowns(t *testing.T) {
	t.Parallel()
	p := startOn(t, newMySQL(t)).allowingLoopback()
	// Alibaba allows 10,000 purges a day, of which half may be used at once.
	c := p.useCDN("alibaba", 0)
	p.createTagged(4600, "sms")
	spam := p.create(anyURL)
	p.retarget("sms")
	p.eventually(func() bool {
		waiting := p.queryInt(`SELECT COUNT(*) FROM purges WHERE stage = 0`)
		return waiting < 1600 && int(waiting)+len(c.purged()) == 4600
	})
	assert.LessOrEqual(t, len(c.purged()), 4010)

	p.link("POST", "/"+spam.ID+"/disable", nil)
	p.eventually(func() bool { return slices.Contains(c.purged(), spam.ShortURL) })
}

func TestACDNIsSetUpOnlyWithWhatItNeeds(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	for _, cdn := range []fields{
		{"provider": "akamai"},
		{"cache": true},
		{"provider": "fastly", "cache": true},
		{"provider": "fastly", "origin_secrets": []string{"short"}},
		{"provider": "varnish", "cache": true, "purge": fields{"urls": []string{"http://user:password@varnish"}}},
		{"provider": "varnish", "cache_seconds": 100_000, "purge": fields{"urls": []string{"http://varnish"}}},
	} {
		assert.Equal(t, "cdn_invalid", p.problemCode("PATCH", "/domains/sho.rt", fields{"cdn": cdn}), "%v", cdn)
	}
	assert.Equal(
		t,
		fields{"provider": "fastly", "cache": false, "origin_secrets": 0.0},
		p.call("PATCH", "/domains/sho.rt", fields{"cdn": fields{"provider": " Fastly"}})["cdn"],
	)

	c := p.useCDN("cloudflare", 0)
	l := p.link("DELETE", "/"+p.create(anyURL).ID, nil)
	p.awaitCDN(l, "failing")
	assert.Empty(t, c.accepted(), "a private address needs --allow-network")
	stranger := p.newWorkspace("others")
	assert.NotContains(t, fmt.Sprint(stranger.call("GET", "/domains", nil)), c.URL)
	assert.NotEmpty(t, stranger.problemCode("PATCH", "/domains/sho.rt", fields{"cdn": nil}))
}

func TestAnAccountIsKeptWhileItsCDNMayHoldCopies(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p = p.allowingLoopback()
		c := p.useCDN("fastly", 0)
		set := func(cdn any) string { return p.problemCode("PATCH", "/domains/sho.rt", fields{"cdn": cdn}) }
		require.Empty(t, set(fields{"cache_seconds": 600, "origin_secrets": []string{"a-secret-of-the-origin"}}))
		assert.Equal(t, "cdn_has_copies", set(nil))

		c.busy.Store(true)
		require.Empty(t, set(fields{"cache": false}))
		for _, cdn := range []any{nil, fields{"provider": "varnish"}, fields{"purge": nil}} {
			assert.Equal(t, "cdn_has_copies", set(cdn), "%v", cdn)
		}
		c.busy.Store(false)
		p.eventually(func() bool { return set(fields{"provider": "varnish"}) == "" })
		assert.Contains(t, c.purged(), "el_1")
		assert.Equal(
			t,
			fields{"provider": "varnish", "cache": false, "origin_secrets": 1.0},
			p.call("GET", "/domains/sho.rt", nil)["cdn"],
		)
	})
}

func TestOneWorkspacesCDNIsNotInAnothersReceipts(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	team := p.newWorkspace("others")
	p.call("POST", "/domains", fields{"domain": "go.example", "workspace": "others"})
	team.call("PATCH", "/domains/go.example", fields{
		"cdn": fields{"provider": "varnish", "cache": true, "purge": fields{"urls": []string{p.URL}}},
	})
	p.awaitCDN(
		team.link("DELETE", "/"+team.link("POST", "", fields{"url": anyURL, "domain": "go.example"}).ID, nil),
		"failing",
	)
	assert.Empty(t, p.link("DELETE", "/"+p.create(anyURL).ID, nil).Receipt.CDN)
}
