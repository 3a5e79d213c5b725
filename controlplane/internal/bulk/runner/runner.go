// Package runner takes the steps of the running imports and bulk edits, and removes the jobs whose retention has
// ended. It runs on the control plane that holds the lease for background jobs.
package runner

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/internal/problem"
)

// A StepFunc processes the part j.Step of a job as the actor, and calls [bulk.SaveStep] in the same transaction.
//
// A problem with a status under 500 fails the job. [bulk.ErrStale] repeats the step at once. After any other error,
// the step is retried with exponential backoff.
type StepFunc func(ctx context.Context, actor accounts.Actor, j bulk.Job) error

// A Runner advances the running jobs.
type Runner struct {
	db       *db.DB
	store    *bulk.Store
	accounts *accounts.Store
	steps    map[bulk.Kind]StepFunc
}

// New returns a runner that uses one function for the steps of imports, and another for the steps of bulk edits.
func New(d *db.DB, store *bulk.Store, accountStore *accounts.Store, importStep, editStep StepFunc) *Runner {
	steps := map[bulk.Kind]StepFunc{bulk.Import: importStep, bulk.BulkEdit: editStep}
	return &Runner{db: d, store: store, accounts: accountStore, steps: steps}
}

// Jobs returns the runner's background work.
func (r *Runner) Jobs() []jobs.Job {
	return []jobs.Job{
		{Name: "run imports and bulk edits", Every: time.Second, Wake: r.store.Started(), Do: r.run},
		{Name: "remove old imports", Every: 5 * time.Second, Do: jobs.OlderThan(0, r.store.RemoveExpired)},
	}
}

var retryQueue = quarantine.Queue{Name: "imports and bulk edits", MaxWait: time.Minute}

// run takes steps until no job can advance. The jobs take turns (round robin), so a small job never waits for a large
// job, or for a job that keeps failing.
func (r *Runner) run(ctx context.Context) error {
	for {
		advanced, err := r.runRound(ctx)
		if err != nil || !advanced {
			return err
		}
	}
}

// runRound takes one step of each running job that is not waiting for a retry.
func (r *Runner) runRound(ctx context.Context) (advanced bool, _ error) {
	ids, err := r.store.RunningIDs(ctx)
	if err != nil {
		return false, err
	}
	for _, id := range ids {
		advance := func() error { return r.advance(ctx, id) }
		succeeded, err := retryQueue.Try(ctx, r.db, strconv.FormatInt(id, 10), advance)
		if err != nil {
			return false, err
		}
		advanced = advanced || succeeded
	}
	return advanced, nil
}

// advance takes a job's next step, or ends the job.
func (r *Runner) advance(ctx context.Context, id int64) error {
	j, running, err := r.store.FindRunning(ctx, id)
	if err != nil || !running {
		return err
	}
	if j.Step == j.Parts {
		return r.store.Finish(ctx, j, bulk.StateDone)
	}
	err = r.stepAsCreator(ctx, j)
	if p, ok := errors.AsType[*problem.Problem](err); ok && p.Status < http.StatusInternalServerError {
		j.Error = p.Detail
		return r.store.Finish(ctx, j, bulk.StateFailed)
	}
	if errors.Is(err, bulk.ErrStale) {
		return nil
	}
	return err
}

// stepAsCreator authorises the job's creator again for every step, so a job fails when its creator loses the rights.
func (r *Runner) stepAsCreator(ctx context.Context, j bulk.Job) error {
	actor, err := r.accounts.Reauthorize(ctx, j.Creator, j.Workspace)
	if err != nil {
		return err
	}
	if err := j.Kind.Authorize(actor); err != nil {
		return err
	}
	return r.steps[j.Kind](ctx, actor, j)
}
