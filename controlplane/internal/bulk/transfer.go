// Package bulk moves links in bulk: imports, exports and edits by filter.
//
// An import or an edit is a job. What it is to do is stored first, in parts. The
// control plane that runs background jobs then makes one write for each part, and
// notes the part as done in the same commit.
package bulk

import (
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/accounts/slots"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/links/domains"
)

const (
	// maxRunning is for the jobs of one workspace.
	maxRunning = 10
	// storingTakes is longer than any job needs to store its parts.
	storingTakes = 2 * time.Hour
	// Of a job's problems and links, these many are shown with it.
	maxProblems, maxSamples = 100, 5
	maxNameBytes            = 255
)

// Store keeps the jobs.
type Store struct {
	Subjects
	uploads, disk, parsing, downloads *slots.Pool
	started                           jobs.Waker
}

// Subjects is what jobs work with.
type Subjects struct {
	DB       *db.DB
	Changes  *changelog.Log
	Receipts *receipts.Issuer
	Accounts *accounts.Store
	Domains  *domains.Store
	Links    *links.Store
}

// New returns the store. Its jobs advance while [Store.Jobs] are run.
func New(s Subjects) *Store {
	return &Store{
		Subjects:  s,
		uploads:   slots.New(uploadLimits),
		disk:      slots.New(diskLimits),
		parsing:   slots.New(parseLimits),
		downloads: slots.New(downloadLimits),
		started:   jobs.NewWaker(),
	}
}
