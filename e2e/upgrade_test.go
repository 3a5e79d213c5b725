package e2e

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/internal/wire"
)

// releases lists every released commit. This checkout's programs must open the data of each without loss.
var releases = []struct {
	commit string
	// refusal is part of the error with which the release's control plane refuses this checkout's schema. It is empty
	// while the release and this checkout have the same schema.
	refusal string
}{
	{"7f81e04", "a later release of Edgelink has migrated this database"},
}

// An upgrade is a system that starts with a release's programs.
type upgrade struct {
	*system
	release testbed.Release
	refusal string
}

func fromEachRelease(t *testing.T, test func(upgrade)) {
	t.Parallel()
	for _, r := range releases {
		t.Run(r.commit, func(t *testing.T) {
			t.Parallel()
			release, err := testbed.BuildRelease(t.Context(), r.commit)
			require.NoError(t, err)
			sys := &system{T: t, Stack: &testbed.Stack{Bed: openBed(t)}}
			test(upgrade{system: sys, release: release, refusal: r.refusal})
		})
	}
}

var upgradeFlags = []string{"--domain=sho.rt", "--admin-url=http://admin.example", "--allow-network=127.0.0.1"}

// install makes a process run the program of the same name in another folder, from its next start.
func install(p *testbed.Process, folder string) {
	p.Command[0] = filepath.Join(folder, filepath.Base(p.Command[0]))
}

// serveFrom starts "edgelink serve" on SQLite, and returns it as a system with one edge.
func (u upgrade) serveFrom(folder, data string) *system {
	listen := testbed.FreeAddr()
	admin := testbed.FreeAddr()
	command := []string{filepath.Join(folder, "edgelink"), "serve", "--data", data,
		"--listen", listen, "--admin-listen", admin}
	p := u.Add(data, slices.Concat(command, upgradeFlags), func(ctx context.Context) error {
		if err := testbed.Answers("http://" + admin + "/readyz")(ctx); err != nil {
			return err
		}
		return testbed.Answers("http://" + listen + "/-/ready")(ctx)
	})
	p.Env = []string{"EDGELINK_ADMIN_KEY=" + u.Secret}
	u.start(p)
	return &system{
		T: u.T, Stack: u.Stack,
		control: &testbed.Control{Process: p, API: testbed.API{URL: "http://" + admin, Key: u.Secret}},
		edges: []*edge{{Process: p, Site: testbed.Site{URL: "http://" + listen},
			Data: filepath.Join(u.Dir, data, "edge")}},
	}
}

// runReleased runs a command of the release, and waits until it exits.
func (u upgrade) runReleased(env []string, args ...string) (output string, code int) {
	p := u.Add("released-"+args[0], append([]string{filepath.Join(u.release.Bin, "edgelink")}, args...), nil)
	p.Env = env
	require.NoError(u, p.Launch())
	u.eventually("the release's "+args[0]+" ends", p.Ended)
	return p.Log(), p.ExitCode()
}

// checkReleaseIsRefused checks that the release's server does not start on a database that has been migrated.
func (u upgrade) checkReleaseIsRefused(server *testbed.Process) {
	if u.refusal == "" {
		return
	}
	output, code := u.runReleased(server.Env, server.Command[1:]...)
	assert.Equal(u, 1, code)
	assert.Contains(u, output, u.refusal)
}

// checkRestore restores the release's backup with this checkout's program.
func (u upgrade) checkRestore(data *releasedData) {
	_, stderr, code := shell{T: u.T, dir: u.Dir}.try("restore", "released.backup", "--data=restored")
	require.Zero(u, code, stderr)
	restored := u.serveFrom(bin, "restored")
	data.checkReads(restored)
	restored.eventually("only the new server's edge is registered", func() bool {
		edges := restored.registeredEdges()
		for _, e := range edges {
			if !e.Live {
				require.NoError(u, restored.control.Call(u.Context(), "DELETE", "/api/v1/edges/"+e.ID, nil, nil))
			}
		}
		return len(edges) == 1 && edges[0].Live
	})
	restored.eventually("limited links are served again", func() bool {
		return restored.visit(restored.edges[0], "live-limited", "User-Agent", iPhone).Status == http.StatusFound
	})
	data.checkAnswers(restored)
	data.checkRepeats(restored)
}

// spoolClicks visits a link, and returns when the visits are in the edge's spool.
func (sys *system) spoolClicks(e *edge, l testbed.Link, n int) {
	for range n {
		require.Equal(sys, l.URL, sys.visit(e, l.Code, "User-Agent", iPhone).Location())
	}
	sys.eventually("the clicks are in the spool", func() bool {
		names, err := filepath.Glob(filepath.Join(e.Data, "spool", "*.log"))
		require.NoError(sys, err)
		lines := 0
		for _, name := range names {
			text, _ := os.ReadFile(name) // A file that has been counted may be gone.
			lines += strings.Count(string(text), "/"+l.Code+"\t")
		}
		return lines >= n
	})
}

