package e2e

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

func TestEachCDNGetsItsOwnHeadersAndIsTrustedOnlyWithTheOriginSecret(t *testing.T) {
	geoDB := filepath.Join(t.TempDir(), "places.mmdb")
	require.NoError(
		t,
		testbed.WriteGeoDB(geoDB, map[string]testbed.Location{"81.2.69.142/31": {"GB", "England", "London"}}),
	)
	sys := newSystemWithoutEdges(t)
	distrusting := []*edge{
		sys.startEdge("nginx", "--geoip="+geoDB),
		sys.startEdge("plain", "--geoip="+geoDB, "--nginx=false"),
	}
	trusting := sys.startEdge("trusting", "--geoip="+geoDB, "--trusted-proxy=127.0.0.1")
	const neverStale = `, stale-while-revalidate=0, stale-if-error=0`

	for provider, want := range map[string]struct{ client, country, caching string }{
		"cloudflare": {
			"CF-Connecting-IP",
			"CF-IPCountry",
			`private, no-store\|max-age=60` + neverStale + `\|el[0-9a-f]{16},el_\d+\|\|`,
		},
		"fastly": {
			"Fastly-Client-IP",
			"X-Country-Code",
			`max-age=0, must-revalidate\|\|\|max-age=60` + neverStale + `\|el[0-9a-f]{16} el_\d+`,
		},
		"alibaba": {"Ali-Cdn-Real-Ip", "", `max-age=0, s-maxage=60\|\|\|\|`},
		"varnish": {
			"X-Forwarded-For",
			"X-Country-Code",
			`max-age=0, s-maxage=60` + neverStale + `\|\|\|\|el[0-9a-f]{16} el_\d+`,
		},
	} {
		host := provider + ".example"
		sys.call("POST", "/domains", fields{"domain": host})
		set := func(cdn fields) { sys.call("PATCH", "/domains/"+host, fields{"cdn": cdn}) }
		create := func() testbed.Link { return sys.write("POST", "", fields{"url": secret, "domain": host}) }
		visit := func(e *edge, l testbed.Link, headers ...string) testbed.Reply {
			return sys.visit(
				e,
				l.Code,
				append([]string{"Host", host, "User-Agent", weChat, want.client, "81.2.69.142"}, headers...)...)
		}

		set(fields{"provider": provider})
		forged := create()
		believed := create()
		vouched := create()
		hot := sys.write("POST", "", fields{"url": secret, "domain": host, "code": "a活动"})
		hot.Code = url.PathEscape(hot.Code)
		for _, e := range distrusting {
			visit(e, forged, "CF-IPCountry", "CN", "X-Country-Code", "CN")
		}
		visit(trusting, believed)
		assert.Equal(t, map[string]int64{"Unknown": 2}, sys.awaitClicks(forged, 2).By("country"), provider)
		assert.Equal(t, map[string]int64{"London": 1}, sys.awaitClicks(believed, 1).By("city"), provider)

		// Nothing is edited after this, so nothing is purged.
		purge := fields{"zone": "z", "key_id": "k", "token": "t", "urls": []string{sys.control.URL}}
		set(fields{"origin_secrets": []string{"the-one-before-this", originSecret}, "cache": true, "purge": purge})
		caching := func(r testbed.Reply) string {
			var values []string
			cacheHeaders := []string{
				"Cache-Control",
				"Cloudflare-CDN-Cache-Control",
				"Cache-Tag",
				"Surrogate-Control",
				"Surrogate-Key",
			}
			for _, name := range cacheHeaders {
				values = append(values, strings.Join(r.Header.Values(name), ";"))
			}
			return strings.Join(values, "|")
		}
		for _, e := range distrusting {
			cold := visit(e, vouched, "X-Edgelink-Secret", originSecret, cmp.Or(want.country, "CF-IPCountry"), "CN")
			assert.Equal(t, "private, no-store||||", caching(cold), "%s, a cold link", provider)
			var r testbed.Reply
			sys.eventually("the link is hot", func() bool {
				r = visit(e, hot, "X-Edgelink-Secret", originSecret)
				return caching(r) != "private, no-store||||" && (r.Tier() == "hot" || e.Name == "plain")
			})
			assert.Regexp(t, "^"+want.caching+"$", caching(r), "%s on %s", provider, e.Name)
			spelt := visit(e, testbed.Link{Code: "%61" + hot.Code[1:]}, "X-Edgelink-Secret", originSecret)
			assert.Equal(
				t,
				[]any{302, "private, no-store||||"},
				[]any{spelt.Status, caching(spelt)},
				"another spelling, on %s",
				e.Name,
			)
			assert.Equal(t, 302, visit(e, hot, "X-Edgelink-Secret", "the-one-before-this").Status)
			refusals := []testbed.Reply{visit(e, hot), visit(e, hot, "X-Edgelink-Secret", originSecret+"x")}
			for _, refused := range refusals {
				assert.Equal(
					t,
					[]any{403, "private, no-store||||"},
					[]any{refused.Status, caching(refused)},
					"%s on %s",
					provider,
					e.Name,
				)
			}
			assert.Equal(t, 200, sys.visit(e, "-/ready", "Host", host).Status, "a load balancer has no secret")
		}
		country := "GB"
		if want.country != "" {
			country = "CN"
		}
		assert.Equal(t, map[string]int64{country: 2}, sys.awaitClicks(vouched, 2).By("country"), provider)
	}
	assert.NotContains(t, fmt.Sprint(sys.call("GET", "/domains", nil), sys.call("GET", "/audit", nil)), originSecret)
}
