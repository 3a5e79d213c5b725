package bulk

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// Jobs returns the work of running the jobs, and of removing those whose time is up.
func (s *Store) Jobs() []jobs.Job {
	return []jobs.Job{
		{Name: "run imports and bulk edits", Every: time.Second, Wake: s.started, Do: s.run},
		{Name: "remove old imports", Every: 5 * time.Second, Do: jobs.OlderThan(0, s.sweep)},
	}
}

var badJobs = quarantine.Queue{Name: "imports and bulk edits", MaxWait: time.Minute}

// run takes a step of each job in turn, so that a small one never waits for a large, or for one that fails.
func (s *Store) run(ctx context.Context) error {
	for advanced := true; advanced; {
		ids, err := sqlscan.Select(ctx, s.DB, sqlscan.One[int64], `SELECT id FROM bulk_jobs WHERE state = ?`, running)
		if err != nil {
			return fmt.Errorf("list the running jobs: %w", err)
		}
		advanced = false
		for _, id := range ids {
			stepped, err := badJobs.Try(ctx, s.DB, strconv.FormatInt(id, 10), func() error {
				found, err := readJobs(ctx, s.DB, `WHERE id = ? AND state = ?`, id, running)
				if len(found) == 0 {
					return err
				}
				return s.advance(ctx, found[0])
			})
			if err != nil {
				return err
			}
			advanced = advanced || stepped
		}
	}
	return nil
}

// errOvertaken undoes a step whose job has been canceled, or advanced by another.
var errOvertaken = errors.New("the job is no longer at this step")

func (s *Store) advance(ctx context.Context, j Job) error {
	if j.step == j.Parts {
		return s.finish(ctx, j, done)
	}
	actor, err := s.Accounts.Resume(ctx, j.Creator, j.workspace)
	if err == nil {
		err = j.kind.allow(actor)
	}
	switch {
	case err != nil:
	case j.kind == Import:
		err = s.importPart(ctx, actor, j)
	default:
		err = s.editPart(ctx, actor, j)
	}
	if p, ok := errors.AsType[*problem.Problem](err); ok && p.Status < http.StatusInternalServerError {
		j.Error = p.Detail
		return s.finish(ctx, j, failed)
	}
	if errors.Is(err, errOvertaken) {
		return nil
	}
	return err
}

// next returns a copy of the job to note a step in, which may have to be done again.
func (j Job) next() *Job {
	j.Problems, j.Samples = slices.Clip(j.Problems), slices.Clip(j.Samples)
	return &j
}

// stepped stores the job's progress, unless somebody else has made the step.
func (j *Job) stepped(ctx context.Context, tx *sql.Tx) error {
	j.Done = j.Created + j.Updated + j.Unchanged + j.Failed
	return changedOne(
		tx.ExecContext(
			ctx,
			`UPDATE bulk_jobs SET step = step + 1, progress = ? WHERE id = ? AND state = ? AND step = ?`,
			string(plainjson.Encode(j.Progress)),
			j.ID,
			running,
			j.step,
		),
	)
}

func changedOne(result sql.Result, err error) error {
	if err != nil {
		return fmt.Errorf("update a job: %w", err)
	}
	if n, err := result.RowsAffected(); err != nil || n == 1 {
		return err
	}
	return errOvertaken
}

func (s *Store) finish(ctx context.Context, j Job, state string) error {
	j.FinishedAt = time.Now().UTC().Truncate(time.Millisecond)
	_, err := audit.Commit(
		ctx,
		s.Changes,
		j.Creator,
		func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
			if !j.DryRun {
				j.note(entry, "finish")
			}
			return changedOne(
				tx.ExecContext(
					ctx,
					`UPDATE bulk_jobs SET state = ?, progress = ? WHERE id = ? AND state = ? AND step = ?`,
					state,
					string(plainjson.Encode(j.Progress)),
					j.ID,
					running,
					j.step,
				),
			)
		},
	)
	if errors.Is(err, errOvertaken) {
		return nil
	}
	return err
}

// sweep removes a few parts of a job, and after the last the job.
func (s *Store) sweep(ctx context.Context, now time.Time) (more bool, _ error) {
	const atOnce = 20
	due, err := sqlscan.Select(
		ctx,
		s.DB,
		sqlscan.One[int64],
		`SELECT id FROM bulk_jobs WHERE state IN (?, ?, ?, ?, ?) AND keep_until BETWEEN 1 AND ? LIMIT 1`,
		gone,
		storing,
		done,
		canceled,
		failed,
		now.UnixMilli(),
	)
	if len(due) == 0 {
		return false, err
	}
	return true, s.DB.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error {
		var last int
		if err := tx.QueryRowContext(ctx, `SELECT COALESCE(MAX(part), 0) FROM bulk_parts WHERE job_id = ?`, due[0]).
			Scan(&last); err != nil {
			return err
		}
		if _, err := tx.ExecContext(
			ctx,
			`DELETE FROM bulk_parts WHERE job_id = ? AND part > ?`,
			due[0],
			last-atOnce,
		); err != nil {
			return err
		}
		query := `UPDATE bulk_jobs SET state = 'gone' WHERE id = ?`
		if last < atOnce {
			query = `DELETE FROM bulk_jobs WHERE id = ?`
		}
		_, err := tx.ExecContext(ctx, query, due[0])
		return err
	})
}
