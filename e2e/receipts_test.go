package e2e

import (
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

type registeredEdge struct {
	ID, Name string
	Live     bool
	Lag      int64
}

func (sys *system) registeredEdges() []registeredEdge {
	var out struct{ Edges []registeredEdge }
	require.NoError(sys, sys.control.Call(sys.Context(), "GET", "/api/v1/edges", nil, &out))
	return out.Edges
}

func (sys *system) awaitSilent(name string) {
	sys.eventually(name+" is silent", func() bool {
		return slices.ContainsFunc(sys.registeredEdges(), func(e registeredEdge) bool {
			return e.Name == name && !e.Live
		})
	})
}

func TestAHotLinkIsDeadOnBothEdgesWhenTheCallReturns(t *testing.T) {
	sys := newSystem(t)
	l := sys.send("POST", "", fields{"url": "https://example.com/spam"})
	require.Equal(
		t,
		testbed.Receipt{Seq: l.Receipt.Seq, Status: "confirmed", Pending: []string{}, Unreachable: []string{}},
		l.Receipt,
	)
	assert.Regexp(t, `^https://sho\.rt/[0-9A-Za-z]{6}$`, l.ShortURL)
	sys.makeHot(l)

	require.Equal(t, "confirmed", sys.send("POST", "/"+l.ID+"/disable", fields{"reason": "spam"}).Receipt.Status)
	sys.expect(l.Code, 410, "")

	require.Equal(t, "confirmed", sys.send("POST", "/"+l.ID+"/enable", nil).Receipt.Status)
	sys.expect(l.Code, 302, l.URL)
	assert.Equal(t, "hot", sys.visit(sys.edges[0], l.Code).Tier())
}

func TestAFrozenEdgeIsNamedUntilItCatchesUp(t *testing.T) {
	sys := newSystem(t)
	l := sys.create("https://example.com/spam")
	sys.makeHot(l)
	frozen := sys.edges[1]

	frozen.Freeze()
	r := sys.send("POST", "/"+l.ID+"/disable", nil).Receipt
	assert.NotEqual(t, "confirmed", r.Status)
	assert.Equal(t, []string{"edge-2"}, slices.Concat(r.Pending, r.Unreachable))
	assert.Equal(t, 410, sys.visit(sys.edges[0], l.Code).Status)
	assert.Equal(t, 302, sys.visit(frozen, l.Code).Status, "the receipt has its reason")

	sys.awaitSilent("edge-2")
	// The edge registry is in the database, so it survives a restart.
	sys.restartControl()
	assert.Equal(
		t,
		testbed.Receipt{Seq: r.Seq, Status: "partial", Pending: []string{}, Unreachable: []string{"edge-2"}},
		sys.receipt(r.Seq),
	)
	assert.Equal(t, "confirmed", sys.receipt(l.Receipt.Seq).Status)
	assert.Equal(t, int64(1), sys.registeredEdges()[1].Lag)

	frozen.Thaw()
	sys.awaitConfirmed(r)
	sys.expect(l.Code, 410, "")
}

func TestAnEdgeWhoseNginxHangsDoesNotAcknowledge(t *testing.T) {
	sys := newSystem(t)
	sys.disruptsProcesses = true
	l := sys.create("https://example.com/old")
	sys.makeHot(l)

	sys.edges[0].SignalNginx(syscall.SIGSTOP)
	var r testbed.Receipt
	destinations := []string{
		"https://example.com/a", "https://example.com/b", "https://example.com/c", "https://example.com/new",
	}
	for _, url := range destinations {
		r = sys.send("PATCH", "/"+l.ID, fields{"url": url}).Receipt
		assert.Equal(t, "pending", r.Status)
		assert.Equal(t, []string{"edge-1"}, r.Pending)
	}
	assert.Contains(t, sys.edges[0].Log(), "update nginx's shared memory", "the agent has given up on an update")
	assert.Equal(t, l.Receipt.Seq, sys.status(sys.edges[0]).Acked)

	// The updates that the agent gave up on now arrive after all.
	sys.edges[0].SignalNginx(syscall.SIGCONT)
	sys.awaitConfirmed(r)
	sys.expect(l.Code, 302, "https://example.com/new")
}

func TestChangesReachTheEdgesWithoutNATS(t *testing.T) {
	sys := newSystem(t)
	l := sys.create("https://example.com/spam")
	sys.makeHot(l)

	sys.NATS.Stop()
	r := sys.send("POST", "/"+l.ID+"/disable", nil).Receipt
	assert.NotEqual(t, "confirmed", r.Status, "no acknowledgement can have come")
	fresh := sys.send("POST", "", fields{"url": "https://example.com/fresh"})
	for _, e := range sys.edges {
		sys.eventually("the edge has read the log", func() bool { return sys.status(e).Acked >= fresh.Receipt.Seq })
	}
	sys.expect(l.Code, 410, "")
	sys.expect(fresh.Code, 302, fresh.URL)

	sys.start(sys.NATS.Process)
	sys.awaitConfirmed(fresh.Receipt)
}

func TestALongOutageOfNATSDoesNotEmptyTheRegistry(t *testing.T) {
	sys := newSystem(t, "--max-stale=2s")
	sys.NATS.Stop()
	for stopped := time.Now(); time.Since(stopped) < 7*time.Second; time.Sleep(200 * time.Millisecond) {
		require.NotEqual(t, "confirmed", sys.send("POST", "", fields{"url": "https://example.com/"}).Receipt.Status)
	}
}

func TestAStoppedEdgeStaysRegisteredUnlessItIsEphemeralOrRemoved(t *testing.T) {
	sys := newSystem(t)
	passing := sys.startEdge("passing", "--ephemeral")
	l := sys.create("https://example.com/")
	sys.makeHot(l)
	require.Len(t, sys.registeredEdges(), 3)

	passing.Stop()
	assert.Len(t, sys.registeredEdges(), 2)
	assert.NoFileExists(t, passing.StorePath("links"))

	remove := func() error {
		return sys.control.Call(t.Context(), "DELETE", "/api/v1/edges/"+sys.registeredEdges()[1].ID, nil, nil)
	}
	assert.Equal(t, "edge_live", problem.Code(remove()))
	sys.edges[1].Stop()
	sys.awaitSilent("edge-2")
	r := sys.send("POST", "/"+l.ID+"/disable", nil).Receipt
	assert.Equal(
		t,
		testbed.Receipt{Seq: r.Seq, Status: "partial", Pending: []string{}, Unreachable: []string{"edge-2"}},
		r,
	)
	require.NoError(t, remove())
	assert.Equal(t, "confirmed", sys.receipt(r.Seq).Status)

	sys.start(sys.edges[1].Process)
	sys.eventually("it has joined again", func() bool { return len(sys.registeredEdges()) == 2 })
	sys.awaitTiers(sys.edges[1])
	sys.awaitConfirmed(r)
	assert.Equal(t, 410, sys.visit(sys.edges[1], l.Code).Status)
}

func TestAnEdgeThatIsUnregisteredStopsAnswering(t *testing.T) {
	sys := newSystem(t)
	e := sys.edges[1]
	l := sys.create("https://example.com/")
	sys.makeHot(l)
	e.Stop()
	e.Env = append(e.Env, "EDGELINK_NATS=nats://edgelink:outdated@"+sys.NATS.Addr)
	sys.start(e.Process)
	sys.awaitSilent(e.Name)
	sys.expect(l.Code, 302, l.URL)

	require.NoError(t, sys.control.Call(t.Context(), "DELETE", "/api/v1/edges/"+sys.status(e).ID, nil, nil))
	sys.eventually("it has seen that", func() bool { return sys.visit(e, l.Code).Status == 503 })
	assert.Equal(t, 503, sys.visit(e, "-/health").Status)
}

func TestANewEdgeServesNothingUntilItIsRegistered(t *testing.T) {
	sys := newSystem(t)
	l := sys.create("https://example.com/")
	sys.control.Stop()

	e, err := sys.AddEdge("late", testbed.FreeAddr())
	require.NoError(t, err)
	require.NoError(t, e.Launch())
	sys.eventually("it says what it waits for", func() bool {
		return strings.Contains(e.Log(), "has registered this edge")
	})
	assert.Equal(t, 503, sys.visit(e, l.Code).Status)
	assert.Equal(t, 503, sys.visit(e, "-/health").Status)

	sys.start(sys.control.Process)
	sys.eventually("it serves", func() bool { return sys.visit(e, l.Code).Status == 302 })
	assert.Len(t, sys.registeredEdges(), 3)
}

func TestControlPlanesShareOneLogAndTakeOverEachOthersJobs(t *testing.T) {
	sys := newDirectSystem(t)
	second, err := sys.StartControl(t.Context(), "control-2", testbed.FreeAddr(), "--domain=sho.rt")
	require.NoError(t, err)

	links := make([]testbed.Link, 600)
	sys.inParallel(len(links), 16, func(i int) (err error) {
		links[i], err = []*testbed.Control{sys.control, second}[i%2].Link(t.Context(), "POST", "", fields{
			"url": "https://example.com/",
		})
		return err
	})
	codes := map[string]bool{}
	seqs := map[string]bool{}
	for _, l := range links {
		codes[l.Code] = true
		seqs[l.ID] = true
		sys.awaitConfirmed(l.Receipt)
		sys.expect(l.Code, 302, l.URL)
	}
	assert.Len(t, codes, len(links))
	assert.Len(t, seqs, len(links))

	// The killed control plane held the lease.
	sys.control.Kill()
	sys.control = second
	sys.awaitInRedis(sys.redis(), sys.create("https://example.com/after"))
}
