package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/internal/wire"
)

func (sys *system) spoolSize(e *edge) (files int, bytes int64) {
	names, err := filepath.Glob(filepath.Join(e.Data, "spool", "*.log"))
	require.NoError(sys, err)
	for _, name := range names {
		if info, err := os.Stat(name); err == nil {
			bytes += info.Size()
		}
	}
	return len(names), bytes
}

func (sys *system) wipeNATS() {
	sys.NATS.Kill()
	require.NoError(sys, os.RemoveAll(filepath.Join(sys.NATS.Dir, "store")))
	sys.start(sys.NATS.Process)
}

// A visitorLoad visits links on every edge until it is stopped, and counts the redirects that it gets.
type visitorLoad struct {
	redirects    []atomic.Int64
	all, refused atomic.Int64
	stop         func()
}

func (sys *system) startVisitorLoad(links []testbed.Link) *visitorLoad {
	ctx, cancel := context.WithTimeout(sys.Context(), 5*time.Minute)
	var visitors sync.WaitGroup
	c := &visitorLoad{redirects: make([]atomic.Int64, len(links)), stop: func() {
		cancel()
		visitors.Wait()
	}}
	sys.Cleanup(c.stop)
	// Long lines make the logs rotate often.
	referrer := "https://example.org/" + strings.Repeat("x", 6000)
	for _, e := range sys.edges {
		visitors.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				i := n * n % len(links)
				r, err := e.Visit(context.WithoutCancel(ctx), links[i].Code, "User-Agent", weChat, "Referer", referrer)
				if assert.NoError(sys, err) && r.Status == 302 {
					c.redirects[i].Add(1)
					c.all.Add(1)
				} else {
					c.refused.Add(1)
				}
				time.Sleep(3 * time.Millisecond)
			}
		})
	}
	return c
}

func TestEveryRedirectIsCountedOnceThroughCrashes(t *testing.T) {
	sys := newSystem(t, "--spool-mb=64", "--hot-links=10")
	sys.disruptsProcesses = true
	second, err := sys.StartControl(t.Context(), "control-2", testbed.FreeAddr(), "--domain=sho.rt")
	require.NoError(t, err)
	links := sys.createMany(41)
	visitors := sys.startVisitorLoad(links)
	more := func() {
		enough := visitors.all.Load() + 200
		sys.eventually("more are redirected", func() bool { return visitors.all.Load() > enough })
	}
	crash := func(processes ...*testbed.Process) {
		more()
		for _, p := range processes {
			p.Kill()
		}
		more()
		sys.start(processes...)
	}
	sys.eventually("the links are hot", func() bool {
		return sys.status(sys.edges[0]).HotLinks+sys.status(sys.edges[1]).HotLinks == 20
	})

	crash(sys.edges[0].Process)
	crash(sys.control.Process)
	crash(sys.NATS.Process)
	crash(sys.MySQL.Process)
	crash(sys.edges[1].Process, second.Process)

	// JetStream loses batches that it has acknowledged and that no aggregator has counted.
	sys.control.Kill()
	second.Kill()
	more()
	more()
	sys.wipeNATS()
	sys.start(sys.control.Process, second.Process)
	more()
	sys.wipeNATS()

	// A frozen aggregator resumes with batches that the other aggregator has counted meanwhile.
	second.Freeze()
	crash(sys.edges[0].Process)
	second.Thaw()
	sys.eventually("the logs have rotated", func() bool {
		for _, e := range sys.edges {
			if current, err := os.Readlink(filepath.Join(e.Data, "spool", "current")); err != nil ||
				strings.HasSuffix(current, ".0000000.log") {
				return false
			}
		}
		return true
	})
	visitors.stop()

	for i, l := range links {
		want := int(visitors.redirects[i].Load())
		assert.Equal(t, int64(want), sys.awaitClicks(l, want).Clicks)
	}
	sys.awaitShipped(sys.edges...)
	sys.eventually("finished files are deleted", func() bool {
		first, _ := sys.spoolSize(sys.edges[0])
		second, _ := sys.spoolSize(sys.edges[1])
		return first+second == 2
	})
	sys.eventually("all clicks are rolled up", func() bool {
		return sys.queryInt(`SELECT COUNT(*) FROM parked_clicks`) == 0
	})
	all, err := sys.control.Stats(t.Context(), "/stats")
	require.NoError(t, err)
	assert.Equal(t, visitors.all.Load(), all.Clicks)
	assert.Equal(t, int(visitors.all.Load()), sys.queryInt(`SELECT SUM(clicks) FROM link_totals`))
	assert.Equal(
		t,
		[]int{5, 0},
		[]int{
			sys.queryInt(`SELECT COUNT(*) FROM click_logs`),
			sys.queryInt(`SELECT COUNT(*) FROM click_logs WHERE applied LIKE '%},{%'`),
		},
		"what is kept of finished files is one range for each start of an agent",
	)
}

