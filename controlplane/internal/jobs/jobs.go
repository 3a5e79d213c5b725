// Package jobs runs background work on one control plane at a time: the one
// that holds the lease.
package jobs

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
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

// The holder gives up well before the others may take over: two renewals can
// take renewEvery+renewTimeout between them, and the lease is in whole seconds.
const (
	leaseSeconds = 6
	renewEvery   = time.Second
	renewTimeout = 1500 * time.Millisecond
)

const wakeDelay = 50 * time.Millisecond

// A Job is work that is repeated. A process can be frozen past the end of its
// lease, so Do must be safe, if wasteful, beside a second run.
type Job struct {
	Name  string
	Every time.Duration
	// UpTo, if set, lets a run that was long put off the next by as much as this,
	// so that the job takes about a twentieth of the time.
	UpTo time.Duration
	// Wake, if set, brings the next run forward. It comes a moment later, so
	// that one run serves many wakes and stays out of the way of their cause.
	Wake <-chan struct{}
	Do   func(context.Context) error
}

// A Waker is a channel for a job's Wake.
type Waker chan struct{}

// NewWaker returns one that keeps a wake until the job takes it.
func NewWaker() Waker { return make(Waker, 1) }

// Wake never waits.
func (w Waker) Wake() {
	select {
	case w <- struct{}{}:
	default:
	}
}

// Until makes a job's Do of a step, which is repeated until it has no more to do.
func Until(step func(context.Context) (more bool, err error)) func(context.Context) error {
	return func(ctx context.Context) error {
		for {
			// The pause lets other writers at a SQLite file.
			if more, err := step(ctx); err != nil || !more || !loop.Sleep(ctx, wakeDelay) {
				return err
			}
		}
	}
}

// Run competes for the lease until ctx ends, and runs the jobs while it has it.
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
	report := retrylog.New(log, "hold the lease for background jobs")
	holds := func() bool {
		held, err := l.renew(ctx)
		report.Record(ctx, err)
		return held
	}

	for ok := true; ok; ok = loop.Sleep(ctx, renewEvery) {
		if !holds() {
			continue
		}
		term, end := context.WithCancel(ctx)
		var running sync.WaitGroup
		for _, job := range jobs {
			running.Go(func() { job.repeat(term, d, log) })
		}
		for held := true; held; {
			held = loop.Sleep(ctx, renewEvery) && holds()
		}
		end()
		running.Wait()
	}
}

var badJobs = quarantine.Queue{Name: "jobs", MaxWait: time.Minute}

// repeat postpones a job that panics, or that meets data which it cannot read. The other jobs go on.
func (j Job) repeat(ctx context.Context, d *db.DB, log *slog.Logger) {
	report := retrylog.New(log, j.Name)
	postponed := false
	for ok := true; ok; {
		start := time.Now()
		err := loop.Recover(func() error { return j.Do(ctx) })
		if err == nil && postponed {
			err = badJobs.Release(ctx, d, j.Name)
			postponed = err != nil
		}
		if err == nil {
			report.Record(ctx, nil)
			ok = Await(ctx, max(j.Every, min(20*time.Since(start), j.UpTo)), j.Wake)
			continue
		}
		var retryAt time.Time
		if quarantine.IsPoison(err) || errors.Is(err, packed.ErrNewer) {
			retryAt, err = badJobs.Postpone(ctx, d, j.Name, err)
			postponed = true
		}
		report.Record(ctx, err)
		ok = loop.Sleep(ctx, max(min(j.Every, time.Minute), time.Until(retryAt)))
	}
}

// Await is a [loop.Sleep] that a wake cuts short.
func Await(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	case <-wake:
		return loop.Sleep(ctx, wakeDelay)
	}
	return ctx.Err() == nil
}

// Held reports whether any control plane is running the jobs.
func Held(ctx context.Context, d *db.DB) (held bool, _ error) {
	if err := d.QueryRowContext(ctx, `SELECT COUNT(*) > 0 FROM leases WHERE held_until >= `+d.Now()).
		Scan(&held); err != nil {
		return false, fmt.Errorf("read the lease: %w", err)
	}
	return held, nil
}

type lease struct {
	db     *db.DB
	holder string
	seeded bool
}

func (l *lease) renew(ctx context.Context) (held bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, renewTimeout)
	defer cancel()
	if !l.seeded {
		if _, err := l.db.InsertIgnore(
			ctx,
			`INSERT INTO leases (name, holder, held_until) VALUES ('jobs', '', 0)`,
		); err != nil {
			return false, fmt.Errorf("create the lease: %w", err)
		}
		l.seeded = true
	}
	res, err := l.db.ExecContext(ctx, `UPDATE leases SET holder = ?, held_until = `+l.db.Now()+` + ?
		WHERE name = 'jobs' AND (holder = ? OR held_until < `+l.db.Now()+`)`, l.holder, leaseSeconds, l.holder)
	if err != nil {
		return false, fmt.Errorf("renew the lease: %w", err)
	}
	n, err := res.RowsAffected()
	return n == 1, err
}

// release spares the next holder the wait for the lease to run out.
func (l *lease) release(ctx context.Context, log *slog.Logger) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewTimeout)
	defer cancel()
	if _, err := l.db.ExecContext(
		ctx,
		`UPDATE leases SET held_until = 0 WHERE name = 'jobs' AND holder = ?`,
		l.holder,
	); err != nil {
		log.Debug("the lease was not released and will run out", "error", err)
	}
}