func TestUpgradeOfServeOnSQLite(t *testing.T) {
	fromEachRelease(t, func(u upgrade) {
		sys := u.serveFrom(u.release.Bin, "data")
		server := sys.control.Process
		file := filepath.Join(u.Dir, "data", "edgelink.db")
		data := sys.fillWithRelease()
		output, code := u.runReleased(nil, "backup", "released.backup", "--data=data")
		require.Zero(u, code, output)
		sh := shell{T: u.T, dir: u.Dir}
		_, stderr, _ := sh.try("migrate", "--data=data")
		assert.Contains(u, stderr, "another server is running")
		_, stderr, code = sh.try("backup", "before-upgrade.backup", "--data=data")
		assert.Zero(u, code, "the new program backs up the old schema: %s", stderr)

		// While the test holds the write lock, the release can count nothing.
		uncounted := sys.inLive().create("https://example.com/uncounted")
		pool, err := backend.DatabaseConfig{SQLite: file}.Open(1, slog.Default())
		require.NoError(u, err)
		lock, err := pool.BeginTx(u.Context(), nil)
		require.NoError(u, err)
		sys.spoolClicks(sys.edges[0], uncounted, 25)
		server.Kill()
		require.NoError(u, lock.Rollback())
		require.NoError(u, pool.Close())

		install(server, bin)
		sys.start(server)
		// The edge starts beside the migration. Until its next poll it has no keys, which protected links need.
		sys.eventually("the edge has read the migrated database", func() bool {
			answer := sys.answer(sys.edges[0], linkVisit{host: "sho.rt", path: "live-members?q=1", agent: iPhone})
			return strings.HasPrefix(answer, "302 ")
		})
		data.checkReads(sys)
		data.checkAnswers(sys)
		data.checkRepeats(sys)
		sys.inLive().awaitClicks(uncounted, 25)
		sys.checkRestoreOfDeleted()
		for _, name := range []string{file, file + "-wal", file + "-shm"} {
			info, err := os.Stat(name)
			require.NoError(u, err)
			assert.Equal(u, os.FileMode(0o600), info.Mode(), name)
		}

		server.Stop()
		u.checkReleaseIsRefused(server)
		assert.Regexp(u, `^The schema is up to date, at version \d+\.$`, sh.run("migrate", "--data=data"))
		u.checkRestore(data)

		// A rollback restores the release's backup, and keeps the rest of the data folder as the upgrade has left it.
		for _, name := range []string{file, file + "-wal", file + "-shm"} {
			require.NoError(u, os.RemoveAll(name))
		}
		output, code = u.runReleased(nil, "restore", "released.backup", "--data=data")
		require.Zero(u, code, output)
		install(server, u.release.Bin)
		sys.start(server)
		data.checkReads(sys)
		data.checkAnswers(sys)
		sys.awaitBacklogCounted()
	})
}

func TestUpgradeOfSeveralMachinesUnderLoad(t *testing.T) {
	fromEachRelease(t, func(u upgrade) {
		u.startReleasedFleet()
		data := u.fillWithRelease()
		live := u.inLive()
		database := []string{"EDGELINK_MYSQL=" + u.MySQL.DSN("edgelink")}
		output, code := u.runReleased(database, "backup", "released.backup")
		require.Zero(u, code, output)
		inStream := live.create("https://example.com/stream")
		inSpool := live.create("https://example.com/spool")
		edited := live.create("https://example.com/edited")
		load := u.startBalancedLoad(live.createMany(40))
		load.awaitMore()

		// The control planes are upgraded first.
		u.control.Stop()
		u.streamClicks(inStream, 25)
		out, stderr, code := shell{T: u.T, dir: u.Dir, env: database}.try("migrate")
		require.Zero(u, code, stderr)
		assert.Regexp(u,
			`^(Migrated the schema from version \d+ to|The schema is up to date, at version) \d+\.\n$`, out)
		load.awaitMore()
		u.checkReleaseIsRefused(u.control.Process)
		install(u.control.Process, bin)
		u.start(u.control.Process)
		data.checkReads(u.system)
		live.awaitClicks(inStream, 25)

		// Each mix of released and new edges reads links from the database, follows writes and confirms them.
		checkMix := func(step int) {
			load.awaitMore()
			require.NoError(u, u.redis().FlushAll(u.Context()).Err())
			for _, l := range data.unvisited[10*step:][:10] {
				u.expect(l.Code, 302, l.URL)
			}
			u.makeHot(edited)
			edited = live.write("PATCH", "/"+edited.ID, fields{"url": fmt.Sprint("https://example.com/edited/", step)})
			u.expect(edited.Code, 302, edited.URL)
			created := live.create("https://example.com/created")
			u.expect(created.Code, 302, created.URL)
			live.write("POST", "/"+created.ID+"/disable", nil)
			u.expect(created.Code, 410, "")
			data.checkAnswers(u.system)
		}
		checkMix(0)

		// The first edge is stopped with clicks that only its spool has.
		load.without(u.edges[0], func(e *edge) {
			u.NATS.Stop()
			u.spoolClicks(e, inSpool, 25)
			e.Stop()
			u.start(u.NATS.Process)
			u.upgradeEdge(e)
		})
		checkMix(1)
		load.without(u.edges[1], u.upgradeEdge)
		checkMix(2)

		load.stop()
		for i, l := range load.links {
			live.awaitClicks(l, int(load.redirects[i].Load()))
		}
		live.awaitClicks(inStream, 25)
		live.awaitClicks(inSpool, 25)
		data.checkReads(u.system)
		data.checkRepeats(u.system)
		assert.Len(u, u.registeredEdges(), 2, "the edges keep their identities")
		for _, e := range u.edges {
			assert.NotContains(u, e.Log(), "denied", "the grants of %s", e.Name)
		}
		u.checkRestore(data)
	})
}