func TestAFullSpoolDropsItsOldestClicksAndCountsThem(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	e := sys.startEdge("edge", "--spool-mb=2")
	early := sys.create("https://example.com/" + strings.Repeat("x", 1000))
	late := sys.create("https://example.com/")
	sys.NATS.Stop()
	before := sys.status(e).LogLines
	// The visits write over four megabytes of log.
	const rounds, visits = 20, 200
	for round := range int64(rounds) {
		sys.visitAll(e, visits, 302, func(int) string { return early.Code })
		sys.eventually("every line is read", func() bool { return sys.status(e).LogLines >= before+(round+1)*visits })
	}
	sys.eventually("the spool is below its cap", func() bool {
		_, size := sys.spoolSize(e)
		return size < 2<<20
	})
	sys.visit(e, late.Code)

	sys.start(sys.NATS.Process)
	sys.awaitClicks(late, 1)
	dropped := sys.status(e).Dropped
	assert.Greater(t, dropped, int64(rounds*visits/3))
	sys.awaitClicks(early, rounds*visits-int(dropped))
	sys.eventually("the API has the figure too", func() bool {
		var list struct{ Edges []wire.ShippingStats }
		require.NoError(t, sys.control.Call(t.Context(), "GET", "/api/v1/edges", nil, &list))
		return list.Edges[0].Dropped == dropped
	})
	assert.Zero(t, sys.status(e).BadLogLines)
}

func TestRedirectsGoOnWhenTheLogCannotBeWritten(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	sys.disruptsProcesses = true
	l := sys.create("https://example.com/" + strings.Repeat("x", 1000))
	for _, nginx := range []bool{true, false} {
		// No file may grow past 64 KiB, and writes past that fail as on a full disk.
		e, err := sys.AddEdge(
			fmt.Sprint("nginx-", nginx),
			testbed.FreeAddr(),
			fmt.Sprint("--nginx=", nginx),
			"--nginx-workers=1",
		)
		require.NoError(t, err)
		unlimited := e.Command
		e.Command = slices.Concat(
			[]string{"sh", "-c", `trap '' XFSZ && ulimit -S -f 128 && exec "$@"`, "sh"},
			unlimited,
		)
		sys.start(e.Process)
		before := sys.send("GET", "/"+l.ID, nil).Bots
		sys.visitAll(e, 500, 302, func(int) string { return l.Code })
		e.Stop()
		assert.Zero(t, e.ExitCode())

		e.Command = unlimited
		sys.start(e.Process)
		sys.awaitShipped(e)
		assert.InDelta(t, 58, sys.send("GET", "/"+l.ID, nil).Bots-before, 5, "the whole lines that were written")
	}
}

func TestABadLineIsSkippedAndCounted(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	e := sys.startEdge("edge")
	l := sys.create("https://example.com/")
	log, err := os.OpenFile(filepath.Join(e.Data, "spool", "current"), os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	_, err = log.WriteString("1\t1700000000.000\t302\t" + l.ID + ":1/" + l.Code + "\thttps://exa\n\x00\x00\x00\n")
	require.NoError(t, err)
	require.NoError(t, log.Close())
	sys.visit(e, l.Code)
	sys.awaitClicks(l, 1)
	assert.Equal(t, int64(2), sys.status(e).BadLogLines)
}

func TestAStoppingEdgeShipsWhatItHolds(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	lasting := sys.startEdge("lasting")
	ephemeral := sys.startEdge("ephemeral", "--ephemeral")
	l := sys.create("https://example.com/")
	sys.visitAll(lasting, 50, 302, func(int) string { return l.Code })
	lasting.Stop()
	sys.awaitClicks(l, 50)

	// An ephemeral edge loses its folder when it stops, so it waits for more than JetStream's acknowledgement.
	sys.control.Kill()
	sys.visitAll(ephemeral, 50, 302, func(int) string { return l.Code })
	sys.eventually("it has them in its log", func() bool { return sys.status(ephemeral).Backlog > 50*50 })
	ephemeral.Signal(syscall.SIGTERM)
	sys.eventually("its nginx has stopped", func() bool { return ephemeral.NginxPID() == 0 })
	sys.wipeNATS()
	sys.start(sys.control.Process)
	assert.Zero(t, ephemeral.ExitCode())
	assert.Equal(t, int64(100), sys.send("GET", "/"+l.ID, nil).Bots)
}
