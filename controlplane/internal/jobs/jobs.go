// Package jobs runs periodic background work on one control plane at a time. The leader is elected with a
// lease in the database. The package also stores the jobs' checkpoints.
package jobs

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/packed"
	"github.com/edgelink/edgelink/internal/retrylog"
)

// wakeDelay is the time between a wake-up and the job's run.
const wakeDelay = 50 * time.Millisecond

// A Job is work that is repeated. A process can be frozen past the end of its lease, so Do must stay
// correct while another control plane runs the same job.
type Job struct {
	Name  string
	Every time.Duration
	// UpTo, if set, lets the pause after a slow run grow from Every up to this
	// length, so that the job runs about a twentieth of the time.
	UpTo time.Duration
	// Wake, if set, starts the next run early. The run starts after a short delay, so that it serves
	// many wake-ups at once and does not compete with the request that caused them.
	Wake <-chan struct{}
	Do   func(context.Context) error
}

// A Waker is a channel for a job's Wake.
type Waker chan struct{}

// NewWaker returns a Waker that remembers one wake-up until the job receives it.
func NewWaker() Waker { return make(Waker, 1) }

// Wake asks for an early run of the job. It never blocks.
func (w Waker) Wake() {
	select {
	case w <- struct{}{}:
	default:
	}
}

// Until returns a job's Do that repeats a step until the step reports that there is no more work.
func Until(step func(context.Context) (more bool, err error)) func(context.Context) error {
	return func(ctx context.Context) error {
		for {
			more, err := step(ctx)
			if err != nil || !more {
				return err
			}
			// The pause lets other writers take the lock on a SQLite file.
			if !loop.Sleep(ctx, wakeDelay) {
				return nil
			}
		}
	}
}

// Run competes for the lease until ctx ends, and runs the jobs while it holds the lease.
func Run(ctx context.Context, d *db.DB, log *slog.Logger, jobs ...Job) {
	jobs = slices.Concat(jobs, []Job{
		{Name: "log the items that are set aside", Every: 500 * time.Millisecond, Do: func(ctx context.Context) error {
			return quarantine.LogNew(ctx, d, log)
		}},
		{Name: "prune the quarantine", Every: time.Minute, Do: func(ctx context.Context) error {
			return quarantine.Prune(ctx, d)
		}},
	})
	l := lease{db: d, holder: rand.Text()}
	defer l.release(ctx, log)
	failures := retrylog.New(log, "hold the lease for background jobs")
	renewLease := func() bool {
		held, err := l.renew(ctx)
		failures.Record(ctx, err)
		return held
	}

	for ok := true; ok; ok = loop.Sleep(ctx, renewEvery) {
		if !renewLease() {
			continue
		}
		leaderCtx, end := context.WithCancel(ctx)
		var running sync.WaitGroup
		for _, job := range jobs {
			running.Go(func() { job.repeat(leaderCtx, d, log) })
		}
		for held := true; held; {
			held = loop.Sleep(ctx, renewEvery) && renewLease()
		}
		end()
		running.Wait()
	}
}

var badJobs = quarantine.Queue{Name: "jobs", MaxWait: time.Minute}

// repeat runs the job until ctx ends. If the job panics, or meets data that it cannot read, it is postponed
// with exponential backoff. The other jobs are not affected.
func (j Job) repeat(ctx context.Context, d *db.DB, log *slog.Logger) {
	failures := retrylog.New(log, j.Name)
	postponed := false
	for ok := true; ok; {
		start := time.Now()
		err := loop.Recover(func() error { return j.Do(ctx) })
		if err == nil && postponed {
			err = badJobs.Release(ctx, d, j.Name)
			postponed = err != nil
		}
		if err == nil {
			failures.Record(ctx, nil)
			ok = Await(ctx, max(j.Every, min(20*time.Since(start), j.UpTo)), j.Wake)
			continue
		}
		var retryAt time.Time
		if quarantine.IsPoison(err) || errors.Is(err, packed.ErrNewer) {
			retryAt, err = badJobs.Postpone(ctx, d, j.Name, err)
			postponed = true
		}
		failures.Record(ctx, err)
		ok = loop.Sleep(ctx, max(min(j.Every, time.Minute), time.Until(retryAt)))
	}
}

// Await is a [loop.Sleep] that a wake-up cuts short. It returns false if ctx has ended.
func Await(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	case <-wake:
		return loop.Sleep(ctx, wakeDelay)
	}
	return ctx.Err() == nil
}
