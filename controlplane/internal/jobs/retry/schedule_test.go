package retry

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func assertJittered(t *testing.T, want, got time.Duration) {
	t.Helper()
	assert.LessOrEqual(t, got, want)
	assert.GreaterOrEqual(t, got, want*9/10)
}

func TestAScheduleGivesTheWaitAfterEachFailure(t *testing.T) {
	exponential := Exponential(time.Second, 30*time.Second)
	limited := Limited(5*time.Second, time.Hour)
	tests := []struct {
		name     string
		schedule Schedule
		failures int
		// want is zero where the schedule gives up.
		want time.Duration
	}{
		{name: "exponential starts at the first wait", schedule: exponential, failures: 1, want: time.Second},
		{name: "exponential doubles", schedule: exponential, failures: 5, want: 16 * time.Second},
		{name: "exponential stops at the limit", schedule: exponential, failures: 6, want: 30 * time.Second},
		{name: "exponential never gives up", schedule: exponential, failures: 1 << 30, want: 30 * time.Second},
		{name: "constant", schedule: Constant(time.Minute), failures: 9, want: time.Minute},
		{name: "limited starts at the first wait", schedule: limited, failures: 1, want: 5 * time.Second},
		{name: "limited uses the last wait", schedule: limited, failures: 2, want: time.Hour},
		{name: "limited gives up after the last wait", schedule: limited, failures: 3},
		{name: "a count below one is the first failure", schedule: limited, failures: -1, want: 5 * time.Second},
		{name: "the zero schedule gives up at once", failures: 1},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			wait, retry := test.schedule.Wait(test.failures)
			assert.Equal(t, test.want > 0, retry)
			assertJittered(t, test.want, wait)
		})
	}
}

func TestJitterSpreadsWaitsAndNeverLengthensOne(t *testing.T) {
	seen := map[time.Duration]bool{}
	for range 1000 {
		wait, _ := Constant(100 * time.Second).Wait(1)
		assertJittered(t, 100*time.Second, wait)
		seen[wait.Truncate(time.Second)] = true
	}
	assert.GreaterOrEqual(t, len(seen), 10, "the waits fall in every second from 90 to 99")
}
