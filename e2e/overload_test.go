package e2e

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/internal/testbed"
)

// A rush is first visits to an edge, each to a link of its own.
type rush struct {
	*world
	edge     *testbed.Edge
	cold     []testbed.Link
	visitors errgroup.Group
	refused  atomic.Pointer[testbed.Link]
}

// To nginx, a frozen agent is one that gets no CPU.
func newRush(t *testing.T) *rush {
	w := newWorld(t, "--nginx-workers=1", "--max-misses=0")
	return &rush{world: w, edge: w.edges[0], cold: w.createMany(1000)}
}

// arrive sends visitors, who must be either redirected or refused.
func (r *rush) arrive(n int) {
	require.GreaterOrEqual(r, len(r.cold), n, "no visit was refused")
	for _, l := range r.cold[:n] {
		r.visitors.Go(func() error {
			reply, err := r.edge.Visit(r.Context(), l.Code)
			if err == nil && reply.Status == 503 && reply.Header.Get("Retry-After") != "" {
				r.refused.Store(&l)
			} else if err == nil && reply.Location() != l.URL {
				err = fmt.Errorf("/%s: status %d", l.Code, reply.Status)
			}
			return err
		})
	}
	r.cold = r.cold[n:]
}

func TestAnOverloadedEdgeRefusesFirstVisitsAndServesTheRest(t *testing.T) {
	w := newRush(t)
	e := w.edge
	hot := w.create("https://example.com/hot")
	w.heat(hot)

	e.Freeze()
	w.arrive(64)
	w.eventually("nginx refuses a first visit", func() bool { w.arrive(2); return w.refused.Load() != nil })
	assert.Equal(t, "hot", w.visit(e, hot.Code).Tier())
	again := *w.refused.Load()
	retried := make(chan testbed.Reply, 1)
	go func() { r, _ := e.Visit(w.Context(), again.Code); retried <- r }()
	e.Thaw()

	require.NoError(t, w.visitors.Wait(), "those who were let in are redirected")
	assert.Equal(t, again.URL, (<-retried).Location(), "and so is one who tries again")
	w.eventually(
		"the refusals are counted",
		func() bool { return w.metric(e.AdminURL, `requests_total{status="503",tier="refused"}`) > 0 },
	)
	w.visitAll(e, 500, 404, func(i int) string { return fmt.Sprint("x_", i) })
}

// Visitors who wait for their answers before they send more make a queue that is never long, and never ends.
func TestAnEdgeThatStaysBehindRefusesFirstVisits(t *testing.T) {
	w := newRush(t)
	for w.refused.Load() == nil {
		w.edge.Freeze()
		w.arrive(64)
		time.Sleep(400 * time.Millisecond)
		w.arrive(4)
		time.Sleep(100 * time.Millisecond)
		w.edge.Thaw()
		require.NoError(t, w.visitors.Wait())
	}
}
