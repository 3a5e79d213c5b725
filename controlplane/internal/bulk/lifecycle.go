package bulk

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const (
	// maxRunning limits the running jobs of one workspace.
	maxRunning = 10
	// storingTimeout is longer than any job needs to store its parts.
	storingTimeout = 2 * time.Hour
	// partsPerRemoval is how many parts one transaction removes.
	partsPerRemoval = 20
)

// ErrStale rolls back work that was based on an outdated read, for example a step of a job that has been canceled, or
// that another control plane has advanced. The caller reads again and retries.
var ErrStale = errors.New("the job is no longer at this step")

// Create gives a job its id and stores it without its plan, so that its parts can be stored next. A job that is never
// started is removed after storingTimeout.
func (s *Store) Create(ctx context.Context, j *Job) error {
	const insert = `INSERT INTO bulk_jobs
		(id, workspace_id, kind, name, content, series, state, created_at, keep_until, step, plan, progress)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0, '', '')`
	for { // The loop ends at the first random id that is free.
		j.ID = 1e9 + rand.Int64N(9e9)
		j.CreatedAt = time.Now().UTC().Truncate(time.Millisecond)
		inserted, err := s.db.InsertIgnore(ctx, insert,
			j.ID, j.Workspace, string(j.Kind), j.Name, j.ContentDigest, j.NameDigest, stateStoring,
			j.CreatedAt.UnixMilli(), j.CreatedAt.Add(storingTimeout).UnixMilli())
		if err != nil || inserted {
			return err
		}
	}
}

// DiscardUnstarted marks a job for removal unless the job has started, so a caller can defer it after [Store.Create].
func (s *Store) DiscardUnstarted(ctx context.Context, j *Job) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	// If this update fails, the job is removed after storingTimeout.
	_, _ = s.db.ExecContext(ctx, `UPDATE bulk_jobs SET keep_until = 1 WHERE id = ? AND state = ?`, j.ID, stateStoring)
}

// A Precondition can refuse the start of a job. It runs under the change log's lock.
type Precondition func(context.Context, *sql.Tx) error

// Start stores a job's plan and lets the job run. The job is kept for the retention, or for ever if that is zero.
func (s *Store) Start(ctx context.Context, j *Job, retention time.Duration, precondition Precondition) error {
	start := func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		if err := checkRunningLimit(ctx, tx, j.Workspace); err != nil {
			return err
		}
		if err := precondition(ctx, tx.Tx); err != nil {
			return err
		}
		if !j.DryRun {
			j.describe(entry, "start")
		}
		var keepUntil int64
		if retention != 0 {
			keepUntil = tx.Now.Add(retention).UnixMilli()
		}
		j.State = StateRunning
		j.CreatedAt = tx.Now.UTC().Truncate(time.Millisecond)
		return compareAndSwap(ctx, tx.Tx,
			`UPDATE bulk_jobs SET state = ?, created_at = ?, keep_until = ?, plan = ? WHERE id = ? AND state = ?`,
			StateRunning, j.CreatedAt.UnixMilli(), keepUntil, string(plainjson.Encode(j.Plan)), j.ID, stateStoring)
	}
	_, err := audit.Commit(ctx, s.changes, j.Creator, start)
	s.started.Wake()
	return err
}

func checkRunningLimit(ctx context.Context, q sqlscan.Querier, workspace int64) error {
	const query = `SELECT COUNT(*) FROM bulk_jobs WHERE state = ? AND workspace_id = ?`
	var running int
	if err := q.QueryRowContext(ctx, query, StateRunning, workspace).Scan(&running); err != nil {
		return err
	}
	if running >= maxRunning {
		return problem.New(http.StatusTooManyRequests, "too_many_jobs",
			"the workspace has %d jobs running, which is the limit", running)
	}
	return nil
}

// Started returns the channel that wakes the runner when this control plane has started a job.
func (s *Store) Started() <-chan struct{} { return s.started }

