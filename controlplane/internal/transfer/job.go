// Package transfer moves links in bulk: imports, exports and edits by filter.
//
// An import or an edit is a job. What it is to do is stored first, in parts. The
// control plane that runs background jobs then makes one write for each part, and
// notes the part as done in the same commit.
package transfer

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/changes"
	"github.com/edgelink/edgelink/controlplane/internal/columns"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/domains"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/stats"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// maxRunning is for the jobs of one workspace.
	maxRunning = 10
	// A control plane has up to maxReceiving files on its disk, and takes maxReading
	// of them apart at once. None stays for as long as storingTakes.
	maxReceiving, maxReading = 8, 2
	storingTakes             = 2 * time.Hour
	// Of a job's problems and links, these many are shown with it.
	maxProblems, maxSamples = 100, 5
	maxNameBytes            = 255
)

// Store keeps the jobs.
type Store struct {
	Subjects
	receiving, reading *semaphore.Weighted
	started            jobs.Waker
}

// Subjects is what jobs work with.
type Subjects struct {
	DB       *db.DB
	Changes  *changes.Log
	Accounts *accounts.Store
	Domains  *domains.Store
	Links    *links.Store
	Stats    *stats.Store
}

// New returns the store. Its jobs advance while [Store.Jobs] are run.
func New(s Subjects) *Store {
	return &Store{Subjects: s, receiving: semaphore.NewWeighted(maxReceiving), reading: semaphore.NewWeighted(maxReading), started: jobs.NewWaker()}
}

// A Kind is what a job does.
type Kind string

// The kinds.
const (
	Import   Kind = "import"
	BulkEdit Kind = "bulk_edit"
)

// allow keeps imports from moderators and viewers, as their files are about people.
func (k Kind) allow(actor accounts.Actor) error {
	if k == BulkEdit && actor.Can(accounts.Moderate) {
		return nil
	}
	return actor.Need(accounts.WriteLinks)
}

// The states of a job. One that is being stored or is gone is shown to nobody.
const (
	storing  = "storing"
	running  = "running"
	done     = "done"
	canceled = "canceled"
	failed   = "failed"
	gone     = "gone"
)

// A Job is an import or a bulk edit.
type Job struct {
	ID        int64     `json:"id,string"`
	Name      string    `json:"name" doc:"That of the file, or what the edit does."`
	State     string    `json:"state" enum:"running,done,canceled,failed"`
	CreatedAt time.Time `json:"created_at"`
	Plan
	Progress
	Receipt *changes.Receipt `json:"receipt,omitempty" doc:"Covers all that it has written so far."`

	kind            Kind
	workspace       int64
	content, series string
	step            int
}

// A Plan is what a job is to do.
type Plan struct {
	Creator audit.Who `json:"creator"`
	Total   int       `json:"total" doc:"The rows of an import, or the links of an edit."`
	Parts   int       `json:"parts" doc:"The number of commits that it takes."`
	Edit    *Edit     `json:"edit,omitempty"`

	Settings
	Layout       *columns.Layout `json:"layout,omitempty"`
	TimeZone     string          `json:"time_zone,omitempty" doc:"That of the file's dates."`
	AddedDomains []string        `json:"added_domains,omitempty"`
	Repeats      int64           `json:"repeats,string,omitempty" doc:"The earlier import whose links its equal rows get."`
}

// Progress is what has come of a job so far. Its counts add up to Done.
type Progress struct {
	Done      int `json:"done"`
	Created   int `json:"created"`
	Updated   int `json:"updated"`
	Unchanged int `json:"unchanged" doc:"Those that were as they should be already."`
	Failed    int `json:"failed"`
	Dead      int `json:"dead,omitempty" doc:"Besides, the rows of an import with a link that is expired, used up or disabled."`

	Problems   []RowProblem `json:"problems,omitempty" doc:"The first 100."`
	Samples    []Sample     `json:"samples,omitempty" doc:"The first links, as they are left."`
	Error      string       `json:"error,omitempty" doc:"Why the job as a whole has failed."`
	Seq        int64        `json:"seq,omitempty" doc:"That of its receipt."`
	FinishedAt time.Time    `json:"finished_at,omitzero"`
}

// A RowProblem is that of a row of an import, or of a link of an edit.
type RowProblem struct {
	Line     int    `json:"line,omitempty"`
	ShortURL string `json:"short_url,omitempty"`
	Code     string `json:"code"`
	Detail   string `json:"detail"`
}

