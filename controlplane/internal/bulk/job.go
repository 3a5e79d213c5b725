// Package bulk owns the stored jobs that change many links: imports and bulk edits.
//
// A job's input is stored first, in parts. The job then takes one step for each part. A step writes the part's links
// and records the job's progress in the same commit, so a job resumes exactly where it stopped.
//
// The subpackages do the work:
//
//   - runner takes the steps of the running jobs.
//   - imports turns a file into a job, and returns the file with each row's link.
//   - edits turns a filter and a change into a job.
//   - exports writes the links that pass a filter to a file. An export needs no job.
//   - sheet reads and writes the file formats, and columns maps a file's columns to a link's fields.
package bulk

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/internal/problem"
)

// maxNameBytes limits the name of a job.
const maxNameBytes = 255

// A Kind is what a job does.
type Kind string

// The kinds of job.
const (
	Import   Kind = "import"
	BulkEdit Kind = "bulk_edit"
)

// Authorize refuses an actor who may not start or see jobs of this kind. A moderator may use bulk edits, but not
// imports, because imported files hold personal data.
func (k Kind) Authorize(actor accounts.Actor) error {
	if k == BulkEdit && actor.Can(accounts.Moderate) {
		return nil
	}
	return actor.Need(accounts.WriteLinks)
}

// The states of a job. A job goes from storing to running, and ends as done, canceled or failed. A gone job is being
// removed. Users never see a job that is storing or gone.
const (
	stateStoring  = "storing"
	StateRunning  = "running"
	StateDone     = "done"
	StateCanceled = "canceled"
	StateFailed   = "failed"
	stateGone     = "gone"
)

// A Job is an import or a bulk edit.
type Job struct {
	ID        int64     `json:"id,string"`
	Name      string    `json:"name" doc:"The name of the imported file, or a description of the bulk edit."`
	State     string    `json:"state" enum:"running,done,canceled,failed"`
	CreatedAt time.Time `json:"created_at"`
	Plan
	Progress
	Receipt *receipts.Receipt `json:"receipt,omitempty" doc:"The receipt for all that the job has written so far."`

	Kind      Kind  `json:"-"`
	Workspace int64 `json:"-"`
	// ContentDigest covers an import's settings and the file's bytes, and NameDigest covers its settings and the
	// file's name. A later import finds the imports that it repeats by either digest.
	ContentDigest string `json:"-"`
	NameDigest    string `json:"-"`
	// Step is the number of parts that are done, and so the index of the next part.
	Step int `json:"-"`
}

// TruncateName cuts a name to the length that a job can store.
func TruncateName(name string) string {
	return strings.ToValidUTF8(name[:min(len(name), maxNameBytes)], "")
}

// Clone returns a copy of the job in which a step can record its progress. The original stays unchanged, because the
// step's transaction may be retried.
func (j Job) Clone() *Job {
	j.Problems = slices.Clip(j.Problems)
	j.Warnings = slices.Clip(j.Warnings)
	j.Samples = slices.Clip(j.Samples)
	return &j
}

// StillRunning returns the error for an action that must wait until the import has ended.
func (j Job) StillRunning() error {
	return problem.New(http.StatusConflict, "job_running",
		"the import %d of %q is still running; wait for it, or cancel it", j.ID, j.Name)
}

// describe fills in the audit entry for an action on the job.
func (j Job) describe(entry *audit.Change, action string) {
	entry.Workspace = j.Workspace
	entry.Action = string(j.Kind) + "." + action
	entry.Subject = fmt.Sprint(j.Kind, "/", j.ID)
	entry.After = map[string]any{
		"name":    j.Name,
		"total":   j.Total,
		"created": j.Created,
		"updated": j.Updated,
		"failed":  j.Failed,
	}
}
