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
	w := newStack(t)
	l := w.create("https://example.com/")
	w.control.Stop()
	for _, name := range []string{"one", "two"} {
		e, err := w.AddEdge(name, testbed.FreeAddr(), "--name=", "--ephemeral", "--drain=3s", "--nginx-workers=1")
		require.NoError(t, err)
		e.Ready = testbed.Answers(e.AdminURL + "/healthz")
		w.start(e.Process)
		w.edges = append(w.edges, e)
	}
	w.expect("-/ready", 503, "")

	w.start(w.control.Process)
	for _, e := range w.edges {
		w.eventually("it is ready", func() bool { return w.visit(e, "-/ready").Status == 200 })
		s := w.status(e)
		assert.True(t, s.FilterBytes > 0 && s.UsesRedis, "%+v", s)
		assert.Zero(t, s.LogLines, "a check is no visit")
	}
	registered := w.register()
	require.Len(t, registered, 2)
	assert.NotEqual(t, registered[0].Name, registered[1].Name)

	leaving := w.edges[0]
	leaving.Signal(syscall.SIGTERM)
	w.eventually("it drains", func() bool { return w.visit(leaving, "-/ready").Body == "draining\n" })
	w.expect(l.Code, 302, l.URL)
	assert.Zero(t, leaving.ExitCode())
	assert.Len(t, w.register(), 1)
	w.counted(l, 2)
}

func TestAnEdgeKeepsToItsBudgetOfConnections(t *testing.T) {
	w := newStack(t)
	links := w.createMany(200)
	// Look-ups that come together share a query. These come one by one, while earlier ones are still on their way.
	e := w.join(
		"edge",
		"--nginx=false",
		"--redis=",
		"--mysql-connections=4",
		"--mysql="+w.distantDatabase(50*time.Millisecond),
	)
	arrival := time.Tick(5 * time.Millisecond)
	w.inParallel(len(links), len(links), func(i int) error {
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
		w.number(`SELECT COUNT(*) FROM information_schema.processlist WHERE user = 'edge'`),
	)
}

// distantDatabase returns an edge's DSN, by which each answer comes late.
func (w *world) distantDatabase(delay time.Duration) string {
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	proxy := toxiproxy.NewProxy(server, "distant", testbed.FreeAddr(), w.MySQL.Addr)
	_, err := proxy.Toxics.AddToxicJson(
		strings.NewReader(fmt.Sprintf(`{"type": "latency", "attributes": {"latency": %d}}`, delay.Milliseconds())),
	)
	require.NoError(w, err)
	require.NoError(w, proxy.Start())
	w.Cleanup(proxy.Stop)
	return strings.ReplaceAll(w.MySQL.ReadOnlyDSN("edgelink"), w.MySQL.Addr, proxy.Listen)
}

func TestAnEdgePassesOverNewFieldsAndConfirmsNothingOfANewerVersion(t *testing.T) {
	w := newStack(t)
	e := w.join("older", "--nginx=false")
	l := w.create("https://example.com/")
	// rewritten makes an edit that the edge can only read from the log, as a later release would write it.
	rewritten := func(url, head string) testbed.Receipt {
		e.Stop()
		r := w.send("PATCH", "/"+l.ID, fields{"url": url}).Receipt
		w.exec(
			w.MySQL,
			fmt.Sprintf(`UPDATE changes SET body = REPLACE(body, '{"v":1,', '%s') WHERE seq = %d`, head, r.Seq),
		)
		require.Equal(t, 1, w.number(fmt.Sprintf(`SELECT COUNT(*) FROM changes WHERE body LIKE '%s%%'`, head)))
		require.NoError(t, e.Launch())
		return r
	}
	w.awaitConfirmed(rewritten(secret, `{"v":1,"later":[1],`))
	w.awaitTiers(e)
	w.expect(l.Code, 302, secret)

	r := rewritten("https://example.com/newer", `{"v":2,`)
	w.eventually("it asks to be upgraded", func() bool { return strings.Contains(e.Log(), "upgrade it") })
	assert.NotEqual(t, "confirmed", w.receipt(r.Seq).Status)
}
