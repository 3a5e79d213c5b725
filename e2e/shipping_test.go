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
)

func (w *world) spool(e *edge) (files int, bytes int64) {
	names, err := filepath.Glob(filepath.Join(e.Data, "spool", "*.log"))
	require.NoError(w, err)
	for _, name := range names {
		if info, err := os.Stat(name); err == nil {
			bytes += info.Size()
		}
	}
	return len(names), bytes
}

func (w *world) wipeNATS() {
	w.NATS.Kill()
	require.NoError(w, os.RemoveAll(filepath.Join(w.NATS.Dir, "store")))
	w.start(w.NATS.Process)
}

// A crowd visits links on every edge until it is stopped, and counts the
// redirects that it gets.
type crowd struct {
	redirects    []atomic.Int64
	all, refused atomic.Int64
	stop         func()
}

func (w *world) startCrowd(links []testbed.Link) *crowd {
	ctx, cancel := context.WithTimeout(w.Context(), 5*time.Minute)
	var visitors sync.WaitGroup
	c := &crowd{redirects: make([]atomic.Int64, len(links)), stop: func() { cancel(); visitors.Wait() }}
	w.Cleanup(c.stop)
	// Long lines make the logs rotate often.
	referrer := "https://example.org/" + strings.Repeat("x", 6000)
	for _, e := range w.edges {
		visitors.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				i := n * n % len(links)
				r, err := e.Visit(context.WithoutCancel(ctx), links[i].Code, "User-Agent", weChat, "Referer", referrer)
				if assert.NoError(w, err) && r.Status == 302 {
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
	w := newWorld(t, "--spool-mb=64", "--hot-links=10")
	w.rough = true
	second, err := w.StartControl(t.Context(), "control-2", testbed.FreeAddr(), "--domain=sho.rt")
	require.NoError(t, err)
	links := w.createMany(41)
	crowd := w.startCrowd(links)
	more := func() {
		enough := crowd.all.Load() + 200
		w.eventually("more are redirected", func() bool { return crowd.all.Load() > enough })
	}
	crash := func(processes ...*testbed.Process) {
		more()
		for _, p := range processes {
			p.Kill()
		}
		more()
		w.start(processes...)
	}
	w.eventually(
		"the links are hot",
		func() bool { return w.status(w.edges[0]).HotLinks+w.status(w.edges[1]).HotLinks == 20 },
	)

	crash(w.edges[0].Process)
	crash(w.control.Process)
	crash(w.NATS.Process)
	crash(w.MySQL.Process)
	crash(w.edges[1].Process, second.Process)

	// JetStream loses batches that it has acknowledged and nobody has counted.
	w.control.Kill()
	second.Kill()
	more()
	more()
	w.wipeNATS()
	w.start(w.control.Process, second.Process)
	more()
	w.wipeNATS()

	// An aggregator wakes up with batches that the other has counted meanwhile.
	second.Freeze()
	crash(w.edges[0].Process)
	second.Thaw()
	w.eventually("the logs have rotated", func() bool {
		for _, e := range w.edges {
			if current, err := os.Readlink(
				filepath.Join(e.Data, "spool", "current"),
			); err != nil ||
				strings.HasSuffix(current, ".0000000.log") {
				return false
			}
		}
		return true
	})
	crowd.stop()

	for i, l := range links {
		want := int(crowd.redirects[i].Load())
		assert.Equal(t, int64(want), w.counted(l, want).Clicks)
	}
	w.awaitShipped(w.edges...)
	w.eventually("finished files are deleted", func() bool {
		first, _ := w.spool(w.edges[0])
		second, _ := w.spool(w.edges[1])
		return first+second == 2
	})
	w.eventually("all are tallied", func() bool { return w.number(`SELECT COUNT(*) FROM parked_clicks`) == 0 })
	all, err := w.control.Stats(t.Context(), "/stats")
	require.NoError(t, err)
	assert.Equal(t, crowd.all.Load(), all.Clicks)
	assert.Equal(t, int(crowd.all.Load()), w.number(`SELECT SUM(clicks) FROM link_totals`))
	assert.Equal(
		t,
		[]int{5, 0},
		[]int{
			w.number(`SELECT COUNT(*) FROM click_logs`),
			w.number(`SELECT COUNT(*) FROM click_logs WHERE applied LIKE '%},{%'`),
		},
		"what is kept of finished files is one range for each start of an agent",
	)
}

func TestAFullSpoolDropsItsOldestClicksAndCountsThem(t *testing.T) {
	w := newStack(t)
	e := w.join("edge", "--spool-mb=2")
	early := w.create("https://example.com/" + strings.Repeat("x", 1000))
	late := w.create("https://example.com/")
	w.NATS.Stop()
	before := w.status(e).LogLines
	const rounds, visits = 20, 200 // over four megabytes
	for round := range int64(rounds) {
		w.visitAll(e, visits, 302, func(int) string { return early.Code })
		w.eventually("every line is read", func() bool { return w.status(e).LogLines >= before+(round+1)*visits })
	}
	w.eventually("the spool is below its cap", func() bool { _, size := w.spool(e); return size < 2<<20 })
	w.visit(e, late.Code)

	w.start(w.NATS.Process)
	w.counted(late, 1)
	dropped := w.status(e).Dropped
	assert.Greater(t, dropped, int64(rounds*visits/3))
	w.counted(early, rounds*visits-int(dropped))
	w.eventually("the API has the figure too", func() bool {
		var list struct{ Edges []testbed.EdgeStatus }
		require.NoError(t, w.control.Call(t.Context(), "GET", "/api/v1/edges", nil, &list))
		return list.Edges[0].Dropped == dropped
	})
	assert.Zero(t, w.status(e).BadLogLines)
}

func TestRedirectsGoOnWhenTheLogCannotBeWritten(t *testing.T) {
	w := newStack(t)
	w.rough = true
	l := w.create("https://example.com/" + strings.Repeat("x", 1000))
	for _, nginx := range []bool{true, false} {
		// No file may grow past 64 KiB, and writes past that fail as on a full disk.
		e, err := w.AddEdge(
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
		w.start(e.Process)
		before := w.send("GET", "/"+l.ID, nil).Bots
		w.visitAll(e, 500, 302, func(int) string { return l.Code })
		e.Stop()
		assert.Zero(t, e.ExitCode())

		e.Command = unlimited
		w.start(e.Process)
		w.awaitShipped(e)
		assert.InDelta(t, 58, w.send("GET", "/"+l.ID, nil).Bots-before, 5, "the whole lines that were written")
	}
}

func TestABadLineIsSkippedAndCounted(t *testing.T) {
	w := newStack(t)
	e := w.join("edge")
	l := w.create("https://example.com/")
	log, err := os.OpenFile(filepath.Join(e.Data, "spool", "current"), os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	_, err = log.WriteString("1\t1700000000.000\t302\t" + l.ID + ":1/" + l.Code + "\thttps://exa\n\x00\x00\x00\n")
	require.NoError(t, err)
	require.NoError(t, log.Close())
	w.visit(e, l.Code)
	w.counted(l, 1)
	assert.Equal(t, int64(2), w.status(e).BadLogLines)
}

func TestAStoppingEdgeShipsWhatItHolds(t *testing.T) {
	w := newStack(t)
	lasting := w.join("lasting")
	ephemeral := w.join("ephemeral", "--ephemeral")
	l := w.create("https://example.com/")
	w.visitAll(lasting, 50, 302, func(int) string { return l.Code })
	lasting.Stop()
	w.counted(l, 50)

	// One whose folder is about to go waits for more than JetStream's word.
	w.control.Kill()
	w.visitAll(ephemeral, 50, 302, func(int) string { return l.Code })
	w.eventually("it has them in its log", func() bool { return w.status(ephemeral).Backlog > 50*50 })
	ephemeral.Signal(syscall.SIGTERM)
	w.eventually("its nginx has stopped", func() bool { return ephemeral.NginxPID() == 0 })
	w.wipeNATS()
	w.start(w.control.Process)
	assert.Zero(t, ephemeral.ExitCode())
	assert.Equal(t, int64(100), w.send("GET", "/"+l.ID, nil).Bots)
}
