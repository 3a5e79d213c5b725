package controlplane_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/internal/testbed"
)

func (p *plane) setPolicy(edit fields) {
	p.Helper()
	p.call("PATCH", "/policy", edit)
}

func (p *plane) createProblem(url string) string {
	return p.problemCode("POST", "/links", fields{"url": url})
}

func TestListsDecideOnEveryDestinationOfEveryWrite(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		other := start(t, p.cfg)
		l := p.create(anyURL)
		p.call("POST", "/lists/block/add", fields{
			"patterns": []string{"*.spam.example", "docs.example/evil"},
			"reason":   "phishing",
		})
		p.call("POST", "/lists/allow/add", fields{"patterns": []string{"good.spam.example"}})
		for url, want := range map[string]string{
			"A.SPAM.example.:8443": "destination_blocked",
			"docs.example/evil/1":  "destination_blocked",
			"good.spam.example":    "",
			"docs.example/fine":    "",
			"bit.ly/x":             "",
		} {
			assert.Equal(t, want, other.createProblem(url), url)
		}
		const bad = "https://spam.example/"
		badEdits := []fields{
			{"url": bad},
			{"fallback_url": bad},
			{"rules": []fields{{"os": "ios", "url": bad}}},
			{"split": []fields{{"url": anyURL}, {"url": bad}}},
		}
		for _, edit := range badEdits {
			assert.Equal(t, "destination_blocked", p.problemCode("PATCH", "/links/"+l.ID, edit), edit)
		}
		assert.Equal(t, "destination_blocked", p.problemCode("PATCH", "/domains/sho.rt", fields{"not_found_url": bad}))
		assert.Equal(
			t,
			"done: 1 created, 0 updated, 0 unchanged, failed [{2 destination_blocked}]",
			p.runImport("", "example.com\n"+bad).counts(),
		)

		p.setPolicy(fields{"refuse_shorteners": true})
		assert.Equal(t, "destination_is_shortener", p.createProblem("https://BIT.ly/x"))
		p.setPolicy(fields{"allow_list_only": true})
		assert.Equal(
			t,
			[]string{"destination_not_allowed", ""},
			[]string{p.createProblem(anyURL), p.createProblem("good.spam.example")},
		)
		p.call("POST", "/lists/allow/add", fields{"patterns": []string{"corp.example/wiki"}})
		problemByPath := map[string]string{
			"/wiki/a":        "",
			"/wiki/..%2Fout": "destination_not_allowed",
			"/out/..%2Fwiki": "destination_not_allowed",
		}
		for url, want := range problemByPath {
			assert.Equal(t, want, p.createProblem("corp.example"+url), url)
		}
		// Screening never refuses to disable a link.
		p.link("POST", "/"+l.ID+"/disable", nil)
		p.setPolicy(fields{"allow_list_only": false})
		p.call("POST", "/lists/block/remove", fields{"patterns": []string{"*.SPAM.example"}})
		assert.Empty(t, other.createProblem(bad))
		assert.Equal(t, "request_invalid", p.problemCode("PATCH", "/policy", fields{"no_such": true}))
		assert.Equal(t, "forbidden", p.withNewKey("moderate").problemCode("PATCH", "/policy", fields{}))
	})
}

func TestLinksWaitForReviewWithOneCaseForAHost(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		team := p.newWorkspace("Sales")
		anonymous := p.URL + "/api/v1/links"
		post := func(body string) (l testbed.Link) {
			// Many anonymous clients would choose this same idempotency key.
			r, err := testbed.Send(t.Context(), "POST", anonymous, []byte(body), "Idempotency-Key", "1")
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal([]byte(r.Body), &l))
			return l
		}
		assert.Equal(t, 401, post(`{"url": "example.com"}`).Status)
		p.create("known.example")
		p.setPolicy(fields{"anonymous_workspace": "default", "keywords": []string{"Casino", "博彩"}})
		known := post(`{"url": "known.example/a"}`)
		assert.Equal(t, "active", known.State)
		assert.Equal(t, known.Code, post(`{"url": "known.example/a"}`).Code)
		assert.Equal(t, 403, post(`{"url": "known.example/a", "code": "bank"}`).Status)
		unknown := post(`{"url": "unknown.example"}`)
		assert.Equal(
			t,
			"in_review in_review active",
			p.linkStates(unknown, team.create("known.example/%E5%8D%9A%E5%BD%A9"), team.create("trusted.example")),
		)
		p.call(
			"POST",
			p.awaitOpenCases("new_host unknown.example review 1", "keyword known.example review 1")+"/block",
			nil,
		)

		p.call("PATCH", "/standings", fields{"workspace": "Sales", "trusted": false})
		var rows strings.Builder
		for i := range 1200 {
			fmt.Fprintf(&rows, "https://new.example/%d\n", i)
		}
		team.runImport("", rows.String())
		path := p.awaitOpenCases("new_host unknown.example review 1", "new_host new.example review 1200")
		assert.Equal(t, "count_changed", p.problemCode("POST", path+"/approve", fields{"expect": 3}))
		p.call("POST", path+"/approve", fields{"reason": "a customer"})
		p.eventually(func() bool { return p.call("GET", path, nil)["settled"] == true })
		assert.Equal(t, int64(1), p.queryInt(`SELECT COUNT(*) FROM links WHERE state = 'in_review'`))
		approved := team.create("new.example/more")
		assert.Equal(t, "active", approved.State)
		assert.Equal(
			t,
			"in_review",
			team.link("PATCH", "/"+approved.ID, fields{"fallback_url": "switched.example"}).State,
		)
		assert.Equal(
			t,
			"link_in_review",
			team.problemCode("PATCH", "/links/"+approved.ID, fields{"fallback_url": "switched.example/again"}),
		)
		p.call("POST", "/domains", fields{"domain": "go.example", "workspace": "Sales"})
		assert.Equal(
			t,
			"destination_needs_review",
			team.problemCode("PATCH", "/domains/go.example", fields{"root_url": "unseen.example"}),
		)
	})
}

