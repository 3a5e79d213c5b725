package links

import (
	"context"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// A group is the state of one group commit. Its transaction holds the change log's lock, so what the group has read
// stays true: it decides op by op in memory, and then saves everything at once.
type group struct {
	store   *Store
	tx      *changelog.Tx
	check   CommitCheck
	domains link.Domains
	// moderation holds the current moderation states of the links that [Op.RecomputeHold] asks for.
	moderation map[int64]link.ModerationState
	links      map[int64]Link
	keys       map[link.Key]keyState
	// overlaps holds the addresses whose visits a new code could take, by their claims.
	overlaps map[link.Key][]overlap
	// externalIDs holds the id of the live link that has each external_id.
	externalIDs map[externalKey]int64
	// duplicates maps the digest of a new link to the id of an equal link that a create may reuse.
	duplicates map[int64]int64
	sites      map[int64]link.Site
	// responses holds the stored responses by their idempotency keys.
	responses map[string]*storedResponse

	created []Link
	// edited holds each edited link as it was before the commit.
	edited map[int64]Link
	// aliases holds the rows of the aliases that are new or changed, by their ids.
	aliases map[int64]aliasRow
	entries []audit.Change
	// failure is an internal error of the enforcer, which aborts the commit.
	failure error
}

// decide works out the results of a request in memory. A request that needs other codes is left for a later commit.
func (g *group) decide(ctx context.Context, r *request) error {
	r.err = nil
	replayed, err := g.replay(ctx, r)
	if replayed || err != nil {
		return err
	}
	g.checkCodes(r)
	if r.needsCodes() {
		return nil
	}
	firstCreated := len(g.created)
	firstEntry := len(g.entries)
	for _, t := range r.tasks {
		if t.ID == 0 {
			t.result = g.create(ctx, r.actor, t)
		} else {
			t.result = g.edit(ctx, r.actor, t)
		}
		if g.failure != nil {
			return g.failure
		}
	}
	g.auditCreated(r.actor, g.created[firstCreated:])
	for i := firstEntry; i < len(g.entries); i++ {
		g.entries[i].InBulk = r.record != nil
	}
	g.rememberResponse(r)
	return nil
}

// accept makes the last checks of a link that is created, restored or edited. For the first two, before is zero.
func (g *group) accept(ctx context.Context, actor accounts.Actor, before Link, l *Link) error {
	// An upsert that has lost a race must learn of the external_id, although its code is taken as well.
	if err := g.checkExternalID(*l); err != nil {
		return err
	}
	if err := g.checkAddresses(actor, before, *l); err != nil {
		return err
	}
	return g.enforce(ctx, actor, before, l)
}

// checkInput returns the task's validation error, or an error for a destination that the domains do not allow.
func (g *group) checkInput(t *task) error {
	if t.invalid != nil {
		return t.invalid
	}
	for _, d := range t.destinations {
		if err := g.domains.ValidateDestination(d.Destination); err != nil {
			return problem.WithField(d.field, err)
		}
	}
	return nil
}

// now returns the time of the commit, with the precision that the database stores.
func (g *group) now() time.Time { return time.UnixMilli(g.tx.Now.UnixMilli()).UTC() }
