package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

func (sys *system) expectUnavailable(e *edge, code string) {
	sys.Helper()
	r := sys.visit(e, code)
	require.Equal(sys, 503, r.Status, "/%s from the tier %q", code, r.Tier())
	assert.NotEmpty(sys, r.Header.Get("Retry-After"))
	assert.Equal(sys, "private, no-store", r.Header.Get("Cache-Control"))
	assert.Contains(sys, r.Body, "try again")
}

func TestAnEdgeThatStoresOnlyItsHotSetOutlivesItsOrigin(t *testing.T) {
	sys := newDirectSystem(t, hotSetOnly)
	sys.disruptsProcesses = true
	links := sys.createMany(6)
	hot := links[0]
	spam := links[1]
	edited := links[2]
	deleted := links[3]
	seen := links[4]
	unseen := links[5]
	require.NoError(t, sys.control.Call(t.Context(), "POST", "/api/v1/domains", fields{"domain": "go.example"}, nil))
	twin := sys.write("POST", "", fields{"url": "https://example.com/twin", "domain": "go.example", "code": hot.Code})
	sys.makeHot(hot, spam, edited, deleted, twin)
	sys.expect(seen.Code, 302, seen.URL)
	sys.write("POST", "/"+spam.ID+"/disable", nil)
	edited = sys.write("PATCH", "/"+edited.ID, fields{"url": "https://example.com/new"})
	sys.write("DELETE", "/"+deleted.ID, nil)

	// The second edge goes down at once and without warning, with its nginx.
	sys.edges[1].Kill()
	sys.edges[1].KillNginx()
	sys.stopOrigin()
	assert.Equal(t, seen.URL, sys.visit(sys.edges[0], seen.Code).Location())
	sys.start(sys.edges[1].Process)

	holds := func() {
		sys.expect(hot.Code, 302, hot.URL)
		sys.expect(hot.Code, 302, twin.URL, "Host", "go.example")
		sys.expect(edited.Code, 302, edited.URL)
		sys.expect(spam.Code, 410, "")
		for _, e := range sys.edges {
			sys.eventually("the edge knows that it is behind", func() bool { return !sys.status(e).Current })
			assert.Equal(t, "hot", sys.visit(e, hot.Code).Tier())
			assert.Equal(t, 200, sys.visit(e, "-/health").Status)
			for _, code := range []string{unseen.Code, deleted.Code, "nosuch"} {
				sys.expectUnavailable(e, code)
			}
		}
	}
	holds()
	sys.edges[0].Stop()
	sys.start(sys.edges[0].Process)
	holds()

	sys.start(sys.MySQL.Process)
	for _, e := range sys.edges {
		sys.eventually("the edge has recovered", func() bool { return sys.visit(e, "nosuch").Status == 404 })
		sys.eventually("and finds links", func() bool { return sys.visit(e, unseen.Code).Status == 302 })
	}
}

func TestNginxOutlivesItsAgentAndIsAdopted(t *testing.T) {
	sys := newSystem(t, hotSetOnly)
	sys.disruptsProcesses = true
	e := sys.edges[0]
	l := sys.create("https://example.com/hot")
	cold := sys.create("https://example.com/cold")
	sys.makeHot(l)
	pid := e.NginxPID()

	e.Kill()
	assert.Equal(t, l.URL, sys.visit(e, l.Code).Location())
	sys.expectUnavailable(e, cold.Code)
	sys.expectUnavailable(e, "nosuch")
	assert.Contains(t, sys.visit(e, cold.Code, "Accept-Language", "zh-CN").Body, `<html lang="zh-Hans">`)
	r := sys.send("POST", "/"+l.ID+"/disable", nil).Receipt
	assert.NotEqual(t, "confirmed", r.Status)

	sys.start(e.Process)
	sys.awaitConfirmed(r)
	assert.Equal(t, pid, e.NginxPID())
	sys.expect(l.Code, 410, "")
	// The link can become hot only if the agent reads nginx's access log again.
	sys.makeHot(cold)

	// An agent with other settings replaces the old nginx.
	e.Kill()
	e.Command = append(e.Command, "--nginx-workers=1")
	require.NoError(t, e.Launch())
	sys.eventually("a new nginx runs", func() bool { return e.NginxPID() != pid && e.Ready(t.Context()) == nil })
	sys.expect(l.Code, 410, "")

	// An agent that runs without nginx stops the old nginx, which would otherwise keep answering.
	e.Kill()
	e.Command = append(e.Command, "--nginx=false")
	sys.start(e.Process)
	assert.Zero(t, e.NginxPID())
	sys.expect(l.Code, 410, "")
}