func TestRatesAndQuotasSayWhenToComeBack(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p = p.restart(func(c *controlplane.Config) { c.TrustedProxies = []string{"127.0.0.1"} })
		p.setPolicy(fields{"anonymous_workspace": "default", "key_rate": 2, "address_rate": 3})
		// admitted counts the creates up to the first 429.
		admitted := func(address string, headers ...string) (n int) {
			for ; n < 50; n++ {
				r, err := testbed.Send(
					t.Context(),
					"POST",
					p.URL+"/api/v1/links",
					[]byte(`{"url": "example.com"}`),
					append(headers, "X-Forwarded-For", address)...)
				require.NoError(t, err)
				if r.Status != 201 {
					require.Equal(t, 429, r.Status, r.Body)
					assert.Regexp(t, `^[1-9]\d*$`, r.Header.Get("Retry-After"))
					break
				}
			}
			return n
		}
		bearer := func(p *plane) []string { return []string{"Authorization", "Bearer " + p.Key} }
		assert.InDelta(t, 10, admitted("192.0.2.1"), 1)
		assert.InDelta(t, 10, admitted("192.0.2.2"), 1)
		assert.Equal(
			t,
			[]int{2, 1},
			[]int{admitted("192.0.2.3", bearer(p.withNewKey())...), admitted("192.0.2.3", bearer(p.withNewKey())...)},
		)

		p.setPolicy(fields{"key_rate": 0, "address_rate": 0})
		team := p.newWorkspace("Sales")
		first := team.create(anyURL)
		p.call("PATCH", "/standings", fields{"workspace": "Sales", "max_links": 3, "max_links_per_day": 4})
		assert.Equal(
			t,
			"done: 2 created, 0 updated, 0 unchanged, failed [{3 quota_exceeded}]",
			team.runImport("", "a.example\nb.example\nc.example").counts(),
		)
		team.link("DELETE", "/"+first.ID, nil)
		team.link("DELETE", "/"+team.create(anyURL).ID, nil)
		assert.Zero(t, admitted("192.0.2.4", bearer(team)...))

		p.eventually(func() bool {
			return p.problemCode(
				"POST",
				"/sessions",
				fields{"email": rand.Text() + "@example.com", "password": anyPassword},
			) == "too_many_attempts"
		})
	})
}

// A stubServer is a local web server whose handler a test can replace.
type stubServer struct {
	*httptest.Server
	handler atomic.Value
}

func newStubServer(t *testing.T, handler http.HandlerFunc) *stubServer {
	s := new(stubServer)
	s.handler.Store(handler)
	s.Server = httptest.NewServer(
		http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.handler.Load().(http.HandlerFunc)(w, r) }),
	)
	t.Cleanup(s.Close)
	return s
}

