package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/testbed"
)

type registered struct {
	ID, Name string
	Live     bool
	Lag      int64
}

func (w *world) register() []registered {
	var out struct{ Edges []registered }
	require.NoError(w, w.control.Call(w.Context(), "GET", "/api/v1/edges", nil, &out))
	return out.Edges
}

func (w *world) awaitSilent(name string) {
	w.eventually(name+" is silent", func() bool {
		return slices.ContainsFunc(w.register(), func(e registered) bool { return e.Name == name && !e.Live })
	})
}

func TestAHotLinkIsDeadOnBothEdgesWhenTheCallReturns(t *testing.T) {
	w := newWorld(t)
	l := w.send("POST", "", fields{"url": "https://example.com/spam"})
	require.Equal(
		t,
		testbed.Receipt{Seq: l.Receipt.Seq, Status: "confirmed", Pending: []string{}, Unreachable: []string{}},
		l.Receipt,
	)
	assert.Regexp(t, `^https://sho\.rt/[0-9A-Za-z]{6}$`, l.ShortURL)
	w.heat(l)

	require.Equal(t, "confirmed", w.send("POST", "/"+l.ID+"/disable", fields{"reason": "spam"}).Receipt.Status)
	w.expect(l.Code, 410, "")

	require.Equal(t, "confirmed", w.send("POST", "/"+l.ID+"/enable", nil).Receipt.Status)
	w.expect(l.Code, 302, l.URL)
	assert.Equal(t, "hot", w.visit(w.edges[0], l.Code).Tier())
}

func TestAFrozenEdgeIsNamedUntilItCatchesUp(t *testing.T) {
	w := newWorld(t)
	l := w.create("https://example.com/spam")
	w.heat(l)
	frozen := w.edges[1]

	frozen.Freeze()
	r := w.send("POST", "/"+l.ID+"/disable", nil).Receipt
	assert.NotEqual(t, "confirmed", r.Status)
	assert.Equal(t, []string{"edge-2"}, slices.Concat(r.Pending, r.Unreachable))
	assert.Equal(t, 410, w.visit(w.edges[0], l.Code).Status)
	assert.Equal(t, 302, w.visit(frozen, l.Code).Status, "the receipt has its reason")

	w.awaitSilent("edge-2")
	w.restartControl() // the register is in the database
	assert.Equal(
		t,
		testbed.Receipt{Seq: r.Seq, Status: "partial", Pending: []string{}, Unreachable: []string{"edge-2"}},
		w.receipt(r.Seq),
	)
	assert.Equal(t, "confirmed", w.receipt(l.Receipt.Seq).Status)
	assert.Equal(t, int64(1), w.register()[1].Lag)

	frozen.Thaw()
	w.awaitConfirmed(r)
	w.expect(l.Code, 410, "")
}

func TestAnEdgeWhoseNginxHangsDoesNotAcknowledge(t *testing.T) {
	w := newWorld(t)
	w.rough = true
	l := w.create("https://example.com/old")
	w.heat(l)

	w.edges[0].SignalNginx(syscall.SIGSTOP)
	var r testbed.Receipt
	for _, url := range []string{"https://example.com/a", "https://example.com/b", "https://example.com/c", "https://example.com/new"} {
		r = w.send("PATCH", "/"+l.ID, fields{"url": url}).Receipt
		assert.Equal(t, "pending", r.Status)
		assert.Equal(t, []string{"edge-1"}, r.Pending)
	}
	assert.Contains(t, w.edges[0].Log(), "update nginx's shared memory", "the agent has given up on an update")
	assert.Equal(t, l.Receipt.Seq, w.status(w.edges[0]).Acked)

	// The updates that the agent gave up on now arrive after all.
	w.edges[0].SignalNginx(syscall.SIGCONT)
	w.awaitConfirmed(r)
	w.expect(l.Code, 302, "https://example.com/new")
}

func TestChangesReachTheEdgesWithoutNATS(t *testing.T) {
	w := newWorld(t)
	l := w.create("https://example.com/spam")
	w.heat(l)

	w.NATS.Stop()
	r := w.send("POST", "/"+l.ID+"/disable", nil).Receipt
	assert.NotEqual(t, "confirmed", r.Status, "no acknowledgement can have come")
	fresh := w.send("POST", "", fields{"url": "https://example.com/fresh"})
	for _, e := range w.edges {
		w.eventually("the edge has read the log", func() bool { return w.status(e).Acked >= fresh.Receipt.Seq })
	}
	w.expect(l.Code, 410, "")
	w.expect(fresh.Code, 302, fresh.URL)

	w.start(w.NATS.Process)
	w.awaitConfirmed(fresh.Receipt)
}

