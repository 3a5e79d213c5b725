package controlplane_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane"
)

func TestACheckFollowsRedirectsAsFarAsTheGuardAllows(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		inner := httptest.NewUnstartedServer(
			http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
				t.Error("the guard has let a request through")
			}),
		)
		require.NoError(t, inner.Listener.Close())
		var err error
		inner.Listener, err = new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.2:0")
		require.NoError(t, err)
		inner.Start()
		defer inner.Close()
		web := newStubServer(t, func(w http.ResponseWriter, r *http.Request) {
			if to := map[string]string{"/old": "/new", "/loop": "/loop", "/inward": inner.URL}[r.URL.Path]; to != "" {
				http.Redirect(w, r, to, http.StatusMovedPermanently)
				return
			}
			w.Header().Set("Content-Type", "text/html; charset=gbk")
			w.WriteHeader(map[string]int{"/new": 200, "/gone": 404, "/shy": 403}[r.URL.Path])
			_, _ = io.WriteString(w, "<title>\n \xb4\xba\xbd\xda &amp; <b> </title>")
		})
		check := func(path string) string {
			c := p.call("POST", "/checks", fields{"url": web.URL + path})
			return fmt.Sprintln(c["status"], len(c["chain"].([]any)), c["title"], c["broken"], c["error"])
		}
		assert.Contains(t, check("/new"), "false the address is private")
		p = p.allowingLoopback()
		for path, want := range map[string]string{
			"/old": "200 2 春节 & <b> false", "/shy": "403 1 春节 & <b> false", "/gone": "404 1 春节 & <b> true",
			"/loop": "301 10  true", "/inward": "0 2  false the address is private",
		} {
			assert.Contains(t, check(path), want)
		}

		l := p.link("POST", "", fields{"url": web.URL + "/old", "fallback_url": web.URL + "/gone"})
		assert.Equal(t, "forbidden", p.withNewKey("links:read").problemCode("POST", "/links/"+l.ID+"/check", nil))
		assert.Len(t, p.call("POST", "/links/"+l.ID+"/check", nil)["checks"], 2)
		codes, _ := p.list("broken=true")
		assert.Equal(t, []string{l.Code}, codes)
		p.link("PATCH", "/"+l.ID, fields{"fallback_url": nil})
		codes, _ = p.list("broken=true")
		assert.Empty(t, codes)
	})
}

func TestScheduledChecksSampleAHost(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		var opened atomic.Int64
		web := newStubServer(t, func(w http.ResponseWriter, _ *http.Request) {
			opened.Add(1)
			w.WriteHeader(http.StatusGone)
		})
		_, err := p.CreateMany(t.Context(), 200, func(i int) fields {
			return fields{"url": fmt.Sprint(web.URL, "/?user=", i)}
		})
		require.NoError(t, err)
		assert.Zero(t, opened.Load())
		p = p.restart(func(c *controlplane.Config) {
			c.AllowNetworks = []string{"127.0.0.1"}
			c.CheckEvery = time.Hour
		})
		p.eventually(func() bool {
			return p.queryInt(`SELECT COUNT(*) FROM bookmarks WHERE name = ?`, "check destinations") == 1
		})
		codes, _ := p.list("broken=true")
		assert.Len(t, codes, 3)
		assert.Equal(t, int64(6), opened.Load(), "each is tried twice")
	})
}
