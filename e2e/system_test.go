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

// hotSetOnly is for an edge whose link store must not hide the tiers behind it.
const hotSetOnly = "--store-mb=0"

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

// openBed returns a testbed whose process logs are checked when the test ends.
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

// A system is the installation under test: a control plane, its backends and usually two nginx edges.
type system struct {
	*testing.T
	*testbed.Stack
	control *testbed.Control
	edges   []*edge
	// disruptsProcesses is set by a test that kills or freezes processes. nginx may then log errors, except from Lua.
	disruptsProcesses bool
}

// newSystem starts a system with one edge of each kind, so that a test holds both to the same promises.
func newSystem(t *testing.T, edgeFlags ...string) *system {
	sys := newSystemWithoutEdges(t)
	sys.startJoinedEdge("edge-1", edgeFlags...)
	sys.startEdge("edge-2", edgeFlags...)
	return sys
}

// newDirectSystem starts a system whose edges both have their own connections to MySQL, Redis and NATS.
func newDirectSystem(t *testing.T, edgeFlags ...string) *system {
	sys := newSystemWithoutEdges(t)
	sys.startEdge("edge-1", edgeFlags...)
	sys.startEdge("edge-2", edgeFlags...)
	return sys
}

// newSystemWithoutEdges starts a control plane and its backends.
func newSystemWithoutEdges(t *testing.T) *system {
	return newCustomSystem(t, func(*testbed.Stack) error { return nil })
}

// newCustomSystem starts a system without edges. prepare may add settings, and start backends in place of the usual
// ones.
func newCustomSystem(t *testing.T, prepare func(*testbed.Stack) error) *system {
	t.Parallel()
	sys := &system{T: t, Stack: &testbed.Stack{Bed: openBed(t)}}
	require.NoError(t, prepare(sys.Stack))
	require.NoError(t, sys.Complete(t.Context()))
	var err error
	sys.control, err = sys.StartControl(
		t.Context(),
		"control",
		testbed.FreeAddr(),
		"--domain=sho.rt",
		"--allow-scheme=mailto,myapp",
	)
	require.NoError(t, err)
	t.Cleanup(sys.checkNginxLogs)
	return sys
}

// startEdge starts an edge and waits until all its tiers work.
func (sys *system) startEdge(name string, flags ...string) *edge {
	e := sys.addEdge(name, flags...)
	sys.startAdded(e)
	return e
}

// startJoinedEdge is like startEdge, for an edge that reaches nothing but the control plane.
func (sys *system) startJoinedEdge(name string, flags ...string) *edge {
	e := sys.addEdge(name, flags...)
	e.Join(sys.newJoinToken(), sys.control.URL)
	sys.startAdded(e)
	return e
}

func (sys *system) newJoinToken() string {
	token, err := sys.control.NewJoinToken(sys.Context())
	require.NoError(sys, err)
	return token
}

func (sys *system) addEdge(name string, flags ...string) *edge {
	e, err := sys.AddEdge(
		name,
		testbed.FreeAddr(),
		append([]string{"--debug-headers", "--nginx-workers=2"}, flags...)...)
	require.NoError(sys, err)
	return e
}

func (sys *system) startAdded(e *edge) {
	require.NoError(sys, e.Start(sys.Context()))
	sys.edges = append(sys.edges, e)
	sys.awaitTiers(e)
}

func (sys *system) awaitTiers(e *edge) {
	hasRedis := !e.Joined && !slices.Contains(e.Command, "--redis=")
	sys.eventually(e.Name+" has its filter, watermarks and links", func() bool {
		s := sys.status(e)
		return s.Current && s.Store != "loading" && s.FilterBytes > 0 && (s.UsesRedis || !hasRedis)
	})
}

