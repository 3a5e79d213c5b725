// Package imports turns an uploaded file into a job that creates links, takes the job's steps, and returns the file
// with each row's link beside it.
//
// An import has these phases:
//
//  1. The file is received into a temporary file (upload.go).
//  2. The earlier imports that it repeats are found, so that equal rows keep their links (start.go, repeat.go).
//  3. All rows are checked and stored as the job's parts, and the job starts (staging.go).
//  4. Each step writes the links of one part (step.go), and stores each row's outcome (step_summary.go).
//  5. The result joins the stored rows with their outcomes and clicks (result.go, clicks.go).
package imports

import (
	"github.com/edgelink/edgelink/controlplane/internal/accounts/slots"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/links/domains"
)

// Config holds the dependencies of an [Importer].
type Config struct {
	DB        *db.DB
	Jobs      *bulk.Store
	Domains   *domains.Store
	Links     *links.Store
	Downloads *bulk.DownloadLimiter
}

// An Importer starts imports, takes their steps and reports their results.
type Importer struct {
	db        *db.DB
	jobs      *bulk.Store
	domains   *domains.Store
	links     *links.Store
	downloads *bulk.DownloadLimiter

	uploads, disk, parsing *slots.Pool
}

// New returns an importer. Its jobs advance when a runner calls [Importer.Step].
func New(cfg Config) *Importer {
	return &Importer{
		db:        cfg.DB,
		jobs:      cfg.Jobs,
		domains:   cfg.Domains,
		links:     cfg.Links,
		downloads: cfg.Downloads,
		uploads:   slots.New(uploadLimits),
		disk:      slots.New(diskLimits),
		parsing:   slots.New(parseLimits),
	}
}
