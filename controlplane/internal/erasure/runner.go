package erasure

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/erasure/redact"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/retry"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const (
	pollEvery = 250 * time.Millisecond
	// retryAfter is the pause after a step has failed.
	retryAfter = 2 * time.Second
	// maxWorkers is how many erasures take a step at a time. One that waits gives its turn to the others.
	maxWorkers      = 4
	maxFailureBytes = 1000
)

// Jobs returns the jobs that take the steps of erasures.
func (s *Store) Jobs() []jobs.Job {
	queue := retry.Queue{
		Due:        s.dueWorkers,
		Isolate:    s.isolate,
		MaxWorkers: maxWorkers,
		PollEvery:  pollEvery,
		Wake:       s.started,
	}
	return []jobs.Job{
		{Name: "run erasures", Every: time.Second, Do: queue.Run},
		{Name: "compact the database after erasures", Every: pollEvery, UpTo: time.Hour, Do: s.compact},
	}
}

func (s *Store) dueWorkers(ctx context.Context) (map[int64]retry.Worker, error) {
	const query = `SELECT id FROM erasures WHERE finished_at = 0 AND step <> ?`
	ids, err := sqlscan.Select(ctx, s.cfg.DB, sqlscan.One[int64], query, compactStep)
	if err != nil {
		return nil, fmt.Errorf("list the running erasures: %w", err)
	}
	workers := map[int64]retry.Worker{}
	for _, id := range ids {
		workers[id] = retry.Worker{
			Attempt: func(ctx context.Context) (retry.Result, error) { return s.advance(ctx, id) },
		}
	}
	return workers, nil
}

// isolate records a failure in its erasure, where the caller sees it, and lets the other erasures go on.
func (s *Store) isolate(ctx context.Context, id int64, work func() error) error {
	cause := loop.Recover(work)
	if cause == nil || ctx.Err() != nil {
		return nil
	}
	failure := strings.ToValidUTF8(fmt.Sprintf("%.*s", maxFailureBytes, cause), "")
	const update = `UPDATE erasures SET failure = ? WHERE id = ? AND finished_at = 0`
	if _, err := s.cfg.DB.ExecContext(ctx, update, failure, id); err != nil {
		return fmt.Errorf("record the failure of an erasure (%s): %w", failure, err)
	}
	loop.Sleep(ctx, retryAfter)
	return nil
}

// advance takes an erasure's next step.
func (s *Store) advance(ctx context.Context, id int64) (retry.Result, error) {
	drained := retry.Result{Status: retry.Drained}
	found, err := read(ctx, s.cfg.DB, `WHERE id = ? AND finished_at = 0 AND step <> ?`, id, compactStep)
	if err != nil || len(found) == 0 {
		return drained, err
	}
	e := found[0]
	steps := stepsOf(e.Kind)
	for _, do := range steps[e.stepIndex()].parts {
		err := do(s, ctx, e)
		if errors.Is(err, redact.ErrNotYet) {
			return drained, nil
		}
		if err != nil {
			return drained, err
		}
	}
	return retry.Result{Status: retry.Succeeded}, s.finishStep(ctx, e)
}

func (e Erasure) stepIndex() int {
	return slices.IndexFunc(stepsOf(e.Kind), func(s step) bool { return s.name == e.Step })
}

// finishStep moves an erasure to its next step, or ends it. It does nothing if another control plane has done so.
func (s *Store) finishStep(ctx context.Context, e Erasure) error {
	next := ""
	finishedAt := time.Now().UnixMilli()
	if later := stepsOf(e.Kind)[e.stepIndex()+1:]; len(later) > 0 {
		next = later[0].name
		finishedAt = 0
	}
	const update = `UPDATE erasures SET step = ?, failure = '', finished_at = ? WHERE id = ? AND step = ?`
	if _, err := s.cfg.DB.ExecContext(ctx, update, next, finishedAt, e.ID, e.Step); err != nil {
		return fmt.Errorf("advance an erasure: %w", err)
	}
	return nil
}

// compact takes [compactStep] for all the erasures that have reached it. It has a job of its own, so that they share
// one rewrite of the database, and so that writers are held up for at most a twentieth of the time.
func (s *Store) compact(ctx context.Context) error {
	waiting, err := read(ctx, s.cfg.DB, `WHERE finished_at = 0 AND step = ?`, compactStep)
	if err != nil || len(waiting) == 0 {
		return err
	}
	// The jobs' lease cannot be renewed during the rewrite, so a long rewrite must outlive the lease.
	uninterrupted := context.WithoutCancel(ctx)
	if err := s.cfg.DB.Compact(uninterrupted); err != nil {
		loop.Sleep(ctx, time.Minute) // Each attempt holds up the writers.
		return err
	}
	for _, e := range waiting {
		if err := s.finishStep(uninterrupted, e); err != nil {
			return err
		}
	}
	return nil
}
