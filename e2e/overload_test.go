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

// A firstVisitRun sends visits to an edge, each to a link that has not been visited before.
type firstVisitRun struct {
	*system
	edge     *testbed.Edge
	cold     []testbed.Link
	visitors errgroup.Group
	refused  atomic.Pointer[testbed.Link]
}

// newFirstVisitRun starts a system with unvisited links. The tests overload its edge by freezing the agent, which to
// nginx is the same as an agent that gets no CPU.
func newFirstVisitRun(t *testing.T) *firstVisitRun {
	sys := newSystem(t, "--nginx-workers=1", "--max-misses=0", hotSetOnly)
	return &firstVisitRun{system: sys, edge: sys.edges[0], cold: sys.createMany(1000)}
}

// sendVisits starts n visits, each of which must be either redirected or refused.
func (r *firstVisitRun) sendVisits(n int) {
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
	sys := newFirstVisitRun(t)
	e := sys.edge
	hot := sys.create("https://example.com/hot")
	sys.makeHot(hot)

	e.Freeze()
	sys.sendVisits(64)
	sys.eventually("nginx refuses a first visit", func() bool {
		sys.sendVisits(2)
		return sys.refused.Load() != nil
	})
	assert.Equal(t, "hot", sys.visit(e, hot.Code).Tier())
	again := *sys.refused.Load()
	e.Thaw()

	require.NoError(t, sys.visitors.Wait(), "those who were let in are redirected")
	sys.awaitAnswer(e, again.Code, 302, again.URL)
	sys.eventually("the refusals are counted", func() bool {
		return sys.metric(e.AdminURL, `requests_total{status="503",tier="refused"}`) > 0
	})
	for i := range 100 {
		sys.awaitAnswer(e, fmt.Sprint("x_", i), 404, "")
	}
}

// Visitors who wait for each answer before they send another request make a queue that stays short but never empties.
func TestAnEdgeThatStaysBehindRefusesFirstVisits(t *testing.T) {
	sys := newFirstVisitRun(t)
	for sys.refused.Load() == nil {
		sys.edge.Freeze()
		sys.sendVisits(64)
		time.Sleep(400 * time.Millisecond)
		sys.sendVisits(4)
		time.Sleep(100 * time.Millisecond)
		sys.edge.Thaw()
		require.NoError(t, sys.visitors.Wait())
	}
}
