package serve_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/edgelink/edgelink/edge/internal/bus"
	"github.com/edgelink/edgelink/edge/internal/clicklimit"
	"github.com/edgelink/edgelink/edge/internal/direct"
	"github.com/edgelink/edgelink/edge/internal/edgestate"
	"github.com/edgelink/edgelink/edge/internal/geo"
	"github.com/edgelink/edgelink/edge/internal/hot"
	"github.com/edgelink/edgelink/edge/internal/misses"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/serve"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/edge/internal/store"
	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/password"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/ratelimit"
	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	target       = "https://destination.example/page"
	otherTarget  = "https://destination.example/other"
	originSecret = "the-origin-secret"
	maxStale     = time.Hour
	maxMisses    = 5

	// trustedProxy is the peer of every request, unless a test changes it.
	trustedProxy = "192.0.2.1"
	desktop      = "Mozilla/5.0 (X11; Linux x86_64; rv:130.0) Gecko/20100101 Firefox/130.0"
	iPhone       = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_0 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148"
	weChat       = iPhone + " MicroMessenger/8.0.40"
	crawler      = "Slackbot-LinkExpanding 1.0"
)

var (
	// startTime is the time at which every synctest bubble starts.
	startTime = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	settings  = wire.Settings{AdminURL: "https://admin.example", PassKey: "key"}
	domains   = link.Domains{
		{ID: 1, Scheme: "https", Host: "sho.rt", Default: true},
		{ID: 2, Scheme: "https", Host: "site.example", SiteSeq: 1},
		{ID: 3, Scheme: "https", Host: "cdn.example", CDN: link.CDN{
			Provider:      link.Cloudflare,
			TTLSeconds:    60,
			SecretDigests: link.SecretDigest(originSecret),
		}},
	}
	site = link.Site{
		RootURL:     "https://brand.example/",
		NotFoundURL: "https://brand.example/search",
		Files:       map[string]string{"verify.html": "proof"},
	}
)

// schema has the columns that a lookup reads. Its two links, both with the code "cold", are not in the hot set.
const schema = `
	CREATE TABLE change_head AS SELECT 1 id, 'E' epoch, 1 seq, 0 batch_id, 0 pruned, 0 newest_link;
	CREATE TABLE links (
		id INTEGER PRIMARY KEY, code, url, domain_id, deleted_seq DEFAULT 0, alias_of DEFAULT 0,
		expires_at, disabled, used_up, behaviour, hold, workspace_id, creator, key_id
	);
	INSERT INTO links (id, domain_id, code, url)
		VALUES (8, 1, 'cold', '` + target + `'), (9, 3, 'cold', '` + target + `')`

// A testOrigin reads links from SQLite, unless it is down. It gives every domain the same site.
type testOrigin struct {
	resolve.Origin
	down atomic.Bool
}

func (o *testOrigin) ReadLinks(ctx context.Context, keys []link.Key) (origin.LinkSet, error) {
	if o.down.Load() {
		return origin.LinkSet{}, errors.New("the database is down")
	}
	return o.Origin.ReadLinks(ctx, keys)
}

func (*testOrigin) ReadSite(context.Context, int64) (link.Site, error) { return site, nil }

// A fixture is a handler with its real dependencies, inside a synctest bubble, so time.Sleep advances its clock at
// once. The test plays the control plane, over an in-process NATS server.
type fixture struct {
	*serve.Handler
	t        *testing.T
	origin   *testOrigin
	proxies  visitor.Proxies
	store    *store.Store
	NATS     *nats.Conn
	spoolDir string
	peer     string
	// clicks counts the calls of CountClick.
	clicks int
	Writer *edgestate.Writer
}

// run runs a subtest on an edge without nginx, which is current and has an empty hot set.
func run(t *testing.T, name string, test func(*testing.T, *fixture)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, newFixture(t)) })
	})
}

