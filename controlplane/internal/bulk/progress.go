package bulk

import (
	"cmp"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/problem"
)

const (
	// MaxSamples is how many of its first links a job shows.
	MaxSamples = 5
	// maxProblems is how many of its first problems a job shows.
	maxProblems = 100
)

// Progress is what a job has done so far. Created, Updated, Unchanged and Failed add up to Done.
type Progress struct {
	Done      int `json:"done"`
	Created   int `json:"created"`
	Updated   int `json:"updated"`
	Unchanged int `json:"unchanged" doc:"The number of rows or links that needed no change."`
	Failed    int `json:"failed"`
	Dead      int `json:"dead,omitempty" doc:"The number of imported rows with a link that is expired, used up or disabled. These rows are in the other counts too."`
	Warned    int `json:"warned,omitempty" doc:"The number of warnings. Each names something that an imported or restored link has lost."`

	Problems   []RowProblem `json:"problems,omitempty" doc:"The first 100 problems."`
	Warnings   []RowProblem `json:"warnings,omitempty" doc:"The first 100 warnings."`
	Samples    []Sample     `json:"samples,omitempty" doc:"The first links, as the job has left them."`
	Error      string       `json:"error,omitempty" doc:"Why the job as a whole has failed."`
	Seq        int64        `json:"seq,omitempty" doc:"The sequence number of the job's receipt."`
	FinishedAt time.Time    `json:"finished_at,omitzero"`
}

// A RowProblem says why a row of an import, or a link of a bulk edit, has failed or got a warning.
type RowProblem struct {
	Line     int    `json:"line,omitempty"`
	ShortURL string `json:"short_url,omitempty"`
	Code     string `json:"code"`
	Detail   string `json:"detail"`
}

// ProblemCode returns the code under which a row's or a link's error is reported.
func ProblemCode(err error) string { return cmp.Or(problem.Code(err), "internal") }

// A Sample is one of a job's links, which is shown so that the user can check the job.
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

// AddSample keeps a link as a sample, unless there are enough samples.
func (p *Progress) AddSample(l links.Link) {
	if len(p.Samples) >= MaxSamples {
		return
	}
	p.Samples = append(p.Samples, Sample{
		ShortURL:  l.Domain.ShortURL(cmp.Or(l.Code, "...")), // A dry run generates no code.
		URL:       l.URL,
		Title:     l.Title,
		Tags:      l.Tags,
		State:     string(l.State(time.Now())),
		CreatedAt: l.CreatedAt,
		ExpiresAt: l.ExpiresAt,
		Clicks:    l.Clicks,
	})
}

// AddFailure counts a failed row or link, and keeps its problem if that is among the first.
func (p *Progress) AddFailure(cause RowProblem) {
	p.Failed++
	if len(p.Problems) < maxProblems {
		p.Problems = append(p.Problems, cause)
	}
}

// AddWarning counts a warning about a row or a link that has not failed, and keeps it if it is among the first.
func (p *Progress) AddWarning(cause RowProblem) {
	p.Warned++
	if len(p.Warnings) < maxProblems {
		p.Warnings = append(p.Warnings, cause)
	}
}