func TestALongOutageOfNATSDoesNotEmptyTheRegister(t *testing.T) {
	w := newWorld(t, "--max-stale=2s")
	w.NATS.Stop()
	for stopped := time.Now(); time.Since(stopped) < 7*time.Second; time.Sleep(200 * time.Millisecond) {
		require.NotEqual(t, "confirmed", w.send("POST", "", fields{"url": "https://example.com/"}).Receipt.Status)
	}
}

func TestAStoppedEdgeStaysRegisteredUnlessItIsEphemeralOrRemoved(t *testing.T) {
	w := newWorld(t)
	passing := w.join("passing", "--ephemeral")
	l := w.create("https://example.com/")
	w.heat(l)
	require.Len(t, w.register(), 3)

	passing.Stop()
	assert.Len(t, w.register(), 2)
	assert.NoFileExists(t, filepath.Join(passing.Data, "hot-set"))

	remove := func() error {
		return w.control.Call(t.Context(), "DELETE", "/api/v1/edges/"+w.register()[1].ID, nil, nil)
	}
	assert.Equal(t, "edge_live", problem.Code(remove()))
	w.edges[1].Stop()
	w.awaitSilent("edge-2")
	r := w.send("POST", "/"+l.ID+"/disable", nil).Receipt
	assert.Equal(
		t,
		testbed.Receipt{Seq: r.Seq, Status: "partial", Pending: []string{}, Unreachable: []string{"edge-2"}},
		r,
	)
	require.NoError(t, remove())
	assert.Equal(t, "confirmed", w.receipt(r.Seq).Status)

	w.start(w.edges[1].Process)
	w.eventually("it has joined again", func() bool { return len(w.register()) == 2 })
	w.awaitTiers(w.edges[1])
	w.awaitConfirmed(r)
	assert.Equal(t, 410, w.visit(w.edges[1], l.Code).Status)
}

func TestAnEdgeThatIsOffTheRegisterStopsAnswering(t *testing.T) {
	w := newWorld(t)
	e := w.edges[1]
	l := w.create("https://example.com/")
	w.heat(l)
	e.Stop()
	e.Env = append(e.Env, "EDGELINK_NATS=nats://edgelink:outdated@"+w.NATS.Addr)
	w.start(e.Process)
	w.awaitSilent(e.Name)
	w.expect(l.Code, 302, l.URL)

	require.NoError(t, w.control.Call(t.Context(), "DELETE", "/api/v1/edges/"+w.status(e).ID, nil, nil))
	w.eventually("it has seen that", func() bool { return w.visit(e, l.Code).Status == 503 })
	assert.Equal(t, 503, w.visit(e, "-/health").Status)
}

func TestANewEdgeServesNothingUntilItIsRegistered(t *testing.T) {
	w := newWorld(t)
	l := w.create("https://example.com/")
	w.control.Stop()

	e, err := w.AddEdge("late", testbed.FreeAddr())
	require.NoError(t, err)
	require.NoError(t, e.Launch())
	w.eventually(
		"it says what it waits for",
		func() bool { return strings.Contains(e.Log(), "has registered this edge") },
	)
	assert.Equal(t, 503, w.visit(e, l.Code).Status)
	assert.Equal(t, 503, w.visit(e, "-/health").Status)

	w.start(w.control.Process)
	w.eventually("it serves", func() bool { return w.visit(e, l.Code).Status == 302 })
	assert.Len(t, w.register(), 3)
}

func TestControlPlanesShareOneLogAndTakeOverEachOthersJobs(t *testing.T) {
	w := newWorld(t)
	second, err := w.StartControl(t.Context(), "control-2", testbed.FreeAddr(), "--domain=sho.rt")
	require.NoError(t, err)

	links := make([]testbed.Link, 600)
	w.inParallel(len(links), 16, func(i int) (err error) {
		links[i], err = []*testbed.Control{w.control, second}[i%2].Link(
			t.Context(),
			"POST",
			"",
			fields{"url": "https://example.com/"},
		)
		return err
	})
	codes := map[string]bool{}
	seqs := map[string]bool{}
	for _, l := range links {
		codes[l.Code] = true
		seqs[l.ID] = true
		w.awaitConfirmed(l.Receipt)
		w.expect(l.Code, 302, l.URL)
	}
	assert.Len(t, codes, len(links))
	assert.Len(t, seqs, len(links))

	w.control.Kill() // it held the lease
	w.control = second
	w.awaitInRedis(w.redis(), w.create("https://example.com/after"))
}