func (s *stubServer) respondWith(status int, body string) {
	s.handler.Store(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
}

func (p *plane) allowingLoopback() *plane {
	return p.restart(func(c *controlplane.Config) { c.AllowNetworks = []string{"127.0.0.1"} })
}

func TestAFeedKeepsItsLastGoodListAndWaitsBeforeBlockingMuch(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		feed := newStubServer(t, nil)
		feed.respondWith(200, "0.0.0.0 a.spam.example\n")
		source := fields{"url": feed.URL + "/hosts?key=hush"}
		assert.Equal(t, "feed_unreachable", p.problemCode("PUT", "/feeds/spam", source), "it is on loopback")
		p = p.allowingLoopback()
		p.setPolicy(fields{"feed_max_links": 2})
		links := []testbed.Link{
			p.create("a.spam.example/1"),
			p.create("spam.example"),
			p.create("big.example/1"),
			p.create("big.example/2"),
			p.create("big.example/3"),
		}
		p.call("PUT", "/feeds/spam", source)
		p.eventually(func() bool { return p.linkStates(links...) == "blocked active active active active" })

		for status, body := range map[int]string{200: "# nothing\n", 503: "big.example"} {
			feed.respondWith(status, body)
			assert.NotEmpty(t, p.problemCode("POST", "/feeds/spam/refresh", nil))
			assert.Equal(t, "destination_blocked", p.createProblem("a.spam.example"))
		}
		feed.respondWith(200, "a.spam.example\nbig.example")
		assert.InDelta(t, 3, p.call("POST", "/feeds/spam/refresh", nil)["waiting"].(fields)["links"], 0)
		p = p.allowingLoopback()
		assert.Equal(t, "blocked active active active active", p.linkStates(links...))
		p.call("POST", "/feeds/spam/approve?reason=looked+through", nil)
		assert.Contains(t, p.auditEntries("/audit?installation=true&action=feed.approve")[0], "looked through")
		p.eventually(func() bool { return p.linkStates(links...) == "blocked active blocked blocked blocked" })

		p.call("POST", p.awaitOpenCases("feed a.spam.example block 1", "feed big.example block 3")+"/approve", fields{
			"reason": "a mistake of theirs",
		})
		assert.Equal(t, "blocked active active active active", p.linkStates(links...))
		assert.Empty(t, p.createProblem("big.example/4"))
		allowed := fields{"patterns": []string{"a.spam.example/2"}}
		p.call("POST", "/lists/allow/add", allowed)
		spared := p.create("a.spam.example/2")
		p.call("POST", "/lists/allow/remove", allowed)
		p.eventually(func() bool { return p.linkStates(spared) == "blocked" })
		assert.NotContains(
			t,
			fmt.Sprint(p.getText("/feeds"), p.auditEntries("/audit?installation=true"), p.log),
			"hush",
		)
		p.call("DELETE", "/feeds/spam", nil)
		p.eventually(func() bool { return p.linkStates(links[0]) == "active" })
	})
}

func TestScannersSeeLinksAfterTheirMakingAndAgain(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		const secret = "whsec_c2Nhbm5lciBzZWNyZXQgZm9yIGEgdGVzdCE="
		var up, turned atomic.Bool
		webRisk := newStubServer(t, func(w http.ResponseWriter, r *http.Request) {
			q := r.URL.Query()
			assert.Equal(
				t,
				[]any{"/v1/uris:search", "hush", true},
				[]any{r.URL.Path, q.Get("key"), slices.Contains(q["threatTypes"], "SOCIAL_ENGINEERING")},
			)
			switch uri := q.Get("uri"); {
			case !up.Load():
				http.Error(w, `{"error": {"code": 503, "status": "UNAVAILABLE"}}`, http.StatusServiceUnavailable)
			case strings.Contains(uri, "phish") || strings.Contains(uri, "sleeper") && turned.Load():
				_, _ = io.WriteString(
					w,
					`{"threat": {"threatTypes": ["SOCIAL_ENGINEERING"], "expireTime": "2040-01-01T00:00:00Z"}}`,
				)
			default:
				_, _ = io.WriteString(w, "{}")
			}
		})
		hook := newStubServer(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			assert.True(t, isSigned(secret, r.Header, body))
			_, _ = fmt.Fprintf(
				w,
				`{"verdict": %q}`,
				map[bool]string{true: "suspect", false: "clean"}[strings.Contains(string(body), "odd")],
			)
		})
		p = p.restart(func(c *controlplane.Config) {
			c.WebRiskURL = webRisk.URL
			c.WebRiskKey = "hush"
			c.ScannerURL = hook.URL
			c.ScannerSecret = secret
			c.RescanEvery = time.Second
		})
		phish := p.link("POST", "", fields{"url": anyURL, "fallback_url": "phish.example"})
		sleeper := p.create("sleeper.example")
		p.create("odd.example")
		p.awaitOpenCases("scanner odd.example warn 1")
		assert.Equal(t, "active", p.linkStates(phish))
		up.Store(true)
		p.eventually(func() bool { return p.linkStates(phish, sleeper) == "blocked active" })
		turned.Store(true)
		p.eventually(func() bool { return p.linkStates(sleeper) == "blocked" })
		assert.NotContains(t, p.log.String(), "hush")

		p.call(
			"POST",
			p.awaitOpenCases(
				"scanner odd.example warn 1",
				"scanner phish.example block 1",
				"scanner sleeper.example block 1",
			)+"/approve",
			nil,
		)
		assert.Equal(t, "active", p.linkStates(sleeper))
		p.link("PATCH", "/"+sleeper.ID, fields{"url": "sleeper.example/other"})
		p.eventually(func() bool { return p.linkStates(sleeper) == "blocked" })
	})
}
