package bulk

import (
	"context"
	"database/sql"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
)

// begin stores a job without its plan, so that its parts can follow. If that is as
// far as it gets, it is swept away.
func (s *Store) begin(ctx context.Context, j *Job) (err error) {
	for stored := false; !stored && err == nil; {
		j.ID = 1e9 + rand.Int64N(9e9)
		j.CreatedAt = time.Now().UTC().Truncate(time.Millisecond)
		stored, err = s.DB.InsertIgnore(
			ctx,
			`INSERT INTO bulk_jobs (id, workspace_id, kind, name, content, series, state, created_at, keep_until, step, plan, progress)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0, '', '')`,
			j.ID,
			j.workspace,
			string(j.kind),
			j.Name,
			j.content,
			j.series,
			storing,
			j.CreatedAt.UnixMilli(),
			j.CreatedAt.Add(storingTakes).UnixMilli(),
		)
	}
	return err
}

// abandon lets go of a job that did not start.
func (s *Store) abandon(ctx context.Context, j *Job) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_, _ = s.DB.ExecContext(
		ctx,
		`UPDATE bulk_jobs SET keep_until = 1 WHERE id = ? AND state = ?`,
		j.ID,
		storing,
	) // or else its time runs out
}

// start lets a job run, unless check, which holds the log's lock, fails. The job is
// kept for the given time, or for good.
func (s *Store) start(
	ctx context.Context,
	j *Job,
	keep time.Duration,
	check func(context.Context, *sql.Tx) error,
) error {
	_, err := audit.Commit(
		ctx,
		s.Changes,
		j.Creator,
		func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) error {
			var busy int
			if err := tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM bulk_jobs WHERE state = ? AND workspace_id = ?`, running, j.workspace).
				Scan(&busy); err != nil {
				return err
			} else if busy >= maxRunning {
				return problem.New(
					http.StatusTooManyRequests,
					"too_many_jobs",
					"the workspace has %d jobs running, which is the limit",
					busy,
				)
			}
			if err := check(ctx, tx.Tx); err != nil {
				return err
			}
			if !j.DryRun {
				j.note(entry, "start")
			}
			until := int64(0)
			if keep != 0 {
				until = tx.Now.Add(keep).UnixMilli()
			}
			j.State = running
			j.CreatedAt = tx.Now.UTC().Truncate(time.Millisecond)
			return changedOne(
				tx.ExecContext(
					ctx,
					`UPDATE bulk_jobs SET state = ?, created_at = ?, keep_until = ?, plan = ? WHERE id = ? AND state = ?`,
					running,
					j.CreatedAt.UnixMilli(),
					until,
					string(plainjson.Encode(j.Plan)),
					j.ID,
					storing,
				),
			)
		},
	)
	s.started.Wake()
	return err
}
