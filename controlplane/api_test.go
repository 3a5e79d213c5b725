package controlplane_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/testbed"
)

func TestBadRequestsGetProblemsWithStableCodes(t *testing.T) {
	cfg := newSQLite(t)
	cfg.Domain = "sho.rt"
	cfg.AdminKey = "the-key"
	p := start(t, cfg)
	link := "/links/" + p.link("POST", "", fields{"url": anyURL}).ID
	with := func(field, value string) string { return `{"url": "` + anyURL + `", "` + field + `": ` + value + `}` }
	long := func(n int) string { return `"` + strings.Repeat("a", n) + `"` }

	for _, c := range []struct {
		request, body string
		status        int
		code, detail  string
	}{
		{"POST /links", ``, 400, "request_invalid", "required"},
		{"POST /links", `url=example.com`, 400, "request_invalid", "invalid character"},
		{"POST /links", `{"url": 5}`, 422, "request_invalid", "url"},
		{"POST /links", strings.Repeat("[", 20_000), 400, "request_invalid", "depth"},
		{"POST /links", with("title", long(300_000)), 413, "request_too_large", "262144"},
		{"POST /links", with("expires", `"2030-01-01T00:00:00Z"`), 422, "request_invalid", "expires"},
		{"POST /links", `{}`, 422, "url_missing", "url"},
		{
			"POST /links",
			`{"url": "https://example.com/` + strings.Repeat("a", 8193-20) + `"}`,
			422,
			"url_too_long",
			"8192",
		},
		{"POST /links", `{"url": "mailto:team@example.com"}`, 422, "url_scheme", "an admin can allow it"},
		{"POST /links", `{"url": "https://bank.example@example.org/"}`, 422, "url_credentials", "example.org"},
		{"POST /links", `{"url": "SHO.rt/abc"}`, 422, "url_own_domain", "sho.rt"},
		{"POST /links", with("code", `"a b"`), 422, "code_invalid", "' '"},
		{"POST /links", with("code", `"robots.txt"`), 422, "code_reserved", "robots.txt"},
		{"POST /links", with("domain", `"other.example"`), 422, "domain_unknown", "other.example"},
		{"POST /links", with("expires_at", `"2030-01-01"`), 422, "expires_at_invalid", "offset"},
		{"POST /links", with("expires_at", `"0001-01-01T00:00:00Z"`), 422, "expires_at_invalid", "null"},
		{"POST /links", with("title", long(501)), 422, "title_too_long", "500"},
		{"POST /links", with("tags", `[`+long(61)+`]`), 422, "tag_invalid", "60"},
		{"POST /links", with("tags", `[`+strings.Repeat(`"a",`, 50)+`"b"]`), 422, "too_many_tags", "50"},
		{"PATCH " + link, `{"url": null}`, 422, "url_missing", "url"},
		{"PATCH " + link, `{"url": "https://sho.rt/x"}`, 422, "url_own_domain", "sho.rt"},
		{"PATCH " + link, `{"code": "new."}`, 422, "code_invalid", "dot"},
		{"PATCH /links/0", with("title", `"x"`), 404, "link_not_found", "id"},
		{"PUT " + link, ``, 405, "method_not_allowed", "PATCH"},
		{"GET /links/abc", ``, 404, "link_not_found", "id"},
		{"GET /links?limit=1001", ``, 422, "request_invalid", "1000"},
		{"GET /links?cursor=x", ``, 422, "cursor_invalid", "cursor"},
		{"GET /links?state=gone", ``, 422, "state_unknown", "disabled"},
		{"GET /links?tags=a", ``, 422, "request_invalid", "tags"},
		{"GET /receipts/999", ``, 404, "receipt_not_found", "999"},
		{"DELETE /edges/none", ``, 404, "edge_not_found", "id"},
		{"POST /domains", `{"domain": "Sho.rt"}`, 409, "domain_exists", "sho.rt"},
		{"DELETE /domains/sho.rt", ``, 409, "domain_in_use", "default"},
		{"PATCH /workspace", `{"time_zone": "Beijing"}`, 422, "time_zone_unknown", "Asia/Shanghai"},
		{"GET /nothing", ``, 404, "route_not_found", "openapi.json"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		r, err := testbed.Send(
			t.Context(),
			method,
			p.URL+"/api/v1"+path,
			[]byte(c.body),
			"Authorization",
			"Bearer "+p.Key,
		)
		require.NoError(t, err)
		var got problem.Problem
		require.NoError(t, json.Unmarshal([]byte(r.Body), &got), r.Body)
		assert.Equal(t, []any{c.status, c.status, c.code, "application/problem+json"},
			[]any{r.Status, got.Status, got.Code, r.Header.Get("Content-Type")}, "%s %.80s", c.request, c.body)
		assert.Contains(t, got.Detail, c.detail)
	}
	codes, _ := p.list("")
	assert.Len(t, codes, 1, "nothing was made")
}

func TestEveryRouteNeedsAKey(t *testing.T) {
	p := start(t, newSQLite(t))
	var doc struct{ Paths map[string]map[string]any }
	require.NoError(t, p.Call(t.Context(), "GET", "/api/v1/openapi.json", nil, &doc))
	require.Contains(t, doc.Paths, "/api/v1/links/batch")
	for path, methods := range doc.Paths {
		for method := range methods {
			if method+path == "post/api/v1/sessions" {
				continue
			}
			url := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "1")
			for key, want := range map[string]string{"": "key_missing", "wrong": "key_invalid"} {
				err := testbed.API{URL: p.URL, Key: key}.Call(t.Context(), strings.ToUpper(method), url, nil, nil)
				assert.Equal(t, want, problem.Code(err), "%s %s", method, path)
			}
		}
	}
	for _, open := range []string{"/healthz", "/readyz"} {
		assert.NoError(t, testbed.Answers(p.URL+open)(t.Context()))
	}
}

