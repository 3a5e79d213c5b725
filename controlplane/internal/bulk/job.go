package bulk

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/columns"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/sqlscan"
)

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
	Receipt *receipts.Receipt `json:"receipt,omitempty" doc:"Covers all that it has written so far."`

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
		p.Samples = append(
			p.Samples,
			Sample{
				l.Domain.ShortURL(cmp.Or(l.Code, "...")),
				l.URL,
				l.Title,
				l.Tags,
				string(l.State(time.Now())),
				l.CreatedAt,
				l.ExpiresAt,
				l.Clicks,
			},
		)
	}
}

func (p *Progress) fail(cause RowProblem) {
	p.Failed++
	if len(p.Problems) < maxProblems {
		p.Problems = append(p.Problems, cause)
	}
}

func readJobs(ctx context.Context, q sqlscan.Querier, rest string, args ...any) ([]Job, error) {
	found, err := sqlscan.Select(ctx, q, func(j *Job) []any {
		return []any{
			&j.ID,
			&j.workspace,
			&j.kind,
			&j.Name,
			&j.content,
			&j.series,
			&j.State,
			sqlscan.Time(&j.CreatedAt),
			&j.step,
			sqlscan.JSON(&j.Plan),
			sqlscan.JSON(&j.Progress),
		}
	}, `SELECT id, workspace_id, kind, name, content, series, state, created_at, step, plan, progress FROM bulk_jobs `+rest, args...)
	if err != nil {
		return nil, fmt.Errorf("read jobs: %w", err)
	}
	return found, nil
}

// visible is the jobs of a workspace and a kind that users know of.
const visible = `WHERE workspace_id = ? AND kind = ? AND state NOT IN ('storing', 'gone') `

func (j *Job) note(entry *audit.Change, action string) {
	entry.Workspace = j.workspace
	entry.Action = string(j.kind) + "." + action
	entry.Subject = fmt.Sprint(j.kind, "/", j.ID)
	entry.After = map[string]any{
		"name":    j.Name,
		"total":   j.Total,
		"created": j.Created,
		"updated": j.Updated,
		"failed":  j.Failed,
	}
}