// A Sample is a link to check a job by.
type Sample struct {
	ShortURL  string    `json:"short_url"`
	URL       string    `json:"url"`
	Title     string    `json:"title,omitempty"`
	Tags      []string  `json:"tags,omitempty"`
	State     string    `json:"state"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	Clicks    int64     `json:"clicks"`
}

func (p *Progress) show(l links.Link) {
	if len(p.Samples) < maxSamples {
		p.Samples = append(p.Samples, Sample{l.Domain.ShortURL(cmp.Or(l.Code, "...")), l.URL, l.Title, l.Tags, string(l.State(time.Now())), l.CreatedAt, l.ExpiresAt, l.Clicks})
	}
}

func (p *Progress) fail(cause RowProblem) {
	if p.Failed++; len(p.Problems) < maxProblems {
		p.Problems = append(p.Problems, cause)
	}
}

func readJobs(ctx context.Context, q origin.Querier, rest string, args ...any) ([]Job, error) {
	found, err := origin.Select(ctx, q, func(j *Job) []any {
		return []any{&j.ID, &j.workspace, &j.kind, &j.Name, &j.content, &j.series, &j.State, origin.Time(&j.CreatedAt), &j.step, origin.JSON(&j.Plan), origin.JSON(&j.Progress)}
	}, `SELECT id, workspace_id, kind, name, content, series, state, created_at, step, plan, progress FROM bulk_jobs `+rest, args...)
	if err != nil {
		return nil, fmt.Errorf("read jobs: %w", err)
	}
	return found, nil
}

// visible is the jobs of a workspace and a kind that users know of.
const visible = `WHERE workspace_id = ? AND kind = ? AND state NOT IN ('storing', 'gone') `

// begin stores a job without its plan, so that its parts can follow. If that is as
// far as it gets, it is swept away.
func (s *Store) begin(ctx context.Context, j *Job) (err error) {
	for stored := false; !stored && err == nil; {
		j.ID, j.CreatedAt = 1e9+rand.Int64N(9e9), time.Now().UTC().Truncate(time.Millisecond)
		stored, err = s.DB.Seed(ctx, `INSERT INTO bulk_jobs (id, workspace_id, kind, name, content, series, state, created_at, keep_until, step, plan, progress)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0, '', '')`,
			j.ID, j.workspace, string(j.kind), j.Name, j.content, j.series, storing, j.CreatedAt.UnixMilli(), j.CreatedAt.Add(storingTakes).UnixMilli())
	}
	return err
}

// abandon lets go of a job that did not start.
func (s *Store) abandon(ctx context.Context, j *Job) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_, _ = s.DB.ExecContext(ctx, `UPDATE bulk_jobs SET keep_until = 1 WHERE id = ? AND state = ?`, j.ID, storing) // or else its time runs out
}

// start lets a job run, unless check, which holds the log's lock, fails. The job is
// kept for the given time, or for good.
func (s *Store) start(ctx context.Context, j *Job, keep time.Duration, check func(context.Context, *sql.Tx) error) error {
	_, err := audit.Commit(ctx, s.Changes, j.Creator, func(ctx context.Context, tx *changes.Tx, entry *audit.Change) error {
		var busy int
		if err := tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM bulk_jobs WHERE state = ? AND workspace_id = ?`, running, j.workspace).Scan(&busy); err != nil {
			return err
		} else if busy >= maxRunning {
			return problem.New(http.StatusTooManyRequests, "too_many_jobs", "the workspace has %d jobs running, which is the limit", busy)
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
		j.State, j.CreatedAt = running, tx.Now.UTC().Truncate(time.Millisecond)
		return changedOne(tx.ExecContext(ctx, `UPDATE bulk_jobs SET state = ?, created_at = ?, keep_until = ?, plan = ? WHERE id = ? AND state = ?`,
			running, j.CreatedAt.UnixMilli(), until, string(wire.Encode(j.Plan)), j.ID, storing))
	})
	s.started.Wake()
	return err
}

func (j *Job) note(entry *audit.Change, action string) {
	entry.Workspace, entry.Action, entry.Subject = j.workspace, string(j.kind)+"."+action, fmt.Sprint(j.kind, "/", j.ID)
	entry.After = map[string]any{"name": j.Name, "total": j.Total, "created": j.Created, "updated": j.Updated, "failed": j.Failed}
}
