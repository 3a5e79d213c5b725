package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

// startNginxProxy publishes only the gateway's prefix, over HTTPS, with nginx's defaults for everything else. It
// returns the proxy's URL, and the file of the authority that has issued its certificate.
func startNginxProxy(t *testing.T, bed *testbed.Bed, upstream string) (address, authorityFile string) {
	dir := t.TempDir()
	authority, err := testbed.NewAuthority(dir)
	require.NoError(t, err)
	require.NoError(
		t,
		authority.Issue(filepath.Join(dir, "site.crt"), filepath.Join(dir, "site.key"), "proxy", "localhost"),
	)
	addr := testbed.FreeAddr()
	conf := fmt.Sprintf(`daemon off; master_process off; pid nginx.pid; events {}
		http {
			access_log off;
			client_body_temp_path temp; proxy_temp_path temp;
			fastcgi_temp_path temp; scgi_temp_path temp; uwsgi_temp_path temp;
			server {
				listen %s ssl http2;
				ssl_certificate site.crt;
				ssl_certificate_key site.key;
				location /edge/ { proxy_pass %s; }
			}
		}`, addr, upstream)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "proxy.conf"), []byte(conf), 0o600))
	binary, err := testbed.Find("nginx")
	require.NoError(t, err)
	proxy := bed.Add("proxy", []string{binary, "-p", dir, "-c", "proxy.conf", "-e", "stderr"}, testbed.Accepts(addr))
	require.NoError(t, proxy.Start(t.Context()))
	return "https://localhost:" + testbed.Port(addr), authority.File
}

func TestAnEdgeJoinsASingleServerThroughAnOrdinaryProxy(t *testing.T) {
	t.Parallel()
	bed := openBed(t)
	admin := testbed.FreeAddr()
	command := []string{filepath.Join(bin, "edgelink"), "serve", "--data", filepath.Join(bed.Dir, "server"),
		"--listen", testbed.FreeAddr(), "--admin-listen", admin, "--domain=sho.rt"}
	server := bed.Add("server", command, testbed.Answers("http://"+admin+"/readyz"))
	server.Env = []string{"EDGELINK_ADMIN_KEY=" + bed.Secret}
	require.NoError(t, server.Start(t.Context()))
	control := &testbed.Control{Process: server, API: testbed.API{URL: "http://" + admin, Key: bed.Secret}}
	unused := &testbed.Server{}
	stack := &testbed.Stack{Bed: bed, MySQL: &testbed.MySQL{}, Redis: unused, NATS: unused}
	sys := &system{T: t, Stack: stack, control: control}
	links := sys.createMany(2500)
	limited := sys.write("POST", "", fields{"url": "https://example.com/once", "max_clicks": 1})

	address, authority := startNginxProxy(t, bed, control.URL)
	out, advice, code := sys.shell().try("edges", "token", "Singapore")
	require.Zero(t, code, advice)
	token := strings.TrimSpace(out)
	assert.Contains(t, advice, "EDGELINK_JOIN_TOKEN="+token+" edgelink-edge --join ")
	e := sys.addEdge("far", "--backend-ca="+authority)
	e.Join(token, address)
	sys.startAdded(e)

	assert.Equal(t, map[string]int{"hot": 100}, sys.visitEach(e, links[:100]))
	for _, want := range []int{302, 410} {
		assert.Equal(t, want, sys.visit(e, limited.Code, "User-Agent", testbed.Phone).Status)
	}
	assert.Equal(t, 404, sys.visit(e, "nosuch").Status)
	sys.write("POST", "/"+links[0].ID+"/disable", nil)
	assert.Equal(t, 410, sys.visit(e, links[0].Code).Status)
	sys.eventually("the click is counted", func() bool {
		return sys.call("GET", "/links/"+limited.ID, nil)["clicks"] == 1.0
	})
	sys.eventually("the edge answers a request that reaches it only by the stream", func() bool {
		copies := fmt.Sprint(sys.call("GET", "/tiers?short_url="+links[1].ShortURL, nil))
		return strings.Contains(copies, "edge:far") && !strings.Contains(copies, "did not answer")
	})
	sys.eventually("the list of edges shows the store", func() bool {
		out, _, _ := sys.shell().try("edges")
		return strings.Contains(out, "complete")
	})
	assert.NotContains(t, e.Log()+server.Log(), token)
}

func TestAJoinedEdgeFindsChangesBehindAProxyThatHoldsTheStreamBack(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	upstream, err := url.Parse(sys.control.URL)
	require.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(upstream)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/events") {
			<-r.Context().Done()
			return
		}
		forward.ServeHTTP(w, r)
	}))
	defer proxy.Close()
	e := sys.addEdge("edge")
	e.Join(sys.newJoinToken(), proxy.URL)
	sys.startAdded(e)
	defer e.Stop()

	l := sys.send("POST", "", fields{"url": "https://example.com/"})
	sys.awaitConfirmed(sys.send("POST", "/"+l.ID+"/disable", nil).Receipt)
	sys.expect(l.Code, 410, "")
	sys.eventually("the log names the cause", func() bool { return strings.Contains(e.Log(), "without buffering") })
}

