package controlplane_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/internal/testbed"
)

const appOrigin = "https://app.example.com"

// fromOrigin sends a request as a page of the origin would.
func (p *plane) fromOrigin(origin, method, path string, headers ...string) testbed.Reply {
	p.Helper()
	r, err := testbed.Send(p.Context(), method, p.URL+path, nil, append(headers, "Origin", origin)...)
	require.NoError(p, err)
	assert.Empty(p, r.Header.Get("Access-Control-Allow-Credentials"))
	return r
}

func (p *plane) preflight(origin string) testbed.Reply {
	p.Helper()
	return p.fromOrigin(origin, "OPTIONS", "/api/v1/links", "Access-Control-Request-Method", "POST")
}

func allowedOrigin(r testbed.Reply) string { return r.Header.Get("Access-Control-Allow-Origin") }

func TestAnAllowedSchemeHoldsOnEveryControlPlaneAtOnce(t *testing.T) {
	t.Parallel()
	p := startOn(t, newMySQL(t))
	other := start(t, p.cfg)
	const appURL = "myapp://open?id=42"
	assert.Equal(t, "url_scheme", other.createProblem(appURL))

	p.call("PATCH", "/settings", fields{"add": fields{"allowed_schemes": []string{"MyApp://"}}})
	l := other.create(appURL)
	assert.Equal(t, appURL, l.URL)
	other.runImport("", "url,code\nmyapp://imported,imported\n")
	assert.Equal(t, int64(2), other.countLinks())

	p.call("PATCH", "/settings", fields{"remove": fields{"allowed_schemes": []string{"myapp"}}})
	assert.Equal(t, "url_scheme", other.createProblem(appURL))
	assert.Equal(t, appURL, other.link("PATCH", "/"+l.ID, fields{"title": "It can still be edited"}).URL)
	assert.Equal(t, appURL, other.call("GET", "/links/"+l.ID+"/explain", nil)["url"])
	codes, _ := other.list("q=myapp:")
	assert.Len(t, codes, 2)
}

func TestSettingsAreNormalisedCheckedAndAudited(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		p = p.restart(func(c *controlplane.Config) { c.AllowSchemes = []string{"mailto"} })
		p.call("PATCH", "/settings", fields{"allowed_schemes": []string{"tel:", "TEL"}})
		origins := []string{"HTTPS://Bücher.example:443/", "http://[::1]:3000", "chrome-extension://abcdef"}
		p.call("PATCH", "/settings", fields{"cors_origins": origins})
		want := fields{
			"allowed_schemes": []any{"tel"},
			"server_schemes":  []any{"mailto"},
			"cors_origins":    []any{"chrome-extension://abcdef", "http://[::1]:3000", "https://xn--bcher-kva.example"},
		}
		assert.Equal(t, want, p.call("GET", "/settings", nil))
		assert.Empty(t, p.createProblem("mailto:team@example.com")+p.createProblem("tel:+4930123456"))
		entries := p.auditEntries("/audit?installation=true&subject=installation")
		require.Len(t, entries, 2)
		assert.Contains(t, entries[1], `installation.edit {"allowed_schemes":[]`)

		for code, schemes := range map[string][]string{
			"scheme_unsafe":  {"JavaScript:", "data", " file:// ", "vbscript", "blob", "view-source"},
			"scheme_invalid": {"", "https", "my app", "myapp://open", "java\tscript", "*"},
		} {
			for _, scheme := range schemes {
				edit := fields{"allowed_schemes": []string{scheme}}
				assert.Equal(t, code, p.problemCode("PATCH", "/settings", edit), scheme)
			}
		}
		for _, origin := range []string{
			"", "*", "null", "https://*.example.com", "app.example.com", "localhost:3000", "file://host",
			appOrigin + "/page", appOrigin + "?a", "https://ana@example.com", "https://a.example,b.example",
		} {
			edit := fields{"cors_origins": []string{origin}}
			assert.Equal(t, "origin_invalid", p.problemCode("PATCH", "/settings", edit), origin)
		}
		for code, edit := range map[string]fields{
			"entry_fixed":      {"remove": fields{"allowed_schemes": []string{"mailto"}}},
			"entry_unknown":    {"remove": fields{"cors_origins": []string{appOrigin}}},
			"too_many_entries": {"allowed_schemes": slices.Repeat([]string{"a"}, 101)},
		} {
			assert.Equal(t, code, p.problemCode("PATCH", "/settings", edit))
		}
		manager := p.withNewKey("workspace:admin")
		assert.Equal(t, "forbidden", manager.problemCode("GET", "/settings", nil))
		assert.Equal(t, "forbidden", manager.problemCode("PATCH", "/settings", fields{"cors_origins": []string{}}))
		assert.Equal(t, want, p.call("GET", "/settings", nil))
	})
}

func TestOnlyAListedOriginMayCallTheAPIAndNeverWithASession(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	key := []string{"Authorization", "Bearer " + p.Key}
	assert.Equal(t, http.StatusForbidden, p.preflight(appOrigin).Status)
	p.call("PATCH", "/settings", fields{"cors_origins": []string{appOrigin}})

	r := p.preflight(appOrigin)
	assert.Equal(t, http.StatusNoContent, r.Status)
	assert.Equal(t, appOrigin, allowedOrigin(r))
	for path, status := range map[string]int{"/links": 200, "/links/99": 404, "/nothing": 404, "/links?limit=x": 422} {
		r := p.fromOrigin(appOrigin, "GET", "/api/v1"+path, key...)
		assert.Equal(t, status, r.Status, path)
		assert.Equal(t, appOrigin, allowedOrigin(r), path)
	}
	for _, origin := range []string{"", "null", "http://app.example.com", appOrigin + ":8443", appOrigin + ".cn"} {
		r := p.fromOrigin(origin, "GET", "/api/v1/links", key...)
		assert.Empty(t, allowedOrigin(r)+allowedOrigin(p.preflight(origin)), origin)
		assert.Contains(t, r.Header.Values("Vary"), "Origin")
	}

	ana := p.newUserTab("ana@example.com", "admin", "admin")
	var session []string
	for name, value := range ana.cookies {
		session = append(session, name+"="+value)
	}
	cookie := []string{"Cookie", strings.Join(session, "; ")}
	for _, path := range []string{"/w/1/links", "/w/1/api/links"} {
		r := p.fromOrigin(appOrigin, "GET", path, cookie...)
		assert.Equal(t, http.StatusOK, r.Status, path)
		assert.Empty(t, allowedOrigin(r), path)
	}
	r = p.fromOrigin(appOrigin, "GET", "/api/v1/links", cookie...)
	assert.Equal(t, http.StatusUnauthorized, r.Status)
	assert.Equal(t, appOrigin, allowedOrigin(r))

	ana.open("/w/1/settings/installation").submit("save", "cors_origins", "https://*.example.com")
	assert.Contains(t, ana.text(".error"), "has a wildcard")
	ana.submit("save", "cors_origins", "", "allowed_schemes", "myapp, tel")
	assert.Empty(t, allowedOrigin(p.preflight(appOrigin)))
	assert.Empty(t, p.createProblem("myapp://open"))
}

func TestAListedOriginIsStillAllowedWhileTheSettingsCannotBeRead(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	p.call("PATCH", "/settings", fields{"cors_origins": []string{appOrigin}})
	p.execSQL(`DROP TABLE installation_settings`)
	assert.Equal(t, appOrigin, allowedOrigin(p.preflight(appOrigin)))
	assert.GreaterOrEqual(t, p.preflight("https://other.example").Status, http.StatusInternalServerError)
}
