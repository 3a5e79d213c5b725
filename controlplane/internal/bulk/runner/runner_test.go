package runner

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/db/dbtest"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

const inputs bulk.PartSet[string] = "inputs"

// A fixture is a runner on a new SQLite database. Its steps write no links, and only record that they were taken.
type fixture struct {
	*Runner
	t *testing.T
	// creator is an API key that may write links.
	creator accounts.Actor
	// beforeStep, if set, runs before each step's commit. Its error is the step's.
	beforeStep func(bulk.Job) error
	// committed lists the steps that have been committed, each as the job's name and the part's number.
	committed []string
}

func newFixture(t *testing.T) *fixture {
	ctx := t.Context()
	log := slog.New(slog.DiscardHandler)
	d := dbtest.Open(t, 2)
	changes, err := changelog.Open(ctx, d, nil, nil, log)
	require.NoError(t, err)
	accountStore, err := accounts.Open(ctx, d, changes, nil, func(context.Context, accounts.Actor) error { return nil })
	require.NoError(t, err)

	f := &fixture{t: t}
	f.Runner = New(d, bulk.NewStore(d, changes, nil), accountStore, f.step, f.step)
	f.creator = f.addKey("links:write")
	return f
}

func (f *fixture) addKey(scope string) accounts.Actor {
	fields := accounts.KeyFields{Name: "test", Scopes: []string{scope}}
	key, err := f.accounts.AddKey(f.t.Context(), accounts.SystemActor("test"), fields)
	require.NoError(f.t, err)
	actor, err := f.accounts.Authenticate(f.t.Context(), key.Secret, "")
	require.NoError(f.t, err)
	return actor
}

func (f *fixture) step(ctx context.Context, _ accounts.Actor, j bulk.Job) error {
	if f.beforeStep != nil {
		if err := f.beforeStep(j); err != nil {
			return err
		}
	}
	return f.commitStep(ctx, j)
}

func (f *fixture) commitStep(ctx context.Context, j bulk.Job) error {
	next := j.Clone()
	next.Created++
	err := f.db.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error { return bulk.SaveStep(ctx, tx, next) })
	if err == nil {
		f.committed = append(f.committed, fmt.Sprint(j.Name, j.Step))
	}
	return err
}

// create stores an import and its parts, and does not start it.
func (f *fixture) create(name string, parts int) *bulk.Job {
	plan := bulk.Plan{Creator: f.creator.Who, Parts: parts, Total: parts}
	j := &bulk.Job{Kind: bulk.Import, Workspace: f.creator.Workspace, Name: name, Plan: plan}
	require.NoError(f.t, f.store.Create(f.t.Context(), j))
	for part := range parts {
		require.NoError(f.t, inputs.Put(f.t.Context(), f.db, j.ID, part, "input"))
	}
	return j
}

func (f *fixture) tryStart(j *bulk.Job, retention time.Duration) error {
	return f.store.Start(f.t.Context(), j, retention, func(context.Context, *sql.Tx) error { return nil })
}

func (f *fixture) start(name string, parts int) *bulk.Job {
	j := f.create(name, parts)
	require.NoError(f.t, f.tryStart(j, 0))
	return j
}

func (f *fixture) runUntilIdle() { require.NoError(f.t, f.run(f.t.Context())) }

// status returns what a user sees of a job, or the code of the refusal.
func (f *fixture) status(j *bulk.Job) string {
	found, err := f.store.Find(f.t.Context(), accounts.SystemActor("test"), j.Kind, j.ID)
	if err != nil {
		return problem.Code(err)
	}
	assert.Equal(f.t, found.State == bulk.StateRunning, found.FinishedAt.IsZero())
	return strings.TrimSpace(fmt.Sprintf("%s %d/%d %s", found.State, found.Done, found.Total, found.Error))
}

