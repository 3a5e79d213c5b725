// Package transfer moves links in bulk: imports, exports and edits by filter.
//
// An import or an edit is a job. What it is to do is stored first, in parts. The
// control plane that runs background jobs then makes one write for each part, and
// notes the part as done in the same commit.
package transfer

import (
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/changes"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/domains"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/stats"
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