// startReleasedFleet starts a control plane and two nginx edges. The edges have only the release's database grants,
// even after they are upgraded.
func (u upgrade) startReleasedFleet() {
	require.NoError(u, u.Complete(u.Context()))
	u.Bin = u.release.Bin
	var err error
	u.control, err = u.StartControl(u.Context(), "control", testbed.FreeAddr(), upgradeFlags...)
	require.NoError(u, err)
	u.exec(u.MySQL, `REVOKE SELECT ON *.* FROM edge@'127.0.0.1'`)
	grants := strings.ReplaceAll(u.release.EdgeGrants, "TO edge;", "TO edge@'127.0.0.1';")
	u.exec(u.MySQL, regexp.MustCompile(`(?m)^GRANT.*`).FindAllString(grants, -1)...)
	u.startEdge("edge-1")
	u.startEdge("edge-2")
	u.Cleanup(u.checkNginxLogs)
}

func (u upgrade) upgradeEdge(e *edge) {
	e.Stop()
	assert.Zero(u, e.ExitCode())
	install(e.Process, bin)
	u.start(e.Process)
	u.awaitTiers(e)
}

// streamClicks visits a link, and returns when the edge has published those visits.
func (u upgrade) streamClicks(l testbed.Link, n int) {
	conn, err := nats.Connect(u.NATS.URL)
	require.NoError(u, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	require.NoError(u, err)
	stream, err := js.Stream(u.Context(), "EDGELINK_CLICKS")
	require.NoError(u, err)
	next := stream.CachedInfo().State.LastSeq + 1
	u.spoolClicks(u.edges[0], l, n)
	u.eventually("the clicks are in the stream", func() bool {
		message, err := stream.GetMsg(u.Context(), next)
		if err != nil {
			return false
		}
		next++
		batch, err := wire.DecodeClicks(message.Data)
		require.NoError(u, err)
		return slices.ContainsFunc(batch.Links, func(clicked wire.ClickedLink) bool {
			return fmt.Sprint(clicked.ID) == l.ID
		})
	})
}

// A balancedLoad visits links on the edges that are in service, as through a load balancer. Every
// visit must get its redirect.
type balancedLoad struct {
	sys       *system
	links     []testbed.Link
	redirects []atomic.Int64
	total     atomic.Int64
	// inService is held during each visit to an edge, and while the edge is out of service.
	inService map[*edge]*sync.Mutex
	stop      func()
}

func (sys *system) startBalancedLoad(links []testbed.Link) *balancedLoad {
	ctx, cancel := context.WithTimeout(sys.Context(), 10*time.Minute)
	var visitors sync.WaitGroup
	load := &balancedLoad{sys: sys, links: links, redirects: make([]atomic.Int64, len(links)),
		inService: map[*edge]*sync.Mutex{}}
	load.stop = func() {
		cancel()
		visitors.Wait()
	}
	sys.Cleanup(load.stop)
	for _, e := range sys.edges {
		inService := new(sync.Mutex)
		load.inService[e] = inService
		visitors.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				i := n % len(links)
				inService.Lock()
				r, err := e.Visit(context.WithoutCancel(ctx), links[i].Code, "User-Agent", weChat)
				inService.Unlock()
				if !assert.NoError(sys, err) ||
					!assert.Equal(sys, links[i].URL, r.Location(), "status %d on %s", r.Status, e.Name) {
					return
				}
				load.redirects[i].Add(1)
				load.total.Add(1)
				time.Sleep(5 * time.Millisecond)
			}
		})
	}
	return load
}

func (l *balancedLoad) awaitMore() {
	enough := l.total.Load() + 100
	l.sys.eventually("more visitors are redirected", func() bool { return l.total.Load() >= enough })
}

// without takes an edge out of service while fn runs.
func (l *balancedLoad) without(e *edge, fn func(*edge)) {
	l.inService[e].Lock()
	defer l.inService[e].Unlock()
	fn(e)
}