func newFixture(t *testing.T) *fixture {
	log := slog.New(slog.DiscardHandler)
	dir := t.TempDir()
	db, err := backend.DatabaseConfig{SQLite: filepath.Join(dir, "db")}.Open(2, log)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	_, err = db.ExecContext(t.Context(), schema)
	require.NoError(t, err)

	f := &fixture{
		Handler:  &serve.Handler{Limiter: ratelimit.New(nil)},
		t:        t,
		origin:   &testOrigin{Origin: direct.New(db)},
		spoolDir: filepath.Join(dir, "spool"),
		peer:     trustedProxy,
	}
	f.proxies, err = visitor.ParseProxies([]string{trustedProxy})
	require.NoError(t, err)
	f.Spool, err = spool.Open(spool.Config{Dir: f.spoolDir, MaxBytes: 1 << 20, Log: log})
	require.NoError(t, err)
	t.Cleanup(f.Spool.Close)
	f.store, _ = store.Open(store.Config{Dir: filepath.Join(dir, "store"), Log: log})
	f.Resolver = resolve.New(resolve.Config{
		Store:       f.store,
		Primary:     f.origin,
		MemoryBytes: 1 << 20,
		MaxQueries:  2,
		MaxStale:    maxStale,
		Log:         log,
	})
	f.Misses = misses.New(maxMisses, f.proxies)
	f.Writer = edgestate.Open(
		edgestate.Config{
			Misses:   f.Misses,
			Ranking:  hot.NewRanking(10, time.Now()),
			Store:    f.store,
			Resolver: f.Resolver,
			Log:      log,
		},
	)
	t.Cleanup(func() { assert.NoError(t, f.Writer.Close(context.WithoutCancel(t.Context()), false)) })
	f.Visitors = f.newVisitors(false)
	f.Passwords = password.NewVerifier(f.Limiter)
	f.NATS = connectNATS(t)
	f.Bus, err = bus.NewNATS(f.NATS)
	require.NoError(t, err)
	f.ClickLimits = clicklimit.New(f.Bus, nil, log)
	f.Readiness = serve.NewReadiness(f.Resolver, f.Writer)
	f.setHotSet()

	var loops sync.WaitGroup
	loops.Go(func() { f.Resolver.Run(t.Context()) })
	loops.Go(func() { f.ClickLimits.Run(t.Context()) })
	t.Cleanup(loops.Wait)
	return f
}

func connectNATS(t *testing.T) *nats.Conn {
	srv, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, NoSystemAccount: true})
	require.NoError(t, err)
	srv.Start()
	t.Cleanup(srv.Shutdown)
	nc, err := nats.Connect("", nats.InProcessServer(srv))
	require.NoError(t, err)
	t.Cleanup(nc.Close)
	return nc
}

func (f *fixture) newVisitors(behindNginx bool) *serve.Visitors {
	geoDB, err := geo.Open("", "")
	require.NoError(f.t, err)
	headers := spool.Headers{spool.ClientHeader: "X-Forwarded-For", spool.CountryHeader: "X-Country"}
	return serve.NewVisitors(f.proxies, headers, geoDB, behindNginx)
}

// putBehindNginx configures the handler as an edge with nginx does.
func (f *fixture) putBehindNginx() {
	f.Spool = nil
	f.Visitors = f.newVisitors(true)
	f.CanCache = func() bool { return true }
	f.CountClick = func() { f.clicks++ }
}

// setHotSet resets the edge to the given hot set, and makes it current.
func (f *fixture) setHotSet(records ...link.Record) {
	f.Writer.Reset(f.t.Context(), resolve.State{
		Position: wire.Position{Epoch: "E", Seq: 1},
		Domains:  domains,
		Pinned:   records,
	})
	f.Resolver.SetSettings(settings)
	f.Resolver.SetCurrent(time.Now())
}

// setLink completes a record as the link sho.rt/promo, which has the ID 7 and leads to target, and makes it hot.
func (f *fixture) setLink(rec link.Record) {
	rec.ID = 7
	rec.Code = "promo"
	rec.Domain = max(rec.Domain, 1)
	rec.URL = target
	f.setHotSet(rec)
}

func with(b link.Behaviour) link.Record {
	return link.Record{Behaviour: &link.StrictBehaviour{Behaviour: b}}
}

// grantClicks plays a control plane that has n clicks left of the link 7.
func (f *fixture) grantClicks(n int64) {
	_, err := f.NATS.Subscribe(wire.ClickGrantSubject, func(msg *nats.Msg) {
		var wanted wire.ClickGrant
		assert.NoError(f.t, json.Unmarshal(msg.Data, &wanted))
		granted := min(n, wanted[7])
		n -= granted
		assert.NoError(f.t, msg.Respond(plainjson.Encode(wire.ClickGrant{7: granted})))
	})
	require.NoError(f.t, err)
}

// request calls the handler. The address is a URL without its scheme, and the headers are pairs of a name and a value.
func (f *fixture) request(method, address, form string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequestWithContext(f.t.Context(), method, "http://"+address, strings.NewReader(form))
	r.RemoteAddr = f.peer + ":1234"
	r.Header.Set("User-Agent", desktop)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	f.ServeHTTP(w, r)
	return w
}

func (f *fixture) get(address string, headers ...string) *httptest.ResponseRecorder {
	return f.request(http.MethodGet, address, "", headers...)
}

func (f *fixture) post(address, form string, headers ...string) *httptest.ResponseRecorder {
	return f.request(http.MethodPost, address, form, headers...)
}

// accessLog closes the spool, and returns its text.
func (f *fixture) accessLog() []byte {
	f.Spool.Close()
	text, err := os.ReadFile(filepath.Join(f.spoolDir, spool.Current))
	require.NoError(f.t, err)
	return text
}

// loggedLines closes the spool, and returns its lines.
func (f *fixture) loggedLines() (lines []spool.Line) {
	for text := range bytes.Lines(f.accessLog()) {
		var line spool.Line
		require.True(f.t, line.Parse(text))
		lines = append(lines, line)
	}
	return lines
}
