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

func (w *world) expectUnavailable(e *edge, code string) {
	w.Helper()
	r := w.visit(e, code)
	require.Equal(w, 503, r.Status, "/%s from the tier %q", code, r.Tier())
	assert.NotEmpty(w, r.Header.Get("Retry-After"))
	assert.Equal(w, "private, no-store", r.Header.Get("Cache-Control"))
	assert.Contains(w, r.Body, "try again")
}

func TestAnEdgeOutlivesItsOrigin(t *testing.T) {
	w := newWorld(t)
	w.rough = true
	links := w.createMany(6)
	hot := links[0]
	spam := links[1]
	edited := links[2]
	deleted := links[3]
	seen := links[4]
	unseen := links[5]
	require.NoError(t, w.control.Call(t.Context(), "POST", "/api/v1/domains", fields{"domain": "go.example"}, nil))
	twin := w.write("POST", "", fields{"url": "https://example.com/twin", "domain": "go.example", "code": hot.Code})
	w.heat(hot, spam, edited, deleted, twin)
	w.expect(seen.Code, 302, seen.URL)
	w.write("POST", "/"+spam.ID+"/disable", nil)
	edited = w.write("PATCH", "/"+edited.ID, fields{"url": "https://example.com/new"})
	w.write("DELETE", "/"+deleted.ID, nil)

	// The second edge goes down at once and without warning, with its nginx.
	w.edges[1].Kill()
	w.edges[1].KillNginx()
	w.stopOrigin()
	assert.Equal(t, seen.URL, w.visit(w.edges[0], seen.Code).Location())
	w.start(w.edges[1].Process)

	holds := func() {
		w.expect(hot.Code, 302, hot.URL)
		w.expect(hot.Code, 302, twin.URL, "Host", "go.example")
		w.expect(edited.Code, 302, edited.URL)
		w.expect(spam.Code, 410, "")
		for _, e := range w.edges {
			w.eventually("the edge knows that it is behind", func() bool { return !w.status(e).Current })
			assert.Equal(t, "hot", w.visit(e, hot.Code).Tier())
			assert.Equal(t, 200, w.visit(e, "-/health").Status)
			for _, code := range []string{unseen.Code, deleted.Code, "nosuch"} {
				w.expectUnavailable(e, code)
			}
		}
	}
	holds()
	w.edges[0].Stop()
	w.start(w.edges[0].Process)
	holds()

	w.start(w.MySQL.Process)
	for _, e := range w.edges {
		w.eventually("the edge has recovered", func() bool { return w.visit(e, "nosuch").Status == 404 })
		w.eventually("and finds links", func() bool { return w.visit(e, unseen.Code).Status == 302 })
	}
}

func TestNginxOutlivesItsAgentAndIsAdopted(t *testing.T) {
	w := newWorld(t)
	w.rough = true
	e := w.edges[0]
	l := w.create("https://example.com/hot")
	cold := w.create("https://example.com/cold")
	w.heat(l)
	pid := e.NginxPID()

	e.Kill()
	assert.Equal(t, l.URL, w.visit(e, l.Code).Location())
	w.expectUnavailable(e, cold.Code)
	w.expectUnavailable(e, "nosuch")
	assert.Contains(t, w.visit(e, cold.Code, "Accept-Language", "zh-CN").Body, `<html lang="zh-Hans">`)
	r := w.send("POST", "/"+l.ID+"/disable", nil).Receipt
	assert.NotEqual(t, "confirmed", r.Status)

	w.start(e.Process)
	w.awaitConfirmed(r)
	assert.Equal(t, pid, e.NginxPID())
	w.expect(l.Code, 410, "")
	w.heat(cold) // the log is read again

	// With other settings, the old nginx makes way.
	e.Kill()
	e.Command = append(e.Command, "--nginx-workers=1")
	require.NoError(t, e.Launch())
	w.eventually("a new nginx runs", func() bool { return e.NginxPID() != pid && e.Ready(t.Context()) == nil })
	w.expect(l.Code, 410, "")

	// And an agent without nginx leaves none behind to answer for it.
	e.Kill()
	e.Command = append(e.Command, "--nginx=false")
	w.start(e.Process)
	assert.Zero(t, e.NginxPID())
	w.expect(l.Code, 410, "")
}

