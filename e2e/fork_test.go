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

// awaitAnswer waits for an edge's answer to a code. Before that answer it allows only 503, which an edge gives while it
// resets.
func (sys *system) awaitAnswer(e *edge, code string, status int, location string) {
	sys.Helper()
	var reply testbed.Reply
	sys.eventually("the edge answers", func() bool {
		reply = sys.visit(e, code)
		return reply.Status != 503
	})
	require.Equal(sys, status, reply.Status, code)
	require.Equal(sys, location, reply.Location(), code)
}

// A write after a failover must take effect, whichever components still remember the lost commits.
func TestWritesHoldAfterTheDatabaseHasLostCommits(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ restartsControl, edgeMissesThem, emptiesRedis bool }{
		"the control plane remembers":  {},
		"only a paused edge remembers": {restartsControl: true, emptiesRedis: true},
		"only Redis remembers":         {restartsControl: true, edgeMissesThem: true},
	} {
		t.Run(name, func(t *testing.T) {
			sys := newSystemWithoutEdges(t)
			sys.disruptsProcesses = true
			e := sys.startEdge("edge")
			redis := sys.redis()
			links := sys.createMany(5)
			sys.makeHot(links[:3]...)
			rewind, err := sys.MySQL.Snapshot()
			require.NoError(t, err)

			lose := sys.write
			if c.edgeMissesThem {
				e.Stop()
				lose = sys.send
			}
			lose("POST", "", fields{"url": "https://example.com/lost", "code": "lost"})
			lose("PATCH", "/"+links[0].ID, fields{"url": "https://example.com/lost/hot"})
			lost := lose("PATCH", "/"+links[4].ID, fields{"url": "https://example.com/lost/cold"})
			sys.awaitInRedis(redis, lost)
			e.Freeze()
			if c.restartsControl {
				sys.control.Kill()
			}
			if c.emptiesRedis {
				require.NoError(t, redis.FlushAll(t.Context()).Err())
			}
			require.NoError(t, rewind())
			sys.start(sys.MySQL.Process)
			if c.restartsControl {
				sys.start(sys.control.Process)
			}

			var last testbed.Link
			disabled := []testbed.Link{links[4], links[1], links[2], links[3]}
			for _, l := range disabled {
				sys.eventually("the link is disabled", func() bool {
					last, err = sys.control.Link(t.Context(), "POST", "/"+l.ID+"/disable", nil)
					return err == nil
				})
				require.NotEqual(t, "confirmed", last.Receipt.Status)
			}
			if e.Thaw(); c.edgeMissesThem {
				sys.start(e.Process)
			}
			sys.awaitConfirmed(last.Receipt)
			for _, l := range disabled {
				sys.awaitAnswer(e, l.Code, 410, "")
			}
			sys.awaitAnswer(e, links[0].Code, 302, links[0].URL)
			sys.eventually("the lost link is missing", func() bool { return sys.visit(e, "lost").Status == 404 })

			sys.awaitTiers(e)
			later := sys.create("https://example.com/later")
			assert.Greater(t, later.Receipt.Seq, lost.Receipt.Seq+1_000_000, "the sequence numbers skip")
			sys.expect(later.Code, 302, later.URL)
			sys.awaitClicks(later, 1)
			// If Redis was emptied, the lost write's sequence number was reused before the loss was noticed.
			if !c.emptiesRedis {
				err := sys.control.Call(t.Context(), "GET", fmt.Sprint("/api/v1/receipts/", lost.Receipt.Seq), nil, nil)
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
	sys := newSystemWithoutEdges(t)
	sys.disruptsProcesses = true
	links := sys.createMany(30)
	e := sys.startEdge("edge", "--redis=", "--max-misses=0", hotSetOnly)
	sys.makeHot(links[20])
	client := func(program string, args ...string) *exec.Cmd {
		login := []string{
			"--no-defaults",
			"--host=127.0.0.1",
			"--port=" + testbed.Port(sys.MySQL.Addr),
			"--user=control",
		}
		cmd := exec.CommandContext(t.Context(), program, append(append(login, args...), "edgelink")...)
		cmd.Env = append(testbed.Environ(), "MYSQL_PWD="+sys.Secret)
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
		// The control plane keeps running, and may add a row to a table that the dump has created and not yet filled.
		"--replace",
	).Output()
	require.NoError(t, err)

	sys.create("https://example.com/after-the-dump")

	// The load pauses after ten links.
	const insert = "REPLACE INTO `links` "
	parts := strings.SplitN(string(dump), insert, 12)
	require.Len(t, parts, 12)
	if dropsLinksFirst {
		load("DROP TABLE links")
	}
	load(strings.Join(parts[:11], insert))
	if dropsLinksFirst {
		sys.eventually("the edge has met the older log", func() bool { return !sys.status(e).Current })
		sys.expect(links[20].Code, 302, links[20].URL)
	}
	for _, l := range links[10:20] {
		require.Equal(t, 503, sys.visit(e, l.Code).Status)
	}
	_, err = sys.control.Link(t.Context(), "POST", "", fields{"url": "https://example.com/"})
	assert.ErrorContains(t, err, "dump")

	load(insert + parts[11])
	for _, l := range links {
		sys.awaitAnswer(e, l.Code, 302, l.URL)
	}
	sys.awaitAnswer(e, "never", 404, "")
}

func TestAnEdgeAnswers503ForARestrictionThatItDoesNotKnow(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	sys.disruptsProcesses = true
	l := sys.create("https://example.com/secret")
	redis := sys.redis()
	sys.awaitInRedis(redis, l)
	sys.control.Stop()
	sys.exec(sys.MySQL, `UPDATE links SET behaviour = '{"only_for":"staff"}'`)
	key, _ := sys.inRedis(redis, l.Code)
	require.NoError(t, redis.Del(t.Context(), key).Err())
	sys.start(sys.control.Process)
	e := sys.startEdge("edge", hotSetOnly)
	sys.startEdge("stores-all")

	sys.eventually("the link is in the hot set", func() bool {
		sys.expect(l.Code, 503, "")
		return sys.status(e).HotLinks == 1
	})
	preview := sys.visit(e, l.Code+"+")
	assert.Equal(t, 503, preview.Status)
	assert.NotContains(t, preview.Body, "secret")
	sys.eventually("the copy in Redis has the restriction", func() bool {
		_, value := sys.inRedis(redis, l.Code)
		return strings.Contains(value, `"only_for":"staff"`)
	})

	sys.stopOrigin()
	e.Stop()
	sys.start(e.Process)
	sys.expect(l.Code, 503, "")
}