func (sys *system) checkNginxLogs() {
	for _, e := range sys.edges {
		if slices.Contains(e.Command, "--nginx=false") {
			continue
		}
		text, err := os.ReadFile(filepath.Join(e.Data, "nginx", "error.log"))
		require.NoError(sys, err)
		for line := range strings.Lines(string(text)) {
			// A minute after its start, nginx lists its cache while entries expire.
			if strings.Contains(line, `stat() "./cache/`) {
				continue
			}
			if !sys.disruptsProcesses || strings.Contains(line, "lua") {
				sys.Errorf("nginx of %s complains: %s", e.Name, line)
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

func (sys *system) eventually(what string, holds func() bool) {
	sys.Helper()
	eventually(sys.T, what, holds)
}

func (sys *system) start(processes ...*testbed.Process) {
	sys.Helper()
	for _, p := range processes {
		require.NoError(sys, p.Start(sys.Context()))
	}
}

// restartControl restarts the control plane with more flags, which override its earlier settings.
func (sys *system) restartControl(flags ...string) {
	sys.control.Stop()
	command := sys.control.Command
	sys.control.Command = slices.Concat(command, flags)
	sys.start(sys.control.Process)
	sys.control.Command = command
}

func (sys *system) stopOrigin() {
	for _, p := range []*testbed.Process{sys.control.Process, sys.NATS.Process, sys.Redis.Process, sys.MySQL.Process} {
		p.Stop()
	}
}

func (sys *system) status(e *edge) testbed.EdgeStatus {
	sys.Helper()
	s, err := e.Status(sys.Context())
	require.NoError(sys, err)
	return s
}

// send makes a write, and does not wait for its receipt to be confirmed.
func (sys *system) send(method, path string, in any) testbed.Link {
	sys.Helper()
	l, err := sys.control.Link(sys.Context(), method, path, in)
	require.NoError(sys, err)
	return l
}

// write makes a write, and waits until its receipt is confirmed.
func (sys *system) write(method, path string, in any) testbed.Link {
	sys.Helper()
	l := sys.send(method, path, in)
	if l.Receipt.Status != "confirmed" {
		sys.awaitConfirmed(l.Receipt)
	}
	return l
}

func (sys *system) create(url string) testbed.Link {
	sys.Helper()
	return sys.write("POST", "", fields{"url": url})
}

func (sys *system) createMany(n int) []testbed.Link {
	sys.Helper()
	links, err := sys.control.CreateMany(sys.Context(), n, func(i int) fields {
		return fields{"url": fmt.Sprint("https://example.com/", i)}
	})
	require.NoError(sys, err)
	// The receipt of this write covers all earlier writes.
	sys.create("https://example.com/last")
	return links
}

func (sys *system) receipt(seq int64) (r testbed.Receipt) {
	sys.Helper()
	require.NoError(sys, sys.control.Call(sys.Context(), "GET", fmt.Sprint("/api/v1/receipts/", seq), nil, &r))
	return r
}

func (sys *system) awaitConfirmed(r testbed.Receipt) {
	sys.Helper()
	sys.eventually("the write is confirmed", func() bool { return sys.receipt(r.Seq).Status == "confirmed" })
}

func (sys *system) visit(e *edge, code string, headers ...string) testbed.Reply {
	sys.Helper()
	r, err := e.Visit(sys.Context(), code, headers...)
	require.NoError(sys, err)
	return r
}

// expect visits a code on every edge, and requires a status and a location.
func (sys *system) expect(code string, status int, location string, headers ...string) {
	sys.Helper()
	for _, e := range sys.edges {
		r := sys.visit(e, code, headers...)
		require.Equal(sys, status, r.Status, "/%s on %s, from the tier %q", code, e.Name, r.Tier())
		require.Equal(sys, location, r.Location(), "/%s on %s, from the tier %q", code, e.Name, r.Tier())
	}
}

// makeHot visits links until Lua answers for them on every edge, and checks every answer until then.
func (sys *system) makeHot(links ...testbed.Link) {
	sys.Helper()
	for _, e := range sys.edges {
		cold := slices.Clone(links)
		sys.eventually("the links are hot", func() bool {
			cold = slices.DeleteFunc(cold, func(l testbed.Link) bool {
				r := sys.visit(e, l.Code, "Host", l.Domain)
				require.Equal(sys, l.URL, r.Location(), "/%s: status %d from the tier %q", l.Code, r.Status, r.Tier())
				return r.Tier() == "hot"
			})
			return len(cold) == 0
		})
	}
}

// inParallel calls fn for each number below n, on a bounded number of goroutines.
func (sys *system) inParallel(n, goroutines int, fn func(i int) error) {
	sys.Helper()
	g, ctx := errgroup.WithContext(sys.Context())
	g.SetLimit(goroutines)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		g.Go(func() error { return fn(i) })
	}
	require.NoError(sys, g.Wait())
}

func (sys *system) redis() *redis.Client {
	client := sys.RedisClient()
	sys.Cleanup(func() { _ = client.Close() })
	return client
}

// inRedis returns the Redis key of a code and its value. Both are empty if Redis does not have the code.
func (sys *system) inRedis(client *redis.Client, code string) (key, value string) {
	keys, err := client.Keys(sys.Context(), "el:*/"+code).Result()
	require.NoError(sys, err)
	if len(keys) == 0 {
		return "", ""
	}
	return keys[0], client.Get(sys.Context(), keys[0]).Val()
}

func (sys *system) awaitInRedis(client *redis.Client, l testbed.Link) {
	sys.Helper()
	sys.eventually("Redis has "+l.URL, func() bool {
		_, value := sys.inRedis(client, l.Code)
		return strings.Contains(value, `"`+l.URL+`"`)
	})
}

// metric returns the sum of the series on an admin port whose names begin with "edgelink_" and start.
func (sys *system) metric(adminURL, start string) (sum float64) {
	sys.Helper()
	r := sys.request("GET", adminURL+"/metrics", "", "Authorization", "Bearer "+sys.Secret)
	require.Equal(sys, 200, r.Status, r.Body)
	for line := range strings.Lines(r.Body) {
		if strings.HasPrefix(line, "edgelink_"+start) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			require.NoError(sys, err)
			sum += value
		}
	}
	return sum
}

// exec runs statements on a database server with all privileges.
func (sys *system) exec(server *testbed.MySQL, statements ...string) {
	sys.Helper()
	db, err := server.Open("edgelink")
	require.NoError(sys, err)
	defer db.Close()
	for _, statement := range statements {
		_, err := db.ExecContext(sys.Context(), statement)
		require.NoError(sys, err)
	}
}

// shell returns a shell that has the admin's key and runs in the testbed's folder.
func (sys *system) shell() shell {
	return shell{
		T:   sys.T,
		dir: sys.Dir,
		env: []string{"EDGELINK_URL=" + sys.control.URL, "EDGELINK_KEY=" + sys.control.Key},
	}
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

// writeFile writes a file, and returns its path.
func writeFile(t *testing.T, text string, path ...string) string {
	t.Helper()
	name := filepath.Join(path...)
	require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
	require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	return name
}
