// Package e2e tests the built programs, behind real nginx and on real MariaDB,
// Redis and NATS.
package e2e

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/internal/testbed"
)

type (
	fields = testbed.Fields
	edge   = testbed.Edge
)

var bin string

func TestMain(m *testing.M) {
	var err error
	if bin, err = testbed.Build(context.Background()); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := testbed.OpenAPIViolations(); err != nil {
		log.Fatal(err)
	}
}

// openBed returns a bed whose logs are checked when the test ends.
func openBed(t *testing.T) *testbed.Bed {
	bed, err := testbed.Open(t.TempDir(), bin)
	require.NoError(t, err)
	t.Cleanup(func() {
		bed.Close()
		for _, p := range bed.Processes {
			for _, bad := range []string{bed.Secret, "DATA RACE", "panic"} {
				assert.NotContains(t, p.Log(), bad, "in the log of %s", p.Name)
			}
			if t.Failed() {
				t.Logf("%s:\n%s", p.Name, p.LogTail())
			}
		}
	})
	return bed
}

// A world is a control plane and two nginx edges.
type world struct {
	*testing.T
	*testbed.Stack
	control *testbed.Control
	edges   []*edge
	// rough is set by a test that kills processes, which nginx may complain of.
	rough bool
}

func newWorld(t *testing.T, edgeFlags ...string) *world {
	w := newStack(t)
	w.join("edge-1", edgeFlags...)
	w.join("edge-2", edgeFlags...)
	return w
}

// newStack returns a world that has no edge yet.
func newStack(t *testing.T) *world { return newStackWith(t, func(*testbed.Stack) error { return nil }) }

// newStackWith lets prepare start backends, in place of the usual ones, and add settings.
func newStackWith(t *testing.T, prepare func(*testbed.Stack) error) *world {
	t.Parallel()
	w := &world{T: t, Stack: &testbed.Stack{Bed: openBed(t)}}
	require.NoError(t, prepare(w.Stack))
	require.NoError(t, w.Complete(t.Context()))
	var err error
	w.control, err = w.StartControl(
		t.Context(),
		"control",
		testbed.FreeAddr(),
		"--domain=sho.rt",
		"--allow-scheme=mailto,myapp",
	)
	require.NoError(t, err)
	t.Cleanup(w.checkNginxLogs)
	return w
}

// join starts an edge and waits until all its tiers work.
func (w *world) join(name string, flags ...string) *edge {
	e, err := w.StartEdge(
		w.Context(),
		name,
		testbed.FreeAddr(),
		append([]string{"--debug-headers", "--nginx-workers=2"}, flags...)...)
	require.NoError(w, err)
	w.edges = append(w.edges, e)
	w.awaitTiers(e)
	return e
}

func (w *world) awaitTiers(e *edge) {
	w.eventually(e.Name+" has its filter and floors", func() bool {
		s := w.status(e)
		return s.Current && s.FilterBytes > 0 && (s.UsesRedis || slices.Contains(e.Command, "--redis="))
	})
}

