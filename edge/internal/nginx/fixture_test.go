package nginx_test

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/edge/internal/nginx"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/edge/internal/store"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/testbed"
)

const (
	target       = "https://example.com/hot"
	agentTarget  = "https://example.com/agent"
	originSecret = "the-origin-secret"

	// These are the values of X-Edgelink-Tier. The fake agent always claims the memory tier.
	fromLua   = "hot"
	fromCache = "cache"
	fromAgent = "memory"
)

var (
	promo = link.Key{Domain: 1, Code: "promo"}
	cdn   = link.CDN{
		Provider:      link.Cloudflare,
		TTLSeconds:    60,
		SecretDigests: link.SecretDigest("an-older-secret") + "," + link.SecretDigest(originSecret),
	}
	domains = link.Domains{
		{ID: 1, Host: "sho.rt", Default: true},
		{ID: 2, Host: "other.example"},
		{ID: 3, Host: "cdn.example", CDN: cdn},
	}
)

// A fixture is a real nginx on a free loopback port, with the real configuration and Lua, in front of a fake agent.
// It has one worker, so that every request meets the same local caches. nginx's clock cannot be controlled, so the
// tests wait for conditions.
type fixture struct {
	t       *testing.T
	cfg     nginx.Config
	process *nginx.Process
	dict    *nginx.Dict
	store   *store.Store
	client  *http.Client

	agent *http.Server
	// agentRequest is the last visitor's request that reached the agent.
	agentRequest atomic.Pointer[http.Request]
	// offerCaching makes the agent offer its responses to proxy_cache.
	offerCaching atomic.Bool
	// offerAnswer, if set, is what the agent gives Lua to remember.
	offerAnswer atomic.Pointer[string]
	// probes is locked to make the agent hold the probes of overload.lua.
	probes sync.RWMutex
	// allowedError is part of the only lines that nginx's error log may have. If it is empty, any line fails the test.
	allowedError string
}

// newFixture starts nginx, with the domains and an empty link store.
func newFixture(t *testing.T) *fixture {
	f := prepareFixture(t, nil)
	f.start()
	f.replace(domains)
	return f
}

// prepareFixture starts the agent, but not nginx. listenTLS may be nil.
func prepareFixture(t *testing.T, listenTLS *net.TCPAddr) *fixture {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "spool"), 0o700))
	f := &fixture{t: t}
	f.cfg = nginx.Config{
		Dir:           filepath.Join(dir, "nginx"),
		Listen:        freeAddr(t),
		ListenTLS:     listenTLS,
		Workers:       1,
		DebugHeaders:  true,
		AccessLog:     "../spool/access.log",
		StoreDir:      "../store",
		ClientHeader:  "X-Forwarded-For",
		LoggedHeaders: []string{"X-Forwarded-For", "X-Country", "", ""},
		Unavailable:   map[string][]byte{"en": []byte("unavailable"), "zh": []byte("不可用")},
		Log:           slog.New(slog.DiscardHandler),
	}
	f.client = &http.Client{
		Transport:     &http.Transport{},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	f.store, _ = store.Open(store.Config{Dir: filepath.Join(dir, "store"), MaxBytes: 1 << 30, Log: f.cfg.Log})
	t.Cleanup(f.store.Close)
	require.NoError(t, f.store.Clear())
	var err error
	f.process, err = nginx.Prepare(t.Context(), f.cfg)
	require.NoError(t, err)
	f.dict = f.process.Dict()
	listener, err := f.process.Listen(t.Context())
	require.NoError(t, err)
	f.agent = &http.Server{Handler: http.HandlerFunc(f.serveAgent)}
	var agent sync.WaitGroup
	agent.Go(func() { assert.ErrorIs(t, f.agent.Serve(listener), http.ErrServerClosed) })

	t.Cleanup(func() {
		f.client.CloseIdleConnections()
		f.dict.Close()
		f.process.Stop()
		assert.NoError(t, f.agent.Close())
		agent.Wait()
		assert.NoError(t, f.process.Close())
		for line := range strings.Lines(f.errorLog()) {
			if f.allowedError == "" || !strings.Contains(line, f.allowedError) {
				t.Errorf("nginx logged an error: %s", line)
			}
		}
	})
	return f
}

func freeAddr(t *testing.T) *net.TCPAddr {
	addr, err := net.ResolveTCPAddr("tcp", testbed.FreeAddr())
	require.NoError(t, err)
	return addr
}

