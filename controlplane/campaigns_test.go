package controlplane_test

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/testbed"
)

// createConcurrently sends fifty concurrent creates to two control planes, and returns the distinct link ids.
func (p *plane) createConcurrently(other *plane, in fields) []string {
	ids := make([]string, 50)
	var clients errgroup.Group
	for i := range ids {
		clients.Go(func() error {
			l, err := []*plane{p, other}[i%2].Link(p.Context(), "POST", "", in)
			ids[i] = l.ID
			return err
		})
	}
	require.NoError(p, clients.Wait())
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}

func TestReuseFindsTheLiveLinkWithTheSameSettings(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		ids := p.createConcurrently(start(t, p.cfg), fields{"url": anyURL, "reuse": true})
		require.Len(t, ids, 1)
		reuse := func(in fields) testbed.Link {
			in["url"] = anyURL
			in["reuse"] = true
			return p.link("POST", "", in)
		}
		assert.Equal(t, ids[0], reuse(fields{"redirect_status": 302, "tags": []string{}, "rules": []fields{}}).ID)
		otherSettings := []fields{
			{"title": "x"},
			{"max_clicks": 5},
			{"code": "mine"},
			{"rules": []fields{{"os": "ios", "days": "mon", "url": anyURL}}},
		}
		for _, other := range otherSettings {
			assert.False(t, reuse(other).Reused, other)
			assert.True(t, reuse(other).Reused, other)
		}
		assert.Equal(
			t,
			"code_taken",
			p.problemCode("POST", "/links", fields{"url": anyURL, "code": "mine", "title": "y", "reuse": true}),
		)

		plain := p.link("POST", "", fields{"url": anyURL, "notes": "made without reuse"})
		assert.Equal(t, plain.ID, reuse(fields{"notes": "made without reuse"}).ID)
		p.link("POST", "/"+plain.ID+"/disable", nil)
		next := reuse(fields{"notes": "made without reuse"})
		assert.False(t, next.Reused)
		p.link("DELETE", "/"+next.ID, nil)
		assert.False(t, reuse(fields{"notes": "made without reuse"}).Reused)
	})
}

func TestARetryWithAnIdempotencyKeyMakesNothingTwice(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		keyed := func(p *plane, key string) *plane { return p.withKey(p.Key, "Idempotency-Key", key) }
		assert.Equal(t, "url_missing", keyed(p, "one").problemCode("POST", "/links", fields{}))
		assert.Len(t, keyed(p, "one").createConcurrently(keyed(start(t, p.cfg), "one"), fields{"url": anyURL}), 1)
		assert.Equal(
			t,
			"idempotency_key_reused",
			keyed(p, "one").problemCode("POST", "/links", fields{"url": anyURL, "title": "x"}),
		)

		batch := []fields{{"url": anyURL}, {"url": anyURL, "code": "a"}, {"url": anyURL, "code": "a"}, {}}
		first, _, err := keyed(p, "many").Batch(t.Context(), batch)
		require.NoError(t, err)
		p = p.restart(func(*controlplane.Config) {})
		again, receipt, err := keyed(p, "many").Batch(t.Context(), batch)
		require.NoError(t, err)
		assert.Equal(t, first, again)
		assert.Equal(t, "confirmed", receipt.Status)
		assert.Equal(t, int64(3), p.queryInt(`SELECT COUNT(*) FROM links`))
	})
}

func TestStrategiesAreChangedAndMixedOnALiveDomain(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		other := start(t, p.cfg)
		seen := map[string]bool{}
		for _, c := range []struct {
			codes fields
			shape string
		}{
			{fields{"strategy": "hash"}, `^\w{6,7}$`},
			{fields{"strategy": "Random"}, `^\w{12}$`},
			{fields{"strategy": "snowflake"}, `^\w{11}$`},
			{fields{"alphabet": "readable"}, `^[^0Oo1Il]{11}$`},
			{fields{"strategy": "sequence", "length": 4}, `^[^0Oo1Il]{4}$`},
			{fields{"strategy": "random", "length": 30}, `^[^0Oo1Il]{30}$`},
			{nil, `^\w{6}$`},
		} {
			p.call("PATCH", "/domains/sho.rt", fields{"codes": c.codes})
			for _, via := range []*plane{p, other} {
				made, err := via.CreateMany(t.Context(), 100, func(int) fields { return fields{"url": anyURL} })
				require.NoError(t, err)
				for _, l := range made {
					require.Regexp(t, c.shape, l.Code)
					require.False(t, seen[l.Code])
					seen[l.Code] = true
				}
			}
		}
		badSettings := []fields{
			{"strategy": "uuid"},
			{"length": 3},
			{"alphabet": "abc"},
			{"strategy": "snowflake", "length": 8},
		}
		for _, bad := range badSettings {
			assert.Equal(t, "codes_invalid", p.problemCode("PATCH", "/domains/sho.rt", fields{"codes": bad}))
		}
	})
}