func TestTheFirstKeyIsShownOnceAndCanBeReplaced(t *testing.T) {
	for _, cfg := range []controlplane.Config{newSQLite(t), newMySQL(t)} {
		p := start(t, cfg)
		first := p.started.NewAdminKey
		require.Len(t, first, 29)

		p = p.restart(func(*controlplane.Config) {})
		assert.Empty(t, p.started.NewAdminKey)
		p.Key = first
		assert.Empty(t, p.problemCode("GET", "/links", nil))

		p = p.restart(func(c *controlplane.Config) { c.AdminKey = "chosen" })
		assert.Empty(t, p.problemCode("GET", "/links", nil))
		p.Key = first
		assert.Equal(t, "key_invalid", p.problemCode("GET", "/links", nil))
	}
}

func (p *plane) domains() (names []string) {
	var out struct {
		Domains []struct {
			Domain  string
			Default bool
		}
	}
	require.NoError(p, p.Call(p.Context(), "GET", "/api/v1/domains", nil, &out))
	for _, d := range out.Domains {
		if d.Default {
			d.Domain += "*"
		}
		names = append(names, d.Domain)
	}
	return names
}

func TestPrintedLinksKeepTheirDomain(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		l := p.link("POST", "", fields{"url": anyURL, "code": "a"})
		p = p.restart(func(c *controlplane.Config) { c.Domain = "" })
		assert.Equal(t, []string{"sho.rt*"}, p.domains())

		p = p.restart(func(c *controlplane.Config) { c.Domain = "kürz.example" })
		assert.Equal(t, []string{"sho.rt", "xn--krz-hoa.example*"}, p.domains())
		assert.Equal(t, "https://sho.rt/a", p.link("GET", "/"+l.ID, nil).ShortURL)
		assert.Equal(
			t,
			"https://xn--krz-hoa.example/a",
			p.link("POST", "", fields{"url": anyURL, "code": "a"}).ShortURL,
		)

		assert.Equal(t, "domain_in_use", p.problemCode("DELETE", "/domains/sho.rt", nil))
		p.link("DELETE", "/"+l.ID, nil)
		assert.Empty(t, p.problemCode("DELETE", "/domains/sho.rt", nil))
		assert.False(t, slices.Contains(p.domains(), "sho.rt"))
	})
}

func TestTheWorkspaceHasATimeZone(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		var got fields
		require.NoError(t, p.Call(t.Context(), "GET", "/api/v1/workspace", nil, &got))
		assert.Equal(t, "UTC", got["time_zone"])
		require.NoError(t, p.Call(t.Context(), "PATCH", "/api/v1/workspace", fields{"time_zone": "Asia/Kolkata"}, &got))
		assert.Equal(t, "Asia/Kolkata", got["time_zone"])
	})
}
