// Package cases keeps the abuse cases. Each takedown, abuse report, traffic flag and review is a case, with its links,
// its decisions and their effect. A link's moderation state is the strongest effect among its cases, so undoing one
// case does not lift another.
package cases

import (
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/links"
)

// A Store keeps the cases.
type Store struct {
	db       *db.DB
	changes  *changelog.Log
	receipts *receipts.Issuer
	links    *links.Store

	// unsettled wakes the job that propagates decisions to links.
	unsettled jobs.Waker
	// skippedDamage has the cases and rounds whose links all have their moderation state, except for damaged links.
	// Only the job uses it.
	skippedDamage map[[2]int64]bool
}

// NewStore returns a store, whose decisions reach all their links only while its job runs.
func NewStore(
	d *db.DB,
	changes *changelog.Log,
	issuer *receipts.Issuer,
	linkStore *links.Store,
) *Store {
	return &Store{
		db:            d,
		changes:       changes,
		receipts:      issuer,
		links:         linkStore,
		unsettled:     jobs.NewWaker(),
		skippedDamage: map[[2]int64]bool{},
	}
}

// Job returns the job that propagates the effect of each unsettled case to its links.
func (d *Store) Job() jobs.Job {
	return jobs.Job{Name: "carry out decisions on links", Every: time.Second, Wake: d.unsettled, Do: d.propagateAll}
}

// Wake starts the job early, after a case has been changed.
func (d *Store) Wake() { d.unsettled.Wake() }