// removeExpired runs the clean-up as if some time had passed. It returns the names of the jobs that remain, and the
// number of parts that remain.
func (f *fixture) removeExpired(passed time.Duration) (names []string, parts int) {
	ctx := f.t.Context()
	for more := true; more; {
		var err error
		more, err = f.store.RemoveExpired(ctx, time.Now().Add(passed))
		require.NoError(f.t, err)
	}
	names, err := sqlscan.Select(ctx, f.db, sqlscan.One[string], `SELECT name FROM bulk_jobs ORDER BY name`)
	require.NoError(f.t, err)
	require.NoError(f.t, f.db.QueryRowContext(ctx, `SELECT COUNT(*) FROM bulk_parts`).Scan(&parts))
	return names, parts
}

func TestAJobIsHiddenUntilItStartsAndThenRunsToItsEnd(t *testing.T) {
	f := newFixture(t)
	j := f.create("a", 3)
	f.runUntilIdle()
	assert.Equal(t, "job_not_found", f.status(j))

	require.NoError(t, f.tryStart(j, 0))
	assert.Equal(t, "running 0/3", f.status(j))
	f.runUntilIdle()
	assert.Equal(t, "done 3/3", f.status(j))
	assert.Equal(t, []string{"a0", "a1", "a2"}, f.committed)

	_, err := f.store.Cancel(t.Context(), f.creator, j.Kind, j.ID)
	require.NoError(t, err)
	assert.Equal(t, "done 3/3", f.status(j), "a job that has ended cannot be canceled")
}

func TestJobsTakeTurns(t *testing.T) {
	f := newFixture(t)
	f.start("a", 3)
	f.start("b", 2)
	f.runUntilIdle()
	require.Len(t, f.committed, 5)
	assert.ElementsMatch(t, []string{"a0", "b0"}, f.committed[:2])
	assert.ElementsMatch(t, []string{"a1", "b1"}, f.committed[2:4])
}

func TestWhatHappensDuringAStepDecidesTheJobsState(t *testing.T) {
	for name, c := range map[string]struct {
		duringSecondStep func(*fixture, bulk.Job) error
		status, steps    string
	}{
		"a refusal fails the job": {
			duringSecondStep: func(*fixture, bulk.Job) error { return problem.Invalid("", "refused", "it is refused") },
			status:           "failed 1/3 it is refused",
			steps:            "a0",
		},
		"a stale read repeats the step at once": {
			duringSecondStep: func(*fixture, bulk.Job) error { return bulk.ErrStale },
			status:           "done 3/3",
			steps:            "a0 a1 a2",
		},
		"a cancellation rolls the step back": {
			duringSecondStep: func(f *fixture, j bulk.Job) error {
				_, err := f.store.Cancel(f.t.Context(), f.creator, j.Kind, j.ID)
				return err
			},
			status: "canceled 1/3",
			steps:  "a0",
		},
		"a step that another control plane has taken counts once": {
			duringSecondStep: func(f *fixture, j bulk.Job) error { return f.commitStep(f.t.Context(), j) },
			status:           "done 3/3",
			steps:            "a0 a1 a2",
		},
		"revoking the creator's key fails the next step": {
			duringSecondStep: func(f *fixture, j bulk.Job) error {
				_, err := f.accounts.RevokeKey(f.t.Context(), accounts.SystemActor("test"), fmt.Sprint(j.Creator.Key))
				return err
			},
			status: "failed 2/3 the key is not known, or has been revoked",
			steps:  "a0 a1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.beforeStep = func(j bulk.Job) error {
				if j.Step != 1 {
					return nil
				}
				f.beforeStep = nil
				return c.duringSecondStep(f, j)
			}
			j := f.start("a", 3)
			f.runUntilIdle()
			assert.Equal(t, c.status, f.status(j))
			assert.Equal(t, c.steps, strings.Join(f.committed, " "))
		})
	}
}

