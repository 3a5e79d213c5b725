package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/edgelink/edgelink/internal/testbed"
	"github.com/edgelink/edgelink/loadtest/history"
)

// loseCommits is the fault in which the database comes back without its last commits, as after a failover.
const loseCommits = "lose commits"

// lostSpans holds the spans of time whose commits the database has lost, or is about to lose.
type lostSpans struct {
	mu    sync.Mutex
	spans []history.Span
}

// begin opens a span, which has no end until the database is rewound.
func (l *lostSpans) begin(now time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spans = append(l.spans, history.Span{Start: now, End: math.MaxInt64})
}

func (l *lostSpans) end(now time.Duration) history.Span {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := &l.spans[len(l.spans)-1]
	last.End = now
	return *last
}

// overlaps reports whether a commit during s may be lost.
func (l *lostSpans) overlaps(s history.Span) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.spans, s.Overlaps)
}

// rewindFault returns the fault that loses commits. It has a round to itself, because it also pauses an edge and may
// restart the control planes.
func (r *cluster) rewindFault(ctx context.Context, rng *rand.Rand) fault {
	paused := r.edges[rng.IntN(2)]
	restartsControls := rng.IntN(2) == 0
	inject := func() (func() error, error) {
		r.lost.begin(r.now())
		rewind, err := r.MySQL.Snapshot()
		return func() error { return r.failOver(ctx, rewind, paused, restartsControls) }, err
	}
	return fault{kind: loseCommits, target: r.MySQL.Process, exclusive: true, inject: inject}
}

// failOver rewinds the database while an edge's agent is paused. The agent resumes only when the change log is longer
// than before, so that it cannot detect the lost commits from the log's length alone.
func (r *cluster) failOver(
	ctx context.Context,
	rewind func() error,
	paused *testbed.Edge,
	restartsControls bool,
) error {
	paused.Freeze()
	defer paused.Thaw()
	before, err := r.headSeq(ctx)
	if err != nil {
		return err
	}
	if err := rewind(); err != nil {
		return err
	}
	r.history.Add(history.Rewind(r.lost.end(r.now())))
	for _, c := range r.controls {
		if restartsControls {
			c.Kill()
			if err := c.Launch(); err != nil {
				return err
			}
		}
	}
	if err := r.MySQL.Start(ctx); err != nil {
		return err
	}
	for _, c := range r.controls {
		if err := r.awaitReady(ctx, c.Process); err != nil {
			return err
		}
	}
	return await(ctx, "the log is longer than it was", func(ctx context.Context) error {
		seq, err := r.headSeq(ctx)
		if err == nil && seq <= before {
			return fmt.Errorf("it ends at %d, and ended at %d", seq, before)
		}
		return err
	})
}

func (r *cluster) headSeq(ctx context.Context) (seq int64, _ error) {
	db, err := r.MySQL.Open("edgelink")
	if err != nil {
		return 0, err
	}
	defer db.Close()
	err = db.QueryRowContext(ctx, `SELECT seq FROM change_head`).Scan(&seq)
	return seq, err
}