func TestAnEdgeThatIsStaleForTooLongStopsServing(t *testing.T) {
	sys := newDirectSystem(t, "--max-stale=5s")
	sys.disruptsProcesses = true
	l := sys.create("https://example.com/")
	sys.makeHot(l)
	cutOff := sys.edges[0]
	orphan := sys.edges[1]

	orphan.Kill()
	sys.eventually("nginx gives up by itself", func() bool { return sys.visit(orphan, l.Code).Status == 503 })
	sys.eventually("the edge is unregistered", func() bool { return len(sys.registeredEdges()) == 1 })

	sys.stopOrigin()
	sys.eventually("the agent gives up", func() bool { return sys.visit(cutOff, l.Code).Status == 503 })
	assert.Equal(t, 503, sys.visit(cutOff, "-/health").Status)

	cutOff.Stop()
	require.NoError(t, cutOff.Launch())
	sys.eventually("it is up", func() bool { return testbed.Answers(cutOff.AdminURL+"/healthz")(t.Context()) == nil })
	sys.expectUnavailable(cutOff, l.Code)

	sys.start(sys.MySQL.Process)
	sys.eventually("it serves again", func() bool { return sys.visit(cutOff, l.Code).Tier() == "hot" })
}

func TestAnEdgeThatCannotFollowTheLogResets(t *testing.T) {
	sys := newDirectSystem(t)
	l := sys.create("https://example.com/old")
	sys.makeHot(l)
	db, err := sys.MySQL.Open("edgelink")
	require.NoError(t, err)
	defer db.Close()

	// The change log is pruned past the stopped edge's position.
	sys.edges[0].Stop()
	r := sys.send("POST", "/"+l.ID+"/disable", nil).Receipt
	sys.restartControl("--change-retention=1s")
	sys.eventually("the change is pruned", func() bool {
		var pruned int64
		require.NoError(t, db.QueryRowContext(t.Context(), `SELECT pruned FROM change_head`).Scan(&pruned))
		return pruned >= r.Seq
	})
	sys.start(sys.edges[0].Process)
	sys.awaitConfirmed(r)
	sys.expect(l.Code, 410, "")
	sys.awaitTiers(sys.edges[0])

	// The database is replaced by one in which the same ids belong to other links.
	kept := sys.write("POST", "", fields{"url": "https://example.com/first", "code": "same"})
	sys.makeHot(kept)
	sys.control.Stop()
	for _, statement := range []string{"DROP DATABASE edgelink", "CREATE DATABASE edgelink"} {
		_, err := db.ExecContext(t.Context(), statement)
		require.NoError(t, err)
	}
	sys.start(sys.control.Process)
	sys.eventually("both edges have joined it", func() bool { return len(sys.registeredEdges()) == 2 })
	for _, e := range sys.edges {
		sys.awaitTiers(e)
	}
	sys.write("POST", "", fields{"url": "https://example.com/second", "code": "same"})
	sys.expect("same", 302, "https://example.com/second")
}

func TestADiskThatTakesNoWritesCostsTheStoreAndNoPromise(t *testing.T) {
	sys := newSystem(t)
	e := sys.edges[0]
	l := sys.create("https://example.com/")
	sys.makeHot(l)
	saved := e.StorePath("state")
	require.FileExists(t, saved)

	// The agent may not grow any file, as on a full disk.
	e.Stop()
	e.Command = append(
		[]string{"sh", "-c", `ulimit -S -f 0 && exec "$@" >/dev/null 2>&1`, "sh"},
		append(e.Command, "--nginx=false")...)
	sys.start(e.Process)
	sys.expect(l.Code, 302, l.URL)
	sys.write("POST", "/"+l.ID+"/disable", nil)
	sys.expect(l.Code, 410, "")
	assert.NoFileExists(t, saved)
}

func TestStoppingFinishesTheRequestsUnderWay(t *testing.T) {
	sys := newDirectSystem(t, hotSetOnly, "--redis=")
	e := sys.edges[0]
	links := sys.createMany(8)

	// Each request waits at the database, while the edge is told to stop.
	before := sys.status(e).DBLookups
	sys.MySQL.Freeze()
	answers := make(chan error, len(links))
	for _, l := range links {
		go func() {
			r, err := e.Visit(t.Context(), l.Code)
			if err == nil && r.Location() != l.URL {
				err = fmt.Errorf("status %d", r.Status)
			}
			answers <- err
		}()
	}
	sys.eventually("all are waiting", func() bool { return sys.status(e).DBLookups == before+int64(len(links)) })
	e.Signal(syscall.SIGTERM)
	sys.eventually("the port is closed", func() bool {
		return testbed.Accepts(strings.TrimPrefix(e.URL, "http://"))(t.Context()) != nil
	})
	sys.MySQL.Thaw()

	var failures error
	for range links {
		failures = errors.Join(failures, <-answers)
	}
	require.NoError(t, failures)
	assert.Zero(t, e.ExitCode())
	assert.Zero(t, e.NginxPID())
	logged, err := os.ReadFile(filepath.Join(e.Data, "spool", "current"))
	require.NoError(t, err)
	assert.Equal(t, len(links), strings.Count(string(logged), "\t302\t"))
}