func TestAJoinedEdgeMovesToAnotherControlPlane(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	sys.disruptsProcesses = true
	first := sys.control
	second, err := sys.StartControl(t.Context(), "control-2", testbed.FreeAddr())
	require.NoError(t, err)
	e := sys.addEdge("edge")
	e.Join(sys.newJoinToken(), first.URL, second.URL)
	sys.startAdded(e)

	first.Kill()
	sys.control = second
	l := sys.send("POST", "", fields{"url": "https://example.com/"})
	sys.awaitConfirmed(l.Receipt)
	sys.expect(l.Code, 302, l.URL)

	sys.start(first.Process)
	second.Freeze()
	defer second.Thaw()
	sys.control = first
	sys.awaitConfirmed(sys.send("POST", "/"+l.ID+"/disable", nil).Receipt)
	sys.expect(l.Code, 410, "")
}

func TestTimeoutsFollowTheRoundTrip(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	l := sys.create("https://example.com/")
	proxy, err := testbed.StartProxy("gateway", strings.TrimPrefix(sys.control.URL, "http://"))
	require.NoError(t, err)
	defer proxy.Stop()
	// A look-up at a database that is close by may take a second.
	require.NoError(t, testbed.AddDistance(proxy, 1100*time.Millisecond, 0))
	e := sys.addEdge("edge", hotSetOnly)
	e.Join(sys.newJoinToken(), "http://"+proxy.Listen)
	sys.start(e.Process)
	defer e.Kill()
	defer e.KillNginx()

	r := sys.visit(e, l.Code)
	assert.Equal(t, l.URL, r.Location())
	assert.Equal(t, "db", r.Tier())
}

func TestARevokedEdgeStopsWipesItsStoreAndStaysOut(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	token := sys.newJoinToken()
	var group []*edge
	for _, name := range []string{"running", "stopped", "kept"} {
		e := sys.addEdge(name)
		e.Join(token, sys.control.URL)
		sys.startAdded(e)
		group = append(group, e)
	}
	running, stopped, kept := group[0], group[1], group[2]
	l := sys.create("https://example.com/private")
	sys.expect(l.Code, 302, l.URL)
	stoppedID := sys.status(stopped).ID
	stopped.Stop()

	sys.call("POST", "/edges/"+stoppedID+"/revoke", nil)
	sys.shell().run("edges", "revoke", sys.status(running).ID)
	require.NoError(t, stopped.Launch())
	for _, e := range []*edge{running, stopped} {
		assert.Equal(t, 1, e.ExitCode())
		assert.Contains(t, e.Log(), "has been revoked")
		assert.Zero(t, e.NginxPID())
		assert.NoFileExists(t, e.StorePath("links"))
	}
	sys.write("POST", "/"+l.ID+"/disable", nil) // The receipt waits only for the third edge.

	// A supervisor restarts the edge with the same token.
	require.NoError(t, running.Launch())
	assert.Equal(t, 1, running.ExitCode())
	assert.Len(t, sys.registeredEdges(), 1)

	// An edge that has joined needs its token no more.
	listed := sys.call("GET", "/edge-tokens", nil)["tokens"].([]any)[0].(fields)
	assert.Len(t, listed["edges"], 3)
	sys.shell().run("edges", "revoke-token", listed["id"].(string))
	kept.Stop()
	sys.start(kept.Process)
	sys.write("POST", "/"+l.ID+"/enable", nil)

	late := sys.addEdge("late")
	late.Join(token, sys.control.URL)
	require.NoError(t, late.Launch())
	assert.Equal(t, 1, late.ExitCode())
	assert.Contains(t, late.Log(), "the join token has been revoked")
}

func TestAnEdgeThatItsControlPlaneHasForgottenStopsServingUntilItJoinsAgain(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	e := sys.startJoinedEdge("edge")
	l := sys.create("https://example.com/")

	// This is the state after a backup from before the token has been restored.
	sys.exec(sys.MySQL, `DELETE FROM edge_tokens`, `DELETE FROM joined_edges`, `DELETE FROM edges`)
	sys.eventually("the edge stops serving", func() bool { return sys.visit(e, l.Code).Status == 503 })
	sys.write("POST", "/"+l.ID+"/disable", nil)

	e.Stop()
	e.Join(sys.newJoinToken(), sys.control.URL)
	sys.start(e.Process)
	sys.expect(l.Code, 410, "")
}

func TestAJoinThatCannotWorkIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	for cause, args := range map[string][]string{
		"use https":          {"--join=http://admin.example.com", "--join-token=a"},
		"not a URL":          {"--join=admin.example.com", "--join-token=a"},
		"needs a join token": {"--join=https://localhost:1"},
		"leave those out":    {"--join=https://localhost:1", "--join-token=a", "--redis=redis://localhost:1"},
		"either --join":      nil,
	} {
		command := exec.CommandContext(
			t.Context(),
			filepath.Join(bin, "edgelink-edge"),
			append(args, "--data", t.TempDir())...)
		command.Env = testbed.Environ()
		out, err := command.CombinedOutput()
		assert.Error(t, err)
		assert.Contains(t, string(out), cause)
	}
}
