package bulk

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

// A Store keeps the jobs in the database.
type Store struct {
	db       *db.DB
	changes  *changelog.Log
	receipts *receipts.Issuer
	started  jobs.Waker
}

// NewStore returns the store of jobs. The jobs only advance while a runner works on the same database.
func NewStore(d *db.DB, changes *changelog.Log, issuer *receipts.Issuer) *Store {
	return &Store{db: d, changes: changes, receipts: issuer, started: jobs.NewWaker()}
}

// whereVisible selects the jobs of one workspace and one kind that users may see.
const whereVisible = `WHERE workspace_id = ? AND kind = ? AND state NOT IN ('storing', 'gone') `

func readJobs(ctx context.Context, q sqlscan.Querier, clauses string, args ...any) ([]Job, error) {
	const query = `SELECT id, workspace_id, kind, name, content, series, state, created_at, step, plan, progress
		FROM bulk_jobs `
	fields := func(j *Job) []any {
		return []any{
			&j.ID, &j.Workspace, &j.Kind, &j.Name, &j.ContentDigest, &j.NameDigest, &j.State,
			sqlscan.Time(&j.CreatedAt), &j.Step, sqlscan.JSON(&j.Plan), sqlscan.JSON(&j.Progress),
		}
	}
	found, err := sqlscan.Select(ctx, q, fields, query+clauses, args...)
	if err != nil {
		return nil, fmt.Errorf("read jobs: %w", err)
	}
	return found, nil
}

// List returns the newest jobs of a kind in the actor's workspace. If name is not empty, it returns only the jobs with
// that name.
func (s *Store) List(ctx context.Context, actor accounts.Actor, kind Kind, name string, limit int) ([]Job, error) {
	if err := kind.Authorize(actor); err != nil {
		return nil, err
	}
	return readJobs(ctx, s.db, whereVisible+`AND ? IN ('', name) ORDER BY created_at DESC LIMIT ?`,
		actor.Workspace, string(kind), name, limit)
}

// Get returns a job of the actor's workspace, with the current state of its receipt.
func (s *Store) Get(ctx context.Context, actor accounts.Actor, kind Kind, id int64) (Job, error) {
	j, err := s.Find(ctx, actor, kind, id)
	if err != nil || j.Seq <= 0 {
		return j, err
	}
	receipt, err := s.receipts.Get(ctx, j.Seq)
	j.Receipt = &receipt
	return j, err
}

// Find returns a job of the actor's workspace, without its receipt.
func (s *Store) Find(ctx context.Context, actor accounts.Actor, kind Kind, id int64) (Job, error) {
	return find(ctx, s.db, actor, kind, id)
}

func find(ctx context.Context, q sqlscan.Querier, actor accounts.Actor, kind Kind, id int64) (Job, error) {
	if err := kind.Authorize(actor); err != nil {
		return Job{}, err
	}
	found, err := readJobs(ctx, q, whereVisible+`AND id = ?`, actor.Workspace, string(kind), id)
	if err != nil {
		return Job{}, err
	}
	if len(found) == 0 {
		noun := strings.ReplaceAll(string(kind), "_", " ")
		return Job{}, problem.New(http.StatusNotFound, "job_not_found", "no %s has this id", noun)
	}
	return found[0], nil
}

// MatchingImports returns up to 100 imports in j's workspace that share one of j's digests. The imports with the same
// content come first, and within each group the newest.
func MatchingImports(ctx context.Context, q sqlscan.Querier, j Job) ([]Job, error) {
	const matching = `AND (content = ? OR series = ? AND series <> '')
		ORDER BY content = ? DESC, created_at DESC, id DESC LIMIT 100`
	return readJobs(ctx, q, whereVisible+matching,
		j.Workspace, string(Import), j.ContentDigest, j.NameDigest, j.ContentDigest)
}

// Cancel stops a running job. The changes that the job has made stay. A job that has ended is returned unchanged.
func (s *Store) Cancel(ctx context.Context, actor accounts.Actor, kind Kind, id int64) (Job, error) {
	var j Job
	cancel := func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) (err error) {
		j, err = find(ctx, tx, actor, kind, id)
		if err != nil || j.State != StateRunning {
			return err
		}
		j.describe(entry, "cancel")
		j.State = StateCanceled
		j.FinishedAt = tx.Now.UTC()
		_, err = tx.ExecContext(ctx, `UPDATE bulk_jobs SET state = ?, progress = ? WHERE id = ? AND state = ?`,
			StateCanceled, string(plainjson.Encode(j.Progress)), id, StateRunning)
		return err
	}
	_, err := audit.Commit(ctx, s.changes, actor.Who, cancel)
	return j, err
}

// DeleteImport removes an import that has ended, with its file. The import's links stay.
func (s *Store) DeleteImport(ctx context.Context, actor accounts.Actor, id int64) (Job, error) {
	var j Job
	markGone := func(ctx context.Context, tx *changelog.Tx, entry *audit.Change) (err error) {
		j, err = find(ctx, tx, actor, Import, id)
		if err != nil {
			return err
		}
		if j.State == StateRunning {
			return j.StillRunning()
		}
		j.describe(entry, "delete")
		_, err = tx.ExecContext(ctx, `UPDATE bulk_jobs SET state = ?, keep_until = 1 WHERE id = ?`, stateGone, id)
		return err
	}
	_, err := audit.Commit(ctx, s.changes, actor.Who, markGone)
	return j, err
}
