package controlplane_test

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/testbed"
)

// sendLog uploads a CDN log. It returns the line counts as "counted repeated ignored too_old unreadable", or the
// problem if the log is refused.
func (p *plane) sendLog(log string) string {
	p.Helper()
	r, err := testbed.Send(p.Context(), "POST", p.URL+"/api/v1/cdn/logs", []byte(log), "Authorization", "Bearer "+p.Key)
	require.NoError(p, err)
	var out fields
	require.NoError(p, json.Unmarshal([]byte(r.Body), &out))
	if r.Status != 200 {
		return fmt.Sprint(out["code"], ": ", out["detail"])
	}
	return fmt.Sprint(out["counted"], out["repeated"], out["ignored"], out["too_old"], out["unreadable"])
}

func gzipped(text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

func logpushLine(ray, path, cache string, status int, at any) string {
	return string(plainjson.Encode(fields{
		"RayID":                  ray,
		"EdgeStartTimestamp":     at,
		"ClientRequestHost":      "sho.rt",
		"ClientRequestURI":       path,
		"ClientRequestMethod":    "GET",
		"EdgeResponseStatus":     status,
		"CacheCacheStatus":       cache,
		"ClientIP":               "203.0.113.9",
		"ClientCountry":          "cn",
		"ClientRequestUserAgent": testbed.Phone,
		"ClientRequestReferer":   "https://example.org/private",
	})) + "\n"
}

func TestLogpushCountsOnlyWhatNoEdgeHasSeenAndOnlyOnce(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		l := p.link("POST", "", fields{"url": anyURL, "code": "活动"})
		now := time.Now()
		stats := "/links/" + l.ID + "/stats"
		path := "/%E6%B4%BB%E5%8A%A8"
		shipper := p.withNewKey("cdn:logs")
		assert.False(t, p.stats(stats).Partial)
		p.useCDN("cloudflare", 0)
		assert.True(t, p.stats(stats).Partial)
		assert.True(t, p.stats("/stats").Partial)

		assert.Equal(
			t,
			"0 0 1 0 0",
			shipper.sendLog(gzipped(`{"content":"tests"}`)),
			"the file that tries a destination",
		)
		log := logpushLine("a", path+"?utm_source=sms", "hit", 302, now.UnixNano()) +
			logpushLine("b", path, "hit", 302, now.UTC().Format(time.RFC3339)) +
			logpushLine("c", path, "miss", 302, now.Unix()) +
			logpushLine("d", path, "expired", 302, now.Unix()) + logpushLine("e", path, "dynamic", 302, now.Unix()) +
			logpushLine("f", "/nothing", "hit", 302, now.Unix()) +
			logpushLine("g", "/robots.txt", "hit", 200, now.Unix()) +
			logpushLine("h", path, "hit", 302, now.AddDate(0, -2, 0).Unix())
		assert.Equal(t, "2 0 5 1 0", shipper.sendLog(gzipped(log)))
		p = p.restart(func(*controlplane.Config) {})
		assert.Equal(t, "1 2 5 1 0", p.sendLog(logpushLine("i", path, "hit", 302, now.Unix())+log))

		var s testbed.Stats
		p.eventually(func() bool {
			s = p.stats(stats)
			return s.By("country")["CN"] == 3
		})
		assert.Equal(t, []any{int64(3), int64(1), false}, []any{s.Clicks, s.Visitors, s.Partial})
		assert.Equal(
			t,
			[]int64{1, 3, 3},
			[]int64{s.By("channel")["sms"], s.By("referrer")["example.org"], s.By("edge")["CDN"]},
		)

		p.sendLog(
			strings.Replace(
				logpushLine("j", path, "hit", 302, now.Unix()),
				"{",
				`{"RequestHeaders": {"sec-purpose": "prefetch"}, `,
				1,
			),
		)
		p.eventually(func() bool {
			s = p.stats(stats)
			return s.Clicks+s.Bots == 4
		})
		assert.EqualValues(t, 3, s.Clicks, "a prefetch is no person")
	})
}

func TestJSONLinesAreReadAsTheyAreSavedOrRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	l := p.create(anyURL)
	line := func(id int, cache string) string {
		return fmt.Sprintf(
			`{"id": %d, "time": %q, "host": "SHO.RT:443", "path": "/%s", "status": "302", "cache": %q, "referrer": "-"}`,
			id,
			time.Now().Format("2006-01-02 15:04:05-0700"),
			l.Code,
			cache,
		)
	}
	var many strings.Builder
	for id := range 9000 {
		many.WriteString(line(100+id, "HIT") + "\n")
	}
	for log, want := range map[string]string{
		"\ufeff" + line(1, "HIT") + "\r\n\r\n" + line(2, "HIT-CLUSTER"): "2 0 0 0 0",
		line(3, "HITPASS") + "\n" + line(4, "hitmiss"):                  "0 0 2 0 0",
		"# edge.log\n" + line(5, "hit"):                                 "1 0 0 0 1",
		many.String():                                                   "9000 0 0 0 0",
		strings.Replace(line(9, "hit"), `"302"`, "302.0", 1):            "1 0 0 0 0",
		strings.Replace(line(10, "hit"), `"302"`, `"n/a"`, 1):           "is not a number",
		"":                            "0 0 0 0 0",
		"time,host,path\n1,sho.rt,/a": "line 1: it is not a JSON object",
		strings.Replace(line(6, "hit"), `"id"`, `"number"`, 1): "it has no id",
		gzipped(line(7, "miss"))[:40]:                          "it breaks off",
		strings.Repeat("x", 300_000):                           "a line has over 256 KiB",
	} {
		assert.Contains(t, p.sendLog(log), want)
	}
	s := p.stats("/links/" + l.ID + "/stats")
	assert.Equal(t, int64(9004), s.Clicks+s.Bots)
	assert.Contains(t, p.withNewKey("workspace:admin").sendLog(line(8, "hit")), "cdn:logs")
}
