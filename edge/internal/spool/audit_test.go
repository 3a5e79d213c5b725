package spool

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyClicksThatAreMissingWhileTheDiskIsFullCountAsLost(t *testing.T) {
	const start = 1_700_000_000
	hot := map[int64]int64{}
	a := &audit{
		next:      start,
		hotClicks: func(_ context.Context, second int64) (int64, error) { return hot[second], nil },
	}
	now := int64(start)
	lost := int64(0)
	// pass simulates one second: the redirects served by Lua and by the agent, and the lines that reach the log.
	pass := func(diskFull bool, byLua, byAgent int64, loggedTiers ...string) {
		hot[now] = byLua
		for range byAgent {
			a.countServed(now)
		}
		for _, tier := range loggedTiers {
			line := strings.NewReplacer("1700000000", fmt.Sprint(now), "redis", tier).Replace(version1Line)
			a.countLogged(readOutcome([]byte(line)))
		}
		lost += a.countLost(t.Context(), now, diskFull)
		now++
	}
	rest := func() {
		for range 2 * settleSeconds {
			pass(false, 0, 0)
		}
	}

	pass(false, 1, 2, "", "db") // A visitor has hung up.
	rest()
	assert.Zero(t, lost)

	pass(false, 2, 1, "", "cache") // the rest was still in nginx's buffer
	pass(true, 0, 0, "db")         // The visit is logged in a later second than it was served in.
	pass(true, 10, 5)
	pass(false, 1, 0) // nginx has not tried again yet.
	pass(false, 1, 0, "")
	rest()
	assert.Equal(t, int64(2-1+15+1), lost)
}
