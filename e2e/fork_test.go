package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/testbed"
)

// awaitAnswer allows only 503 before the answer, as an edge gives while it starts afresh.
func (w *world) awaitAnswer(e *edge, code string, status int, location string) {
	w.Helper()
	var reply testbed.Reply
	w.eventually("the edge answers", func() bool {
		reply = w.visit(e, code)
		return reply.Status != 503
	})
	require.Equal(w, status, reply.Status, code)
	require.Equal(w, location, reply.Location(), code)
}

// A write after a failover must hold, whoever is left to remember the lost commits.
func TestWritesHoldAfterTheDatabaseHasLostCommits(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ restartsControl, edgeMissesThem, emptiesRedis bool }{
		"the control plane remembers":  {},
		"only a paused edge remembers": {restartsControl: true, emptiesRedis: true},
		"only Redis remembers":         {restartsControl: true, edgeMissesThem: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newStack(t)
			w.rough = true
			e := w.join("edge")
			redis := w.redis()
			links := w.createMany(5)
			w.heat(links[:3]...)
			rewind, err := w.MySQL.Snapshot()
			require.NoError(t, err)

			lose := w.write
			if c.edgeMissesThem {
				e.Stop()
				lose = w.send
			}
			lose("POST", "", fields{"url": "https://example.com/lost", "code": "lost"})
			lose("PATCH", "/"+links[0].ID, fields{"url": "https://example.com/lost/hot"})
			lost := lose("PATCH", "/"+links[4].ID, fields{"url": "https://example.com/lost/cold"})
			w.awaitInRedis(redis, lost)
			e.Freeze()
			if c.restartsControl {
				w.control.Kill()
			}
			if c.emptiesRedis {
				require.NoError(t, redis.FlushAll(t.Context()).Err())
			}
			require.NoError(t, rewind())
			w.start(w.MySQL.Process)
			if c.restartsControl {
				w.start(w.control.Process)
			}

			var last testbed.Link
			disabled := []testbed.Link{links[4], links[1], links[2], links[3]}
			for _, l := range disabled {
				w.eventually("the link is disabled", func() bool {
					last, err = w.control.Link(t.Context(), "POST", "/"+l.ID+"/disable", nil)
					return err == nil
				})
				require.NotEqual(t, "confirmed", last.Receipt.Status)
			}
			if e.Thaw(); c.edgeMissesThem {
				w.start(e.Process)
			}
			w.awaitConfirmed(last.Receipt)
			for _, l := range disabled {
				w.awaitAnswer(e, l.Code, 410, "")
			}
			w.awaitAnswer(e, links[0].Code, 302, links[0].URL)
			w.eventually("the lost link is missing", func() bool { return w.visit(e, "lost").Status == 404 })

			w.awaitTiers(e)
			later := w.create("https://example.com/later")
			assert.Greater(t, later.Receipt.Seq, lost.Receipt.Seq+1_000_000, "the sequence numbers skip")
			w.expect(later.Code, 302, later.URL)
			w.counted(later, 1)
			if !c.emptiesRedis { // Otherwise its number was used again before anybody knew.
				err := w.control.Call(t.Context(), "GET", fmt.Sprint("/api/v1/receipts/", lost.Receipt.Seq), nil, nil)
				assert.Equal(t, "change_lost", problem.Code(err))
			}
		})
	}
}

func TestNoLinkIsMissingWhileADumpIsLoaded(t *testing.T) {
	t.Parallel()
	t.Run("over the tables", func(t *testing.T) { checkDumpLoad(t, false) })
	t.Run("without the table of links", func(t *testing.T) { checkDumpLoad(t, true) })
}

func checkDumpLoad(t *testing.T, dropsLinksFirst bool) {
	w := newStack(t)
	w.rough = true
	links := w.createMany(30)
	e := w.join("edge", "--redis=", "--max-misses=0")
	w.heat(links[20])
	client := func(program string, args ...string) *exec.Cmd {
		login := []string{"--no-defaults", "--host=127.0.0.1", "--port=" + testbed.Port(w.MySQL.Addr), "--user=control"}
		cmd := exec.CommandContext(t.Context(), program, append(append(login, args...), "edgelink")...)
		cmd.Env = append(testbed.Environ(), "MYSQL_PWD="+w.Secret)
		return cmd
	}
	load := func(statements string) {
		cmd := client("mariadb")
		cmd.Stdin = strings.NewReader(statements)
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	dump, err := client(
		"mariadb-dump",
		"--single-transaction",
		"--compact",
		"--add-drop-table",
		"--skip-extended-insert",
	).Output()
	require.NoError(t, err)

	w.create("https://example.com/after-the-dump")

	// The load pauses after ten links.
	const insert = "INSERT INTO `links` "
	parts := strings.SplitN(string(dump), insert, 12)
	require.Len(t, parts, 12)
	if dropsLinksFirst {
		load("DROP TABLE links")
	}
	load(strings.Join(parts[:11], insert))
	if dropsLinksFirst {
		w.eventually("the edge has met the older log", func() bool { return !w.status(e).Current })
		w.expect(links[20].Code, 302, links[20].URL)
	}
	for _, l := range links[10:20] {
		require.Equal(t, 503, w.visit(e, l.Code).Status)
	}
	_, err = w.control.Link(t.Context(), "POST", "", fields{"url": "https://example.com/"})
	assert.ErrorContains(t, err, "dump")

	load(insert + parts[11])
	for _, l := range links {
		w.awaitAnswer(e, l.Code, 302, l.URL)
	}
	w.awaitAnswer(e, "never", 404, "")
}

func TestAnEdgeAnswers503ForARestrictionThatItDoesNotKnow(t *testing.T) {
	w := newStack(t)
	w.rough = true
	l := w.create("https://example.com/secret")
	redis := w.redis()
	w.awaitInRedis(redis, l)
	w.control.Stop()
	w.exec(w.MySQL, `UPDATE links SET behaviour = '{"only_for":"staff"}'`)
	key, _ := w.inRedis(redis, l.Code)
	require.NoError(t, redis.Del(t.Context(), key).Err())
	w.start(w.control.Process)
	e := w.join("edge")

	w.eventually("the link is in the hot set", func() bool {
		w.expect(l.Code, 503, "")
		return w.status(e).HotLinks == 1
	})
	preview := w.visit(e, l.Code+"+")
	assert.Equal(t, 503, preview.Status)
	assert.NotContains(t, preview.Body, "secret")
	w.eventually("the copy in Redis has the restriction", func() bool {
		_, value := w.inRedis(redis, l.Code)
		return strings.Contains(value, `"only_for":"staff"`)
	})

	w.stopOrigin()
	e.Stop()
	w.start(e.Process)
	w.expect(l.Code, 503, "")
}