func (w *world) checkNginxLogs() {
	for _, e := range w.edges {
		if slices.Contains(e.Command, "--nginx=false") {
			continue
		}
		text, err := os.ReadFile(filepath.Join(e.Data, "nginx", "error.log"))
		require.NoError(w, err)
		for line := range strings.Lines(string(text)) {
			// A minute after its start, nginx lists its cache while entries expire.
			if strings.Contains(line, `stat() "./cache/`) {
				continue
			}
			if !w.rough || strings.Contains(line, "lua") {
				w.Errorf("nginx of %s complains: %s", e.Name, line)
				break
			}
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

func (w *world) eventually(what string, holds func() bool) {
	w.Helper()
	eventually(w.T, what, holds)
}

func (w *world) start(processes ...*testbed.Process) {
	w.Helper()
	for _, p := range processes {
		require.NoError(w, p.Start(w.Context()))
	}
}

// restartControl does so with more flags, which override earlier settings.
func (w *world) restartControl(flags ...string) {
	w.control.Stop()
	command := w.control.Command
	w.control.Command = slices.Concat(command, flags)
	w.start(w.control.Process)
	w.control.Command = command
}

func (w *world) stopOrigin() {
	for _, p := range []*testbed.Process{w.control.Process, w.NATS.Process, w.Redis.Process, w.MySQL.Process} {
		p.Stop()
	}
}

func (w *world) status(e *edge) testbed.EdgeStatus {
	w.Helper()
	s, err := e.Status(w.Context())
	require.NoError(w, err)
	return s
}

// send makes a write, whatever its receipt.
func (w *world) send(method, path string, in any) testbed.Link {
	w.Helper()
	l, err := w.control.Link(w.Context(), method, path, in)
	require.NoError(w, err)
	return l
}

// write makes a write and sees it confirmed.
func (w *world) write(method, path string, in any) testbed.Link {
	w.Helper()
	l := w.send(method, path, in)
	if l.Receipt.Status != "confirmed" {
		w.awaitConfirmed(l.Receipt)
	}
	return l
}

func (w *world) create(url string) testbed.Link {
	w.Helper()
	return w.write("POST", "", fields{"url": url})
}

func (w *world) createMany(n int) []testbed.Link {
	w.Helper()
	links, err := w.control.CreateMany(
		w.Context(),
		n,
		func(i int) fields { return fields{"url": fmt.Sprint("https://example.com/", i)} },
	)
	require.NoError(w, err)
	w.create("https://example.com/last") // its receipt covers all before it
	return links
}

func (w *world) receipt(seq int64) (r testbed.Receipt) {
	w.Helper()
	require.NoError(w, w.control.Call(w.Context(), "GET", fmt.Sprint("/api/v1/receipts/", seq), nil, &r))
	return r
}

func (w *world) awaitConfirmed(r testbed.Receipt) {
	w.Helper()
	w.eventually("the write is confirmed", func() bool { return w.receipt(r.Seq).Status == "confirmed" })
}

func (w *world) visit(e *edge, code string, headers ...string) testbed.Reply {
	w.Helper()
	r, err := e.Visit(w.Context(), code, headers...)
	require.NoError(w, err)
	return r
}

// expect visits a code on every edge.
func (w *world) expect(code string, status int, location string, headers ...string) {
	w.Helper()
	for _, e := range w.edges {
		r := w.visit(e, code, headers...)
		require.Equal(w, status, r.Status, "/%s on %s, from the tier %q", code, e.Name, r.Tier())
		require.Equal(w, location, r.Location(), "/%s on %s, from the tier %q", code, e.Name, r.Tier())
	}
}

// heat visits links until Lua answers for them on every edge, and checks each
// answer on the way there.
func (w *world) heat(links ...testbed.Link) {
	w.Helper()
	for _, e := range w.edges {
		cold := slices.Clone(links)
		w.eventually("the links are hot", func() bool {
			cold = slices.DeleteFunc(cold, func(l testbed.Link) bool {
				r := w.visit(e, l.Code, "Host", l.Domain)
				require.Equal(w, l.URL, r.Location(), "/%s: status %d from the tier %q", l.Code, r.Status, r.Tier())
				return r.Tier() == "hot"
			})
			return len(cold) == 0
		})
	}
}

// inParallel calls fn for each number below n, on a bounded number of goroutines.
func (w *world) inParallel(n, goroutines int, fn func(i int) error) {
	w.Helper()
	g, ctx := errgroup.WithContext(w.Context())
	g.SetLimit(goroutines)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		g.Go(func() error { return fn(i) })
	}
	require.NoError(w, g.Wait())
}

func (w *world) redis() *redis.Client {
	client := w.RedisClient()
	w.Cleanup(func() { _ = client.Close() })
	return client
}

// inRedis returns the key of a code and its value, or nothing.
func (w *world) inRedis(client *redis.Client, code string) (key, value string) {
	keys, err := client.Keys(w.Context(), "el:*/"+code).Result()
	require.NoError(w, err)
	if len(keys) == 0 {
		return "", ""
	}
	return keys[0], client.Get(w.Context(), keys[0]).Val()
}

func (w *world) awaitInRedis(client *redis.Client, l testbed.Link) {
	w.Helper()
	w.eventually("Redis has "+l.URL, func() bool {
		_, value := w.inRedis(client, l.Code)
		return strings.Contains(value, `"`+l.URL+`"`)
	})
}

// metric returns the sum of the series on an admin port that begin with some text.
func (w *world) metric(adminURL, start string) (sum float64) {
	w.Helper()
	r := w.request("GET", adminURL+"/metrics", "", "Authorization", "Bearer "+w.Secret)
	require.Equal(w, 200, r.Status, r.Body)
	for line := range strings.Lines(r.Body) {
		if strings.HasPrefix(line, "edgelink_"+start) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			require.NoError(w, err)
			sum += value
		}
	}
	return sum
}

// exec runs statements on a server, with all rights.
func (w *world) exec(server *testbed.MySQL, statements ...string) {
	w.Helper()
	db, err := server.Open("edgelink")
	require.NoError(w, err)
	defer db.Close()
	for _, statement := range statements {
		_, err := db.ExecContext(w.Context(), statement)
		require.NoError(w, err)
	}
}

// shell returns one with the admin's key, in the bed's folder.
func (w *world) shell() shell {
	return shell{T: w.T, dir: w.Dir, env: []string{"EDGELINK_URL=" + w.control.URL, "EDGELINK_KEY=" + w.control.Key}}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

// save writes a file, and returns its path.
func save(t *testing.T, text string, path ...string) string {
	t.Helper()
	name := filepath.Join(path...)
	require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
	require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	return name
}