func TestLinksAreFoundByEachFilter(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		crm := p.call("POST", "/keys", fields{"name": "crm"})
		soon := time.Now().Add(time.Second)
		today := time.Now().UTC().Format(time.DateOnly)
		p.link("POST", "", fields{
			"code":  "a",
			"url":   "https://www.Shop.example:8443/文档?q=100%",
			"title": "Spring ÉTÉ",
			"tags":  []string{"sms"},
		})
		p.withKey(crm["key"].(string)).
			link("POST", "", fields{
				"code":  "b",
				"url":   anyURL,
				"notes": "春季促销",
				"rules": []fields{{"os": "ios", "url": "shop.example/ios"}},
			})
		p.link("POST", "", fields{
			"code":      "c",
			"url":       "https://other.shop.example/",
			"starts_at": "2090-01-01T00:00:00Z",
		})
		p.link("POST", "", fields{"code": "d", "url": "https://bücher.example/", "starts_at": soon})
		p.link("POST", "", fields{"code": "e", "url": anyURL, "expires_at": soon})
		moved := p.link("POST", "", fields{"code": "f", "url": "https://shop.example/spring"})
		p.link("PATCH", "/"+moved.ID, fields{"url": anyURL, "title": "autumn"})
		p.link("DELETE", "/"+p.link("POST", "", fields{"code": "g", "url": "https://shop.example/spring"}).ID, nil)
		p.eventually(func() bool { return time.Now().After(soon) })

		for query, want := range map[string]string{
			"host=SHOP.example":                  "ba",
			"host=https://www.shop.example/x":    "ba",
			"host=bücher.example":                "d",
			"host=shop.example&tag=sms&q=spring": "a",
			"q=spring":                           "a",
			"q=été+SPRING":                       "a",
			"q=文档":                               "a",
			"q=%25E6%2596%2587":                  "a",
			"q=促销":                               "b",
			"q=%25":                              "a",
			"q=_":                                "",
			"q=autumn":                           "f",
			"state=scheduled":                    "c",
			"state=expired":                      "e",
			"state=active":                       "fdba",
			"creator=" + crm["id"].(string):      "b",
			"creator=no@example.com":             "",
			"created_from=" + today + "&created_to=2090-01-01":     "fedcba",
			"created_to=2020-01-01":                                "",
			"created_from=2090-01-01T00:00:00Z":                    "",
			"short_url=sho.rt/a":                                   "a",
			"short_url=" + url.QueryEscape("HTTP://SHO.RT/b+?x=1"): "b",
			"short_url=sho.rt/g":                                   "",
			"sort=clicks&host=shop.example":                        "ba",
		} {
			var got []string
			for cursor, more := "", true; more; more = cursor != "" {
				var codes []string
				codes, cursor = p.list(query + "&limit=1&cursor=" + cursor)
				got = append(got, codes...)
			}
			assert.Equal(t, want, strings.Join(got, ""), query)
		}
	})
}

func TestLongExpiredLinksAreRemovedOnlyIfAsked(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		expiries := map[string]any{"old": "2020-01-01T00:00:00Z", "lately": time.Now().Add(-time.Minute), "never": nil}
		for code, end := range expiries {
			p.link("POST", "", fields{"url": anyURL, "code": code, "expires_at": end})
		}
		p = p.restart(func(c *controlplane.Config) { c.ExpiredRetention = time.Hour })
		p.eventually(func() bool { return len(p.auditEntries("/audit?actor=retention&action=link.delete")) == 1 })
		codes, _ := p.list("")
		assert.ElementsMatch(t, []string{"lately", "never"}, codes)
	})
}

