package retry

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/loop"
)

var errDatabase = errors.New("the database is down")

// runScript runs a worker whose attempts have the given results, followed by Drained. It returns the time between each
// attempt and the next, or the worker's end.
func runScript(t *testing.T, w Worker, results ...Result) (pauses []time.Duration) {
	var times []time.Time
	w.Attempt = func(context.Context) (Result, error) {
		if len(times) == len(results) {
			return Result{Status: Drained}, nil
		}
		times = append(times, time.Now())
		return results[len(times)-1], nil
	}
	require.NoError(t, w.Run(t.Context()))
	times = append(times, time.Now())
	for i := 1; i < len(times); i++ {
		pauses = append(pauses, times[i].Sub(times[i-1]))
	}
	return pauses
}

func TestAWorkerPausesAsItsResultsAndItsBackoffSay(t *testing.T) {
	const s = time.Second
	failed := Result{Status: Failed}
	paced := Result{Status: Succeeded, Pause: 4 * s}
	backsOff := Worker{Backoff: Exponential(s, 4*s)}
	tests := map[string]struct {
		worker  Worker
		results []Result
		want    []time.Duration
	}{
		"failures in a row back off up to the limit": {
			worker:  backsOff,
			results: []Result{failed, failed, failed, failed},
			want:    []time.Duration{s, 2 * s, 4 * s, 4 * s},
		},
		"a success resets the backoff": {
			worker:  backsOff,
			results: []Result{failed, failed, {Status: Succeeded}, failed},
			want:    []time.Duration{s, 2 * s, 0, s},
		},
		"a deferred attempt leaves the backoff as it is": {
			worker:  backsOff,
			results: []Result{failed, {Status: Deferred, Pause: s / 5}, failed},
			want:    []time.Duration{s, s / 5, 2 * s},
		},
		"the longer of the pause and the backoff counts": {
			worker:  backsOff,
			results: []Result{{Status: Failed, Pause: time.Minute}, {Status: Failed, Pause: s}},
			want:    []time.Duration{time.Minute, 2 * s},
		},
		"a worker that gives up still pauses, and makes no further attempt": {
			results: []Result{{Status: Failed, Pause: 3 * s}, paced},
			want:    []time.Duration{3 * s},
		},
		"no attempt starts after the turn": {
			worker:  Worker{MaxTurn: 10 * s},
			results: []Result{paced, paced, paced, paced},
			want:    []time.Duration{4 * s, 4 * s, 4 * s},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pauses := runScript(t, test.worker, test.results...)
				require.Len(t, pauses, len(test.want))
				for i, want := range test.want {
					assertJittered(t, want, pauses[i])
					assert.GreaterOrEqual(t, pauses[i], test.results[i].Pause, "a pause has no jitter")
				}
			})
		})
	}
}

// A partition is a fake one, whose worker makes a single attempt.
type partition struct {
	takes    time.Duration
	err      error
	attempts atomic.Int64
	running  atomic.Bool
}

func (p *partition) attempt(ctx context.Context) (Result, error) {
	p.attempts.Add(1)
	p.running.Store(true)
	defer p.running.Store(false)
	loop.Sleep(ctx, p.takes)
	return Result{Status: Drained}, p.err
}

// queueOf returns a queue that polls every second, and whose partitions are always due.
func queueOf(partitions ...*partition) Queue {
	return Queue{
		Due: func(context.Context) (map[int64]Worker, error) {
			due := map[int64]Worker{}
			for i, p := range partitions {
				due[int64(i)] = Worker{Attempt: p.attempt}
			}
			return due, nil
		},
		Isolate:   func(_ context.Context, _ int64, work func() error) error { return work() },
		PollEvery: time.Second,
	}
}

func runFor(t *testing.T, q Queue, d time.Duration) error {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	return q.Run(ctx)
}

func TestASlowPartitionIsClaimedOnceAndDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := &partition{takes: time.Hour}
		fast := &partition{}
		require.NoError(t, runFor(t, queueOf(slow, fast), 4500*time.Millisecond))
		assert.EqualValues(t, 1, slow.attempts.Load())
		assert.EqualValues(t, 5, fast.attempts.Load())
		assert.False(t, slow.running.Load(), "Run waits for its workers")
	})
}

func TestNoMoreThanMaxWorkersRunAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		partitions := []*partition{{takes: time.Minute}, {takes: time.Minute}, {takes: time.Minute}}
		q := queueOf(partitions...)
		q.MaxWorkers = 2
		started := func() (n int) {
			for _, p := range partitions {
				if p.attempts.Load() > 0 {
					n++
				}
			}
			return n
		}
		time.AfterFunc(59*time.Second, func() { assert.Equal(t, 2, started()) })
		time.AfterFunc(61*time.Second, func() { assert.Equal(t, 3, started()) })
		require.NoError(t, runFor(t, q, 62*time.Second))
	})
}

func TestAWakeUpStartsTheNextPollEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &partition{}
		wake := make(chan struct{}, 1)
		q := queueOf(p)
		q.Wake = wake
		wake <- struct{}{}
		require.NoError(t, runFor(t, q, 2*wakeDelay))
		assert.EqualValues(t, 2, p.attempts.Load())
	})
}

func TestAPartitionThatIsSetAsideStopsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		healthy := &partition{}
		q := queueOf(healthy, &partition{err: errors.New("damaged")})
		var setAside [2]atomic.Bool
		q.Isolate = func(_ context.Context, id int64, work func() error) error {
			setAside[id].Store(work() != nil)
			return nil
		}
		require.NoError(t, runFor(t, q, 2500*time.Millisecond))
		assert.EqualValues(t, 3, healthy.attempts.Load())
		assert.False(t, setAside[0].Load())
		assert.True(t, setAside[1].Load())
	})
}

func TestAnErrorThatIsNotIsolatedStopsAllWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		q := queueOf(&partition{takes: time.Hour}, &partition{err: errDatabase})
		require.ErrorIs(t, runFor(t, q, time.Hour), errDatabase)
		assert.Zero(t, time.Since(start))
	})
}

func TestAFailedPollStopsAllWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		q := queueOf(&partition{takes: time.Hour})
		due := q.Due
		q.Due = func(ctx context.Context) (map[int64]Worker, error) {
			if time.Since(start) > 0 {
				return nil, errDatabase
			}
			return due(ctx)
		}
		require.ErrorIs(t, runFor(t, q, time.Hour), errDatabase)
		assert.Equal(t, time.Second, time.Since(start))
	})
}