// RunningIDs returns the ids of the running jobs of all workspaces.
func (s *Store) RunningIDs(ctx context.Context) ([]int64, error) {
	ids, err := sqlscan.Select(ctx, s.db, sqlscan.One[int64], `SELECT id FROM bulk_jobs WHERE state = ?`, StateRunning)
	if err != nil {
		return nil, fmt.Errorf("list the running jobs: %w", err)
	}
	return ids, nil
}

// FindRunning returns the job with an id, if that job is still running. It authorises nobody.
func (s *Store) FindRunning(ctx context.Context, id int64) (j Job, running bool, _ error) {
	found, err := readJobs(ctx, s.db, `WHERE id = ? AND state = ?`, id, StateRunning)
	if err != nil || len(found) == 0 {
		return Job{}, false, err
	}
	return found[0], true, nil
}

// SaveStep stores a job's progress and moves the stored job on to its next part, in the transaction of the step's
// writes. It fails with [ErrStale] if the job has ended or the step has already been taken.
func SaveStep(ctx context.Context, tx *sql.Tx, j *Job) error {
	j.Done = j.Created + j.Updated + j.Unchanged + j.Failed
	return compareAndSwap(ctx, tx,
		`UPDATE bulk_jobs SET step = step + 1, progress = ? WHERE id = ? AND state = ? AND step = ?`,
		string(plainjson.Encode(j.Progress)), j.ID, StateRunning, j.Step)
}

// Finish ends a running job in the given state. It does nothing if the job has ended or advanced since j was read.
func (s *Store) Finish(ctx context.Context, j Job, state string) error {
	j.FinishedAt = time.Now().UTC().Truncate(time.Millisecond)
	finish := func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
		if !j.DryRun {
			j.describe(entry, "finish")
		}
		return compareAndSwap(ctx, tx.Tx,
			`UPDATE bulk_jobs SET state = ?, progress = ? WHERE id = ? AND state = ? AND step = ?`,
			state, string(plainjson.Encode(j.Progress)), j.ID, StateRunning, j.Step)
	}
	_, err := audit.Commit(ctx, s.changes, j.Creator, finish)
	if errors.Is(err, ErrStale) {
		return nil
	}
	return err
}

// compareAndSwap runs a conditional update of one job, and returns [ErrStale] if the condition did not hold.
func compareAndSwap(ctx context.Context, tx *sql.Tx, update string, args ...any) error {
	result, err := tx.ExecContext(ctx, update, args...)
	if err != nil {
		return fmt.Errorf("update a job: %w", err)
	}
	updated, err := result.RowsAffected()
	if err != nil {
		return err
	}
	if updated != 1 {
		return ErrStale
	}
	return nil
}

// RemoveExpired is a [jobs.Removal]. It removes the last few parts of one job whose retention has ended, and removes
// the job together with its first parts. A running job is never removed, and neither is one whose keep_until is zero.
func (s *Store) RemoveExpired(ctx context.Context, now time.Time) (more bool, _ error) {
	expired, err := sqlscan.Select(ctx, s.db, sqlscan.One[int64],
		`SELECT id FROM bulk_jobs WHERE state IN (?, ?, ?, ?, ?) AND keep_until BETWEEN 1 AND ? LIMIT 1`,
		stateGone, stateStoring, StateDone, StateCanceled, StateFailed, now.UnixMilli())
	if err != nil || len(expired) == 0 {
		return false, err
	}
	err = s.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error { return removeLastParts(ctx, tx, expired[0]) })
	return true, err
}

func removeLastParts(ctx context.Context, tx *sql.Tx, job int64) error {
	var last int
	err := tx.QueryRowContext(ctx, `SELECT COALESCE(MAX(part), 0) FROM bulk_parts WHERE job_id = ?`, job).Scan(&last)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `DELETE FROM bulk_parts WHERE job_id = ? AND part > ?`, job, last-partsPerRemoval)
	if err != nil {
		return err
	}
	statement := `UPDATE bulk_jobs SET state = 'gone' WHERE id = ?`
	if last < partsPerRemoval {
		statement = `DELETE FROM bulk_jobs WHERE id = ?`
	}
	_, err = tx.ExecContext(ctx, statement, job)
	return err
}
