package bulk

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// List returns the workspace's newest jobs of a kind, and of a name unless that is empty.
func (s *Store) List(ctx context.Context, actor accounts.Actor, kind Kind, name string, limit int) ([]Job, error) {
	if err := kind.allow(actor); err != nil {
		return nil, err
	}
	return readJobs(
		ctx,
		s.DB,
		visible+`AND ? IN ('', name) ORDER BY created_at DESC LIMIT ?`,
		actor.Workspace,
		string(kind),
		name,
		limit,
	)
}

// Get returns one of them, with its receipt as it stands.
func (s *Store) Get(ctx context.Context, actor accounts.Actor, kind Kind, id int64) (Job, error) {
	j, err := find(ctx, s.DB, actor, kind, id)
	if err == nil && j.Seq > 0 {
		j.Receipt = new(receipts.Receipt)
		*j.Receipt, err = s.Receipts.Get(ctx, j.Seq)
	}
	return j, err
}

func find(ctx context.Context, q sqlscan.Querier, actor accounts.Actor, kind Kind, id int64) (Job, error) {
	if err := kind.allow(actor); err != nil {
		return Job{}, err
	}
	found, err := readJobs(ctx, q, visible+`AND id = ?`, actor.Workspace, string(kind), id)
	if len(found) == 0 {
		return Job{}, cmp.Or[error](
			err,
			problem.New(
				http.StatusNotFound,
				"job_not_found",
				"no %s has this id",
				strings.ReplaceAll(string(kind), "_", " "),
			),
		)
	}
	return found[0], nil
}

// Cancel stops a job that is running. What it has done stays.
func (s *Store) Cancel(ctx context.Context, actor accounts.Actor, kind Kind, id int64) (j Job, err error) {
	_, err = audit.Commit(
		ctx,
		s.Changes,
		actor.Who,
		func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) (err error) {
			if j, err = find(ctx, tx, actor, kind, id); err != nil || j.State != running {
				return err
			}
			j.note(entry, "cancel")
			j.State = canceled
			j.FinishedAt = tx.Now.UTC()
			_, err = tx.ExecContext(
				ctx,
				`UPDATE bulk_jobs SET state = ?, progress = ? WHERE id = ? AND state = ?`,
				canceled,
				string(plainjson.Encode(j.Progress)),
				id,
				running,
			)
			return err
		},
	)
	return j, err
}

// Forget removes an import with its file, and leaves its links.
func (s *Store) Forget(ctx context.Context, actor accounts.Actor, id int64) (j Job, err error) {
	_, err = audit.Commit(
		ctx,
		s.Changes,
		actor.Who,
		func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) (err error) {
			if j, err = find(ctx, tx, actor, Import, id); err != nil || j.State == running {
				return cmp.Or(err, j.stillRunning())
			}
			j.note(entry, "delete")
			_, err = tx.ExecContext(ctx, `UPDATE bulk_jobs SET state = ?, keep_until = 1 WHERE id = ?`, gone, id)
			return err
		},
	)
	return j, err
}

func (j *Job) stillRunning() error {
	return problem.New(
		http.StatusConflict,
		"job_running",
		"the import %d of %q is still running; wait for it, or cancel it",
		j.ID,
		j.Name,
	)
}
