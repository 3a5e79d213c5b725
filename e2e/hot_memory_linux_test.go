package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTenThousandLongHotLinksAddUnder100MB(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	long := func(i int) string { return fmt.Sprintf("https://example.com/%05d/%s", i, strings.Repeat("a", 8000)) }
	links, err := sys.control.CreateMany(t.Context(), 10_000, func(i int) fields { return fields{"url": long(i)} })
	require.NoError(t, err)
	e := sys.startEdge("edge")
	before := statusBytes(t, e.PID(), "VmRSS")

	const visitsEach = 4
	sys.inParallel(visitsEach*len(links), 8, func(i int) error {
		reply, err := e.Visit(t.Context(), links[i/visitsEach].Code)
		if err == nil && reply.Location() != long(i/visitsEach) {
			return fmt.Errorf("visit %d got status %d", i, reply.Status)
		}
		return err
	})
	sys.eventually("the hot set fills", func() bool { return sys.status(e).HotLinks >= 500 })

	added := statusBytes(t, e.PID(), "VmHWM") - before
	t.Logf("%d hot links added %d MB", sys.status(e).HotLinks, added/1_000_000)
	if os.Getenv("EDGELINK_TEST_RACE") == "" { // The race detector takes several times the memory.
		assert.LessOrEqual(t, added, uint64(100_000_000))
	}
}
