package controlplane_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

func (p *plane) statusOf(method, path, body string, headers ...string) int {
	p.Helper()
	r, err := testbed.Send(p.Context(), method, p.URL+path, []byte(body), headers...)
	require.NoError(p, err)
	return r.Status
}

func TestMetricsNeedATokenOrAnAdminsKeyEvenFromLoopback(t *testing.T) {
	t.Parallel()
	cfg := newSQLite(t)
	p := startOn(t, cfg)
	var reader struct{ Key string }
	in := testbed.Fields{"name": "reader", "scopes": []string{"stats:read"}}
	require.NoError(t, p.Call(t.Context(), "POST", "/api/v1/keys", in, &reader))
	with := func(token string) int { return p.statusOf("GET", "/metrics", "", "Authorization", "Bearer "+token) }

	assert.Equal(t, 401, p.statusOf("GET", "/metrics", ""))
	assert.Equal(t, []int{401, 401, 403, 200}, []int{with(""), with("wrong"), with(reader.Key), with(p.Key)})

	p.stop()
	cfg.MetricsToken = "the-token"
	p = startOn(t, cfg)
	assert.Equal(t, []int{401, 200, 200}, []int{with("wrong"), with("the-token"), with(p.Key)})
}

func TestBehindAnUnnamedProxyOneClientNeitherBlocksOthersNorEscapesTheLimit(t *testing.T) {
	t.Parallel()
	p := startOn(t, newSQLite(t))
	p.setPolicy(fields{"anonymous_workspace": "default", "anonymous_rate": 1})
	// untilRefused returns how many links are made before the first 429.
	untilRefused := func(claim func(i int) string) (made int) {
		for ; made < 50; made++ {
			status := p.statusOf("POST", "/api/v1/links", `{"url": "example.com"}`, "X-Forwarded-For", claim(made))
			if status == 429 {
				break
			}
			require.Equal(t, 201, status)
		}
		return made
	}
	assert.InDelta(t, 5, untilRefused(func(int) string { return "192.0.2.1" }), 2)
	assert.InDelta(t, 6, untilRefused(func(i int) string { return fmt.Sprint("198.51.100.", i) }), 3)

	admin := p.newUserTab("ann@example.com", "admin", "admin")
	signIn := func(password, from string) int {
		body := fmt.Sprintf(`{"email": "ann@example.com", "password": %q}`, password)
		return p.statusOf("POST", "/api/v1/sessions", body, "X-Forwarded-For", from)
	}
	for range 15 {
		signIn("a wrong guess", "192.0.2.1")
	}
	assert.Equal(t, 201, signIn(anyPassword, "192.0.2.2"))

	var diagnosis struct {
		Findings []struct{ Subject, Fix string }
	}
	require.NoError(t, p.Call(t.Context(), "GET", "/api/v1/doctor", nil, &diagnosis))
	assert.Contains(t, fmt.Sprint(diagnosis), "start the control planes with --trusted-proxy 127.0.0.1")
	assert.Regexp(t, `the proxy 127.0.0.1, .*--trusted-proxy`, admin.open("/w/1/edges").text(".notice"))
	admin.headers = []string{"Accept-Language", "zh"}
	assert.Regexp(t, `代理 127.0.0.1 .*--trusted-proxy`, admin.open("/w/1/edges").text(".notice"))
}
