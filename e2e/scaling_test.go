package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

func TestAnEdgeIsReadyOnlyWhenWarmAndUntilItDrains(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	l := sys.create("https://example.com/")
	sys.control.Stop()
	for _, name := range []string{"one", "two"} {
		e, err := sys.AddEdge(name, testbed.FreeAddr(), "--name=", "--ephemeral", "--drain=3s", "--nginx-workers=1")
		require.NoError(t, err)
		e.Ready = testbed.Answers(e.AdminURL + "/healthz")
		sys.start(e.Process)
		sys.edges = append(sys.edges, e)
	}
	sys.expect("-/ready", 503, "")

	sys.start(sys.control.Process)
	for _, e := range sys.edges {
		sys.eventually("it is ready", func() bool { return sys.visit(e, "-/ready").Status == 200 })
		s := sys.status(e)
		assert.True(t, s.FilterBytes > 0 && s.UsesRedis, "%+v", s)
		assert.Zero(t, s.LogLines, "a check is no visit")
	}
	registered := sys.registeredEdges()
	require.Len(t, registered, 2)
	assert.NotEqual(t, registered[0].Name, registered[1].Name)

	leaving := sys.edges[0]
	leaving.Signal(syscall.SIGTERM)
	sys.eventually("it drains", func() bool { return sys.visit(leaving, "-/ready").Body == "draining\n" })
	sys.expect(l.Code, 302, l.URL)
	assert.Zero(t, leaving.ExitCode())
	assert.Len(t, sys.registeredEdges(), 1)
	sys.awaitClicks(l, 2)
}

func TestAnEdgeKeepsToItsBudgetOfConnections(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	links := sys.createMany(200)
	// Simultaneous lookups share a query. These lookups start one by one, while earlier ones are still running.
	e := sys.startEdge(
		"edge",
		"--nginx=false",
		"--redis=",
		"--mysql-connections=4",
		"--mysql="+sys.delayedDSN(50*time.Millisecond),
	)
	arrival := time.Tick(5 * time.Millisecond)
	sys.inParallel(len(links), len(links), func(i int) error {
		<-arrival
		r, err := e.Visit(t.Context(), links[i].Code)
		if err == nil && r.Status != 302 && r.Status != 503 {
			err = fmt.Errorf("status %d", r.Status)
		}
		return err
	})
	assert.Contains(
		t,
		[]int{2, 3, 4},
		sys.queryInt(`SELECT COUNT(*) FROM information_schema.processlist WHERE user = 'edge'`),
	)
}

// delayedDSN returns a DSN for an edge that goes through a proxy, which delays each response of the database.
func (sys *system) delayedDSN(delay time.Duration) string {
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	proxy := toxiproxy.NewProxy(server, "distant", testbed.FreeAddr(), sys.MySQL.Addr)
	_, err := proxy.Toxics.AddToxicJson(
		strings.NewReader(fmt.Sprintf(`{"type": "latency", "attributes": {"latency": %d}}`, delay.Milliseconds())),
	)
	require.NoError(sys, err)
	require.NoError(sys, proxy.Start())
	sys.Cleanup(proxy.Stop)
	return strings.ReplaceAll(sys.MySQL.ReadOnlyDSN("edgelink"), sys.MySQL.Addr, proxy.Listen)
}

func TestAnEdgeSkipsNewFieldsAndConfirmsNothingOfANewerVersion(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	e := sys.startEdge("older", "--nginx=false")
	l := sys.create("https://example.com/")
	// rewritten makes an edit that the edge can only read from the log, as a later release would write it.
	rewritten := func(url, head string) testbed.Receipt {
		e.Stop()
		r := sys.send("PATCH", "/"+l.ID, fields{"url": url}).Receipt
		sys.exec(
			sys.MySQL,
			fmt.Sprintf(`UPDATE changes SET body = REPLACE(body, '{"v":1,', '%s') WHERE seq = %d`, head, r.Seq),
		)
		require.Equal(t, 1, sys.queryInt(fmt.Sprintf(`SELECT COUNT(*) FROM changes WHERE body LIKE '%s%%'`, head)))
		require.NoError(t, e.Launch())
		return r
	}
	sys.awaitConfirmed(rewritten(secret, `{"v":1,"later":[1],`))
	sys.awaitTiers(e)
	sys.expect(l.Code, 302, secret)

	r := rewritten("https://example.com/newer", `{"v":2,`)
	sys.eventually("it asks to be upgraded", func() bool { return strings.Contains(e.Log(), "upgrade it") })
	assert.NotEqual(t, "confirmed", sys.receipt(r.Seq).Status)
}
