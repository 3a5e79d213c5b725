package e2e

import (
	"fmt"
	"net/url"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBehindAnUnnamedProxyVisitorsAreToldApartAndNotPunishedTogether(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	sys.startEdge("nginx", "--max-misses=5")
	sys.startEdge("plain", "--max-misses=5", "--nginx=false")
	from := func(i int) []string {
		return []string{"User-Agent", weChat, "X-Forwarded-For", fmt.Sprint("81.2.69.", i)}
	}
	const a, b, visitors = "https://example.com/a", "https://example.com/b", 100
	split := sys.write("POST", "", fields{"split": []fields{{"url": a}, {"url": b}}})

	for n, e := range sys.edges {
		went := map[string]int{}
		for i := range visitors {
			went[sys.visit(e, split.Code, from(i)...).Location()]++
		}
		assert.InDelta(t, visitors/2, went[a], 30, e.Name)
		assert.Equal(t, visitors, went[a]+went[b], e.Name)

		locked := sys.write("POST", "", fields{"url": a, "password": "open sesame"})
		for range 12 {
			sys.request("POST", e.URL+"/"+locked.Code, "password=wrong", from(1)...)
		}
		assert.Equal(
			t,
			303,
			sys.request("POST", e.URL+"/"+locked.Code, "password=open+sesame", from(2)...).Status,
			e.Name,
		)

		for i := range 20 {
			assert.Equal(t, 404, sys.visit(e, fmt.Sprint("guess", i), from(1)...).Status, e.Name)
		}
		reported := sys.create(b)
		for i := range 8 {
			r := sys.request("POST", e.URL+"/-/report", "link="+url.QueryEscape(reported.ShortURL), from(10*n+i)...)
			assert.Equal(t, 200, r.Status, e.Name)
		}
	}
	assert.InDelta(t, visitors, sys.awaitClicks(split, 2*visitors).Visitors, 3)
	assert.Equal(t, 16, sys.queryInt("SELECT COUNT(*) FROM reports"), "no report replaces another visitor's")
	assert.Equal(
		t,
		1,
		sys.queryInt("SELECT COUNT(DISTINCT network) FROM reports"),
		"claims do not add up to a threshold",
	)

	// Each request claims another visitor's address, and still reaches the limit for the proxy's address.
	limited := false
	for i := 0; i < 250 && !limited; i++ {
		limited = sys.request("POST", sys.edges[0].URL+"/-/report", "link=none", from(i)...).Status == 429
	}
	assert.True(t, limited)

	named := regexp.MustCompile(`(?s)nginx with --trusted-proxy 127.0.0.1.*plain with --trusted-proxy 127.0.0.1`)
	sys.eventually("the doctor names the setting for both edges", func() bool {
		out, _, _ := sys.shell().try("doctor")
		return named.MatchString(out)
	})
}
