// Package cases keeps the abuse cases. Each takedown, abuse report, traffic flag and review is a case, with its links,
// its decisions and their effect. A link's moderation state is the strongest effect among its cases, so undoing one
// case does not lift another.
//
// A decision is committed first (decide.go, tx.go). A takedown that blocks also sends the edges a ban, which stops all
// of its links at once (bans.go). The effect is then propagated to each link in batches, after which the case is
// settled and the ban is withdrawn (propagate.go).
package cases

import (
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/controlplane/internal/links"
)

// A Store reads and decides cases.
type Store struct {
	db       *db.DB
	changes  *changelog.Log
	receipts *receipts.Issuer
	links    *links.Store

	// unsettled wakes the job that propagates decisions to links.
	unsettled jobs.Waker
	// skippedDamage has the rounds in which all links have got their moderation state, except for damaged links.
	// Only the job uses it.
	skippedDamage map[roundKey]bool
}

// NewStore returns a store. Its decisions reach all their links only while [Store.Job] runs.
func NewStore(d *db.DB, changes *changelog.Log, issuer *receipts.Issuer, linkStore *links.Store) *Store {
	return &Store{
		db:            d,
		changes:       changes,
		receipts:      issuer,
		links:         linkStore,
		unsettled:     jobs.NewWaker(),
		skippedDamage: map[roundKey]bool{},
	}
}

// Job returns the job that propagates the effect of each unsettled case to its links.
func (s *Store) Job() jobs.Job {
	return jobs.Job{Name: "carry out decisions on links", Every: time.Second, Wake: s.unsettled, Do: s.propagateAll}
}

// Wake starts the job early, after a case has been changed.
func (s *Store) Wake() { s.unsettled.Wake() }