func TestBadSettingsOfALinkAreRefusedByField(t *testing.T) {
	p := startOn(t, newSQLite(t))
	p.call("PUT", "/domains/sho.rt/files/MP_verify_x.txt", fields{"content": "x"})
	rule := func(r fields) fields { return fields{"rules": []fields{{"os": "iOS", "url": anyURL}, r}} }
	for want, in := range map[string]fields{
		"rule_invalid rules[1]":                   rule(fields{"os": "Symbian", "url": anyURL}),
		"url_scheme rules[1].url":                 rule(fields{"os": "iOS", "url": "javascript:1"}),
		"url_own_domain fallback_url":             {"fallback_url": "sho.rt/x"},
		"url_own_domain split[0].url":             {"split": []fields{{"url": "sho.rt/x"}}},
		"split_invalid split":                     {"split": []fields{{"url": anyURL, "weight": 0}}},
		"redirect_status_invalid redirect_status": {"redirect_status": 303},
		"max_clicks_invalid max_clicks":           {"max_clicks": 0},
		"password_invalid password":               {"password": "x", "members_only": true},
		"starts_at_invalid starts_at": {
			"starts_at":  "2031-01-01T00:00:00Z",
			"expires_at": "2030-01-01T00:00:00Z",
		},
		"url_too_long utm": {
			"fallback_url": anyURL + strings.Repeat("a", 8100),
			"utm":          fields{"source": strings.Repeat("b", 100)},
		},
		"too_many_rules rules": {
			"rules": slices.Repeat([]fields{{"os": "iOS", "url": anyURL + strings.Repeat("a", 8000)}}, 9),
		},
		"url_missing rules[1].url": rule(fields{"os": "iOS"}),
		"code_reserved code":       {"code": "assetlinks.json"},
		"code_taken code":          {"code": "MP_verify_x.txt"},
	} {
		in["url"] = anyURL
		got := p.call("POST", "/links/batch", fields{"links": []fields{in}})["results"].([]any)[0].(fields)
		assert.Equal(t, want, fmt.Sprint(got["code"], " ", got["field"]))
	}
	split := "/links/" + p.link("POST", "", fields{"split": []fields{{"url": anyURL}}, "password": "x"}).ID
	assert.Equal(
		t,
		"split_invalid",
		p.problemCode("PATCH", split, fields{"url": "example.org"}),
		"no visitor would go there",
	)
	assert.Equal(t, "password_invalid", p.problemCode("PATCH", split, fields{"password": ""}))
	assert.Equal(
		t,
		"file_invalid",
		p.problemCode("PUT", "/domains/sho.rt/files/assetlinks.json", fields{"content": "{"}),
	)
	assert.Equal(
		t,
		"file_name_invalid",
		p.problemCode("PUT", "/domains/sho.rt/files/robots.exe", fields{"content": ""}),
	)
	assert.Equal(
		t,
		"url_own_domain",
		p.problemCode("PATCH", "/domains/sho.rt", fields{"not_found_url": "https://sho.rt/lost"}),
	)
}

func TestAVisitIsExplained(t *testing.T) {
	p := startOn(t, newSQLite(t))
	l := p.link("POST", "", fields{
		"url":           anyURL,
		"password":      "x",
		"forward_query": true,
		"expires_at":    "2090-01-01T00:00:00Z",
		"rules": []fields{
			{
				"country": "US",
				"url":     "example.com/us",
			},
			{"os": "iOS", "language": "zh", "url": "example.com/ios"},
			{"os": "iOS", "url": "example.com/later"},
		},
	})
	agent := url.QueryEscape("Mozilla/5.0 (iPhone)")
	got := p.call("GET", "/links/"+l.ID+"/explain?country=cn&language=zh-CN&query=a%3D1&user_agent="+agent, nil)
	assert.JSONEq(
		t,
		`{"state": "active", "gate": "password", "status": 302, "url": "https://example.com/ios?a=1", "rule": 2,
		"unmet": ["country"], "reason": "rule 2 is the first that the visitor meets",
		"visitor": {"device": "Phone", "os": "iOS", "browser": "", "app": "", "bot": "", "language": "zh-CN"}}`,
		string(plainjson.Encode(got)),
	)
	assert.Equal(
		t,
		"the link is expired",
		p.call("GET", "/links/"+l.ID+"/explain?time=2091-01-01T00:00:00Z", nil)["reason"],
	)
}

func TestQRCodesDecodeToTheShortURL(t *testing.T) {
	p := startOn(t, newSQLite(t))
	for _, code := range []string{"", "活动🍕", strings.Repeat("长", 85)} {
		l := p.link("POST", "", fields{"url": anyURL, "code": code})
		convert := exec.CommandContext(t.Context(), "rsvg-convert")
		convert.Stdin = strings.NewReader(p.getText("/links/" + l.ID + "/qr.svg"))
		drawn, err := convert.Output()
		require.NoError(t, err)
		for _, png := range [][]byte{drawn, []byte(p.getText("/links/" + l.ID + "/qr.png"))} {
			path := filepath.Join(t.TempDir(), "qr.png")
			require.NoError(t, os.WriteFile(path, png, 0o600))
			args := []string{"--quiet", "--raw", "--nodbus", "-Sdisable", "-Sqrcode.enable", path}
			text, err := exec.CommandContext(t.Context(), "zbarimg", args...).Output()
			require.NoError(t, err)
			assert.Equal(t, l.ShortURL, string(bytes.TrimSpace(text)))
		}
	}
}

func TestTheReferencePageLoadsNothingFromElsewhere(t *testing.T) {
	p := startOn(t, newSQLite(t))
	page := p.getText("/docs/")
	assert.NotRegexp(t, `(src|href)="(https?:)?//`, page)
	assert.Contains(t, page, "/api/v1/docs/swagger-ui-bundle.js")
	assert.Greater(t, len(p.getText("/docs/swagger-ui-bundle.js")), 100_000)
}