func TestAnEdgeThatIsStaleForTooLongStopsServing(t *testing.T) {
	w := newWorld(t, "--max-stale=5s")
	w.rough = true
	l := w.create("https://example.com/")
	w.heat(l)
	cutOff := w.edges[0]
	orphan := w.edges[1]

	orphan.Kill()
	w.eventually("nginx gives up by itself", func() bool { return w.visit(orphan, l.Code).Status == 503 })
	w.eventually("the edge is off the register", func() bool { return len(w.register()) == 1 })

	w.stopOrigin()
	w.eventually("the agent gives up", func() bool { return w.visit(cutOff, l.Code).Status == 503 })
	assert.Equal(t, 503, w.visit(cutOff, "-/health").Status)

	cutOff.Stop()
	require.NoError(t, cutOff.Launch())
	w.eventually("it is up", func() bool { return testbed.Answers(cutOff.AdminURL+"/healthz")(t.Context()) == nil })
	w.expectUnavailable(cutOff, l.Code)

	w.start(w.MySQL.Process)
	w.eventually("it serves again", func() bool { return w.visit(cutOff, l.Code).Tier() == "hot" })
}

func TestAnEdgeThatCannotFollowOnStartsAfresh(t *testing.T) {
	w := newWorld(t)
	l := w.create("https://example.com/old")
	w.heat(l)
	db, err := w.MySQL.Open("edgelink")
	require.NoError(t, err)
	defer db.Close()

	// The log has moved on without it.
	w.edges[0].Stop()
	r := w.send("POST", "/"+l.ID+"/disable", nil).Receipt
	w.restartControl("--change-retention=1s")
	w.eventually("the change is pruned", func() bool {
		var pruned int64
		require.NoError(t, db.QueryRowContext(t.Context(), `SELECT pruned FROM change_head`).Scan(&pruned))
		return pruned >= r.Seq
	})
	w.start(w.edges[0].Process)
	w.awaitConfirmed(r)
	w.expect(l.Code, 410, "")
	w.awaitTiers(w.edges[0])

	// The database is another one, in which the same ids mean other links.
	kept := w.write("POST", "", fields{"url": "https://example.com/first", "code": "same"})
	w.heat(kept)
	w.control.Stop()
	for _, statement := range []string{"DROP DATABASE edgelink", "CREATE DATABASE edgelink"} {
		_, err := db.ExecContext(t.Context(), statement)
		require.NoError(t, err)
	}
	w.start(w.control.Process)
	w.eventually("both edges have joined it", func() bool { return len(w.register()) == 2 })
	for _, e := range w.edges {
		w.awaitTiers(e)
	}
	w.write("POST", "", fields{"url": "https://example.com/second", "code": "same"})
	w.expect("same", 302, "https://example.com/second")
}

func TestADiskThatTakesNoWritesCostsTheSavedSetAndNoPromise(t *testing.T) {
	w := newWorld(t)
	e := w.edges[0]
	l := w.create("https://example.com/")
	w.heat(l)
	saved := filepath.Join(e.Data, "hot-set")
	require.FileExists(t, saved)

	// The agent may not grow any file, as on a full disk.
	e.Stop()
	e.Command = append(
		[]string{"sh", "-c", `ulimit -S -f 0 && exec "$@" >/dev/null 2>&1`, "sh"},
		append(e.Command, "--nginx=false")...)
	w.start(e.Process)
	w.expect(l.Code, 302, l.URL)
	w.write("POST", "/"+l.ID+"/disable", nil)
	w.expect(l.Code, 410, "")
	assert.NoFileExists(t, saved)
}

func TestADamagedHotSetIsNotServed(t *testing.T) {
	w := newWorld(t)
	e := w.edges[0]
	l := w.create("https://example.com/good")
	w.heat(l)
	e.Stop()
	saved := filepath.Join(e.Data, "hot-set")
	text, err := os.ReadFile(saved)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(saved, []byte(strings.ReplaceAll(string(text), "/good", "/evil")), 0o600))

	w.start(e.Process)
	w.expect(l.Code, 302, l.URL)
	assert.Contains(t, e.Log(), "is damaged")
}

func TestStoppingFinishesTheRequestsUnderWay(t *testing.T) {
	w := newWorld(t, "--redis=")
	e := w.edges[0]
	links := w.createMany(8)

	// Each request waits at the database, while the edge is told to stop.
	before := w.status(e).DBLookups
	w.MySQL.Freeze()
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
	w.eventually("all are waiting", func() bool { return w.status(e).DBLookups == before+int64(len(links)) })
	e.Signal(syscall.SIGTERM)
	w.eventually(
		"the port is closed",
		func() bool { return testbed.Accepts(strings.TrimPrefix(e.URL, "http://"))(t.Context()) != nil },
	)
	w.MySQL.Thaw()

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