func TestAFailingStepIsRetriedLaterAndDelaysNoOtherJob(t *testing.T) {
	for name, fail := range map[string]func() error{
		"error":  func() error { return errors.New("the disk is full") },
		"outage": func() error { return problem.New(http.StatusServiceUnavailable, "unavailable", "try again") },
		"panic":  func() error { panic("a bug") },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t) // The fixture's goroutines outlive the bubble, so they must start outside it.
			synctest.Test(t, func(t *testing.T) {
				f.beforeStep = func(j bulk.Job) error {
					if j.Name == "bad" {
						return fail()
					}
					return nil
				}
				bad := f.start("bad", 1)
				good := f.start("good", 2)
				f.runUntilIdle()
				assert.Equal(t, "done 2/2", f.status(good))

				f.beforeStep = nil
				f.runUntilIdle()
				assert.Equal(t, "running 0/1", f.status(bad), "the job waits for its retry")
				time.Sleep(time.Second)
				f.runUntilIdle()
				assert.Equal(t, "done 1/1", f.status(bad))
			})
		})
	}
}

func TestEachKindOfJobNeedsItsScope(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct {
		scope string
		kind  bulk.Kind
		state string
	}{
		{"links:write", bulk.Import, "done"},
		{"links:write", bulk.BulkEdit, "done"},
		{"moderate", bulk.Import, "failed"},
		{"moderate", bulk.BulkEdit, "done"},
		{"stats:read", bulk.Import, "failed"},
		{"stats:read", bulk.BulkEdit, "failed"},
	} {
		creator := f.addKey(c.scope)
		j := &bulk.Job{Kind: c.kind, Workspace: creator.Workspace, Plan: bulk.Plan{Creator: creator.Who, Parts: 1}}
		require.NoError(t, f.store.Create(t.Context(), j))
		require.NoError(t, f.tryStart(j, 0))
		f.runUntilIdle()
		assert.Equal(t, c.state, strings.Fields(f.status(j))[0], c)
	}
}

func TestAWorkspaceRunsAtMostTenJobs(t *testing.T) {
	f := newFixture(t)
	for range 10 {
		f.start("a", 1)
	}
	eleventh := f.create("b", 1)
	assert.Equal(t, "too_many_jobs", problem.Code(f.tryStart(eleventh, 0)))
	f.runUntilIdle()
	assert.NoError(t, f.tryStart(eleventh, 0))
}

func TestAnImportCanBeDeletedOnlyAfterItEndsAndOnlyInItsWorkspace(t *testing.T) {
	f := newFixture(t)
	j := f.start("a", 45) // The parts take several transactions to remove.
	deleteAs := func(actor accounts.Actor) error {
		_, err := f.store.DeleteImport(t.Context(), actor, j.ID)
		return err
	}
	assert.Equal(t, "job_running", problem.Code(deleteAs(f.creator)))
	f.runUntilIdle()
	assert.Equal(t, "job_not_found", problem.Code(deleteAs(accounts.SystemActor("test").In(2))))
	require.NoError(t, deleteAs(f.creator))
	assert.Equal(t, "job_not_found", f.status(j))

	names, parts := f.removeExpired(0)
	assert.Empty(t, names)
	assert.Zero(t, parts)
}

func TestAJobIsRemovedWhenItsRetentionEnds(t *testing.T) {
	const day = 24 * time.Hour
	f := newFixture(t)
	f.store.DiscardUnstarted(t.Context(), f.start("permanent", 1))
	require.NoError(t, f.tryStart(f.create("daily", 1), day))
	f.runUntilIdle()
	require.NoError(t, f.tryStart(f.create("running", 1), day))
	f.create("storing", 1)
	f.store.DiscardUnstarted(t.Context(), f.create("discarded", 1))

	for _, c := range []struct {
		passed time.Duration
		want   []string
	}{
		{time.Hour, []string{"daily", "permanent", "running", "storing"}},
		{3 * time.Hour, []string{"daily", "permanent", "running"}},
		{2 * day, []string{"permanent", "running"}},
	} {
		names, parts := f.removeExpired(c.passed)
		assert.Equal(t, c.want, names, c.passed)
		assert.Equal(t, len(c.want), parts, c.passed)
	}
}