func (f *fixture) start() { require.NoError(f.t, f.process.Start(f.t.Context())) }

// serveAgent redirects every visitor to agentTarget, with the internal headers that package serve would set.
func (f *fixture) serveAgent(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/-/health" {
		f.probes.RLock()
		defer f.probes.RUnlock()
		return
	}
	f.agentRequest.Store(r.Clone(r.Context()))
	if f.offerCaching.Load() && r.Header.Get("X-Edgelink-Domain") != "" {
		w.Header().Set("X-Accel-Expires", fmt.Sprint("@", inAnHour().Unix()))
	}
	if answer := f.offerAnswer.Load(); answer != nil && r.Header.Get("X-Edgelink-Remember") != "" {
		w.Header().Set("X-Edgelink-Remember", *answer)
	}
	w.Header().Set("X-Edgelink-Tier", fromAgent)
	w.Header().Set("X-Edgelink-Link", "9:1"+r.URL.Path)
	w.Header().Set("Location", agentTarget)
	w.WriteHeader(http.StatusFound)
}

func inAnHour() time.Time { return time.Now().Add(time.Hour) }

// linkTo returns a link with the ID 7.
func linkTo(key link.Key, url string) link.Record { return link.Record{Key: key, ID: 7, URL: url} }

func with(rec link.Record, b link.Behaviour) link.Record {
	rec.Behaviour = &link.StrictBehaviour{Behaviour: b}
	return rec
}

// replace gives nginx the store's layout, the domains and the bans.
func (f *fixture) replace(domains link.Domains, bans ...link.Ban) {
	layout, err := f.store.Publish()
	require.NoError(f.t, err)
	state := nginx.State{Layout: layout, Domains: domains, Bans: bans}
	require.NoError(f.t, f.dict.Replace(f.t.Context(), state, nginx.Update{}, inAnHour()))
}

// push sends the update that build makes.
func (f *fixture) push(build func(*nginx.Update)) {
	var u nginx.Update
	build(&u)
	require.NoError(f.t, f.dict.Push(f.t.Context(), u, inAnHour()))
}

// put stores a link that is not hot. nginx is not told.
func (f *fixture) put(key link.Key, url string) { f.store.Put(linkTo(key, url)) }

type response struct {
	status               int
	header               http.Header
	location, tier, body string
}

// request sends a request to the fixture's nginx. The address is a Host header followed by a path, and the headers
// are pairs of a name and a value.
func (f *fixture) request(method, address string, headers ...string) response {
	host, path, _ := strings.Cut(address, "/")
	req, err := http.NewRequestWithContext(f.t.Context(), method, "http://"+f.cfg.Listen.String()+"/"+path, nil)
	require.NoError(f.t, err)
	req.Host = host
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	res, err := f.client.Do(req)
	require.NoError(f.t, err)
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	require.NoError(f.t, err)
	return response{
		status:   res.StatusCode,
		header:   res.Header,
		location: res.Header.Get("Location"),
		tier:     res.Header.Get("X-Edgelink-Tier"),
		body:     string(body),
	}
}

func (f *fixture) get(address string, headers ...string) response {
	return f.request(http.MethodGet, address, headers...)
}

// waitFor polls a condition on the test's own goroutine, so the condition may send requests.
func (f *fixture) waitFor(what string, condition func() bool) {
	f.t.Helper()
	timeout := time.After(30 * time.Second)
	for !condition() {
		select {
		case <-timeout:
			f.t.Fatal("timed out waiting for " + what)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// accessLog waits until nginx has flushed n lines, and parses them as the agent does.
func (f *fixture) accessLog(n int) []spool.Line {
	var text []byte
	f.waitFor("the access log", func() bool {
		text = f.readFile(f.cfg.AccessLog)
		return bytes.Count(text, []byte("\n")) >= n
	})
	var lines []spool.Line
	for text := range bytes.Lines(text) {
		var line spool.Line
		require.True(f.t, line.Parse(text), "%q", text)
		lines = append(lines, line)
	}
	require.Len(f.t, lines, n)
	return lines
}

func (f *fixture) errorLog() string { return string(f.readFile("error.log")) }

func (f *fixture) readFile(name string) []byte {
	text, err := os.ReadFile(filepath.Join(f.cfg.Dir, name))
	require.NoError(f.t, err)
	return text
}
