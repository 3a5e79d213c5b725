package e2e

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/testbed"
)

// To nginx, a frozen agent is one that gets no CPU.
func TestAnOverloadedEdgeRefusesFirstVisitsAndServesTheRest(t *testing.T) {
	w := newWorld(t, "--nginx-workers=1")
	e, links := w.edges[0], w.createMany(500)
	hot, cold := links[0], links[1:]
	w.heat(hot)

	var (
		visitors sync.WaitGroup
		refused  atomic.Pointer[testbed.Link]
		failures = make([]error, len(cold))
	)
	visit := func(ctx context.Context, l testbed.Link) error {
		r, err := e.Visit(ctx, l.Code)
		if err == nil && r.Status == 503 && r.Header.Get("Retry-After") != "" {
			refused.Store(&l)
		} else if err == nil && r.Location() != l.URL {
			err = fmt.Errorf("/%s: status %d", l.Code, r.Status)
		}
		return err
	}
	next := 0
	arrive := func(n int) {
		for end := min(next+n, len(cold)); next < end; next++ {
			i := next
			visitors.Go(func() { failures[i] = visit(w.Context(), cold[i]) })
		}
	}

	e.Freeze()
	arrive(64)
	w.eventually("nginx refuses a first visit", func() bool { arrive(2); return refused.Load() != nil })
	assert.Equal(t, "hot", w.visit(e, hot.Code).Tier())
	again, retried := *refused.Load(), make(chan testbed.Reply, 1)
	go func() { r, _ := e.Visit(w.Context(), again.Code); retried <- r }()
	e.Thaw()

	visitors.Wait()
	for _, err := range failures {
		require.NoError(t, err, "those who were let in are redirected")
	}
	assert.Equal(t, again.URL, (<-retried).Location(), "and so is one who tries again")
	w.eventually("the refusals are counted", func() bool { return w.metric(e.AdminURL, `requests_total{status="503",tier="refused"}`) > 0 })
	w.visitAll(e, 500, 404, func(i int) string { return fmt.Sprint("x_", i) })
}
