// Package retry is the retry queue that webhook deliveries, CDN purges and link scans share. It owns the claiming of
// due work, the concurrency, the backoff with jitter, and giving up.
//
// The rows stay in the tables of those three subjects, which keep their SQL. Each table is partitioned by the remote
// service that its rows go to: a webhook, a domain's CDN or a scanner. A [Queue] gives each partition with due rows
// to one [Worker], so that a slow service delays no other. A [Schedule] says when a row or a partition that has
// failed is due again. Each scanner has a job of its own, which runs its worker without a Queue.
//
// Claims are held in memory, because the jobs' lease lets only one control plane run a queue. A row stays in its
// table until its attempt is recorded, so every row is attempted at least once.
package retry

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edgelink/edgelink/internal/loop"
)

// wakeDelay is the time between a wake-up and the next poll, so that one poll serves many wake-ups.
const wakeDelay = 50 * time.Millisecond

// A Queue runs one worker for each partition that has due rows.
type Queue struct {
	// Due returns a worker for each partition that may have due rows, by the partition's id. The queue ignores the
	// worker of a partition that is already claimed.
	Due func(context.Context) (map[int64]Worker, error)
	// Isolate runs the work of one partition. It should set a failing partition aside and return nil, because an
	// error that it returns stops the whole queue.
	Isolate func(ctx context.Context, partition int64, work func() error) error
	// MaxWorkers is how many partitions are worked on at a time. Zero means no limit.
	MaxWorkers int
	// PollEvery is the time between two calls of Due. A message on Wake starts the next call early.
	PollEvery time.Duration
	Wake      <-chan struct{}
}

// Run works on the queue until ctx ends, or until Due or Isolate fails. It returns after all workers have stopped.
func (q Queue) Run(ctx context.Context) error {
	workers, ctx := errgroup.WithContext(ctx)
	if q.MaxWorkers > 0 {
		workers.SetLimit(q.MaxWorkers)
	}
	var claimed sync.Map
	for ctx.Err() == nil {
		due, err := q.Due(ctx)
		if err != nil {
			// The error goes through the group, which cancels the workers and returns only its first error.
			workers.Go(func() error { return err })
			break
		}
		for partition, worker := range due {
			if _, taken := claimed.LoadOrStore(partition, true); taken {
				continue
			}
			workers.Go(func() error {
				defer claimed.Delete(partition)
				return q.Isolate(ctx, partition, func() error { return worker.Run(ctx) })
			})
		}
		q.awaitPoll(ctx)
	}
	return workers.Wait()
}

func (q Queue) awaitPoll(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(q.PollEvery):
	case <-q.Wake:
		loop.Sleep(ctx, wakeDelay)
	}
}

// A Worker works through the due rows of one partition, one batch at a time.
type Worker struct {
	// Attempt reads the next batch of due rows, sends it, and records the outcome in the rows. A failure of the remote
	// service belongs in the result. An error stops the worker.
	Attempt func(context.Context) (Result, error)
	// Backoff pauses the whole partition after a failed attempt. If it gives up, the worker stops, and the next poll
	// may claim the partition again.
	Backoff Schedule
	// MaxTurn, if set, is the time after which the worker starts no more attempts, so that other partitions get a turn.
	MaxTurn time.Duration
}

// A Status says how an attempt went.
type Status int

const (
	// Drained means that the partition has no more work. The worker stops.
	Drained Status = iota
	// Succeeded resets the partition's backoff.
	Succeeded
	// Failed makes the worker back off.
	Failed
	// Deferred means that rows remain, and that the attempt says nothing about the health of the remote service. The
	// backoff stays as it is.
	Deferred
)

// A Result is the outcome of one attempt.
type Result struct {
	Status Status
	// Pause is the shortest time until the partition's next attempt, such as a rate limit or a Retry-After header asks
	// for. Jitter never shortens it, and a worker that gives up keeps its claim until the pause is over.
	Pause time.Duration
}

// Run makes attempts until the partition is drained, the backoff gives up, the turn is over or ctx ends.
func (w Worker) Run(ctx context.Context) error {
	start := time.Now()
	failures := 0
	for {
		result, err := w.Attempt(ctx)
		if err != nil {
			return err
		}
		var backoff time.Duration
		retry := true
		switch result.Status {
		case Drained:
			return nil
		case Succeeded:
			failures = 0
		case Failed:
			failures++
			backoff, retry = w.Backoff.Wait(failures)
		case Deferred:
		}
		running := loop.Sleep(ctx, max(result.Pause, backoff))
		turnOver := w.MaxTurn > 0 && time.Since(start) >= w.MaxTurn
		if !running || !retry || turnOver {
			return nil
		}
	}
}
