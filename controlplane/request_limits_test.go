package controlplane_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// statusBeforeBody sends only the head of a request that waits for "100 Continue". A server sends that status when
// it begins to read the body.
func (p *plane) statusBeforeBody(method, path, headers string) int {
	p.Helper()
	conn, err := new(net.Dialer).DialContext(p.Context(), "tcp", p.started.AdminAddr)
	require.NoError(p, err)
	defer conn.Close()
	require.NoError(p, conn.SetDeadline(time.Now().Add(time.Minute)))
	const head = "%s %s HTTP/1.1\r\nHost: admin\r\nExpect: 100-continue\r\nContent-Length: 1000\r\n%s\r\n\r\n"
	_, err = fmt.Fprintf(conn, head, method, path, headers)
	require.NoError(p, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(p, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestRightsAreCheckedBeforeABodyIsRead(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	var doc struct {
		Paths map[string]map[string]struct{ RequestBody any }
	}
	require.NoError(t, p.Call(t.Context(), "GET", "/api/v1/openapi.json", nil, &doc))
	reader := "Authorization: Bearer " + p.withNewKey("links:read").Key
	checked := 0
	for path, methods := range doc.Paths {
		for method, operation := range methods {
			if operation.RequestBody == nil || path == "/api/v1/sessions" {
				continue
			}
			address := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "block")
			assert.Equal(t, 403, p.statusBeforeBody(strings.ToUpper(method), address, reader), "%s %s", method, path)
			checked++
		}
	}
	assert.Greater(t, checked, 30)
	assert.Equal(t, 100, p.statusBeforeBody("POST", "/api/v1/links/batch", "Authorization: Bearer "+p.Key))

	var cookies []string
	for name, value := range p.newUserTab("ana@example.com", "user", "viewer").cookies {
		cookies = append(cookies, name+"="+value)
	}
	viewer := "Content-Type: application/x-www-form-urlencoded\r\nCookie: " + strings.Join(cookies, "; ")
	for _, form := range []string{
		"/links?do=create",
		"/bulk?do=edit&all=true",
		"/imports?do=import",
		"/abuse/lists?do=add",
		"/abuse/policy?do=save",
		"/abuse/feeds?do=upload",
		"/settings/domains/sho.rt?do=put-file",
		"/settings/webhooks?do=add",
	} {
		assert.Equal(t, 403, p.statusBeforeBody("POST", "/w/1"+form, viewer), form)
	}
	assert.Equal(t, 100, p.statusBeforeBody("POST", "/w/1/account?do=password", viewer))
}

func TestABodyIsRefusedAtItsFirstFlaw(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	list := func(item string, n int) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }
	batch := func(link string, n int) string { return `{"links": ` + list(link, n) + `}` }
	for _, c := range []struct {
		path, body  string
		status      int
		code, field string
	}{
		{"/links/batch", batch("0", 5), 422, "request_invalid", "links[0]"},
		{"/links/batch", batch("null", 5), 422, "request_invalid", "links[0]"},
		{"/links/batch", batch("{}", 1001), 422, "batch_too_large", "links"},
		{"/links/batch", batch(`{"rules": `+list("{}", 250)+`}`, 1000), 413, "request_too_large", ""},
		{"/links/batch", batch(`{"tags": `+list(`""`, 1000)+`}`, 1000), 413, "request_too_large", ""},
		{"/links/batch", `{"links": {}}`, 422, "request_invalid", "links"},
		{"/links/batch", `{}`, 422, "request_invalid", "links"},
		{"/links/batch", `{"links": []} []`, 400, "request_invalid", ""},
		{"/links/batch", `{"links": [`, 400, "request_invalid", ""},
		{"/links", `{"title": ["a"]}`, 422, "request_invalid", "title"},
		{"/links", `{"max_clicks": 1.5}`, 422, "request_invalid", "max_clicks"},
		{"/links", `{"rules": [{"os": [["ios"]]}]}`, 422, "request_invalid", "rules[0].os[0]"},
		{"/links", `{"rules": [{"os": 1}]}`, 422, "request_invalid", "rules[0].os"},
		{"/links", `{"rules": [{"from": "today"}]}`, 422, "request_invalid", "rules[0].from"},
		{"/lists/block/add", `{"patterns": []}`, 422, "request_invalid", "patterns"},
		{"/lists/block/add", `{"patterns": ` + list(`"a.example"`, 1001) + `}`, 422, "request_invalid", "patterns"},
	} {
		got := p.sendRaw("POST", c.path, c.body)
		assert.Equal(t, []any{c.status, c.code, c.field}, []any{got.Status, got.Code, got.Field}, "%.80s", c.body)
	}
	lenient := `{"URL": "https://example.com/", "code": null, "utm": {"source": null}, "title": "` + "\xff" + `"}`
	assert.Zero(t, p.sendRaw("POST", "/links", lenient))
}
