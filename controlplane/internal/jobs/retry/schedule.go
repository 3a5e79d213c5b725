package retry

import (
	"math/rand/v2"
	"time"
)

// maxJitter is the largest fraction of a wait that jitter takes off. Jitter keeps the rows that failed together from
// being retried together. It only shortens a wait, so that no documented maximum is exceeded.
const maxJitter = 0.1

// A Schedule says how long to wait after each failure in a row, and when to give up. The zero Schedule gives up
// after the first failure.
type Schedule struct {
	waits      []time.Duration
	repeatLast bool
}

// Limited returns a schedule that retries once after each of the waits, and then gives up.
func Limited(waits ...time.Duration) Schedule { return Schedule{waits: waits} }

// Constant returns a schedule that always has the same wait, and never gives up.
func Constant(wait time.Duration) Schedule { return Exponential(wait, wait) }

// Exponential returns a schedule whose wait doubles from first up to limit, and that never gives up.
func Exponential(first, limit time.Duration) Schedule {
	var waits []time.Duration
	for wait := first; wait > 0 && wait < limit; wait *= 2 {
		waits = append(waits, wait)
	}
	return Schedule{waits: append(waits, limit), repeatLast: true}
}

// Wait returns the wait, with jitter, after a number of failures in a row, of which the first is 1. It returns false
// if the schedule gives up.
func (s Schedule) Wait(failures int) (wait time.Duration, retry bool) {
	failures = max(failures, 1)
	if failures > len(s.waits) && !s.repeatLast {
		return 0, false
	}
	wait = s.waits[min(failures, len(s.waits))-1]
	jitter := time.Duration(rand.Float64() * maxJitter * float64(wait))
	return wait - jitter, true
}
