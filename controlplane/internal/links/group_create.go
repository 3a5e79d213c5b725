package links

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/internal/link"
)

// checkCodes marks the creates whose generated code cannot be used.
func (g *group) checkCodes(r *request) {
	claimed := map[link.Key]bool{}
	// Custom codes are claimed first, so that a generated code gives way to them.
	for _, generated := range []bool{false, true} {
		for _, t := range r.tasks {
			if t.ID != 0 || t.wantsGeneratedCode() != generated {
				continue
			}
			t.needsCode = false
			t.codeTaken = false
			if t.draft.Err != nil {
				continue
			}
			l := t.draft.Link
			_, reused := g.findDuplicate(t, l)
			if generated && !reused {
				domainChanged := t.codeDomain.ID != l.Domain.ID || t.codeDomain.Codes != l.Domain.Codes
				t.codeTaken = claimed[l.ownAddress().claim()] || g.isUsed(l.ownAddress())
				t.needsCode = t.codeTaken || domainChanged
			}
			for _, a := range l.addresses() {
				claimed[a.claim()] = true
			}
		}
	}
}

// isUsed reports whether any link has or had an address that a generated code would clash with. On a domain that
// ignores case, a generated code in another case would stop the older link from answering to a typed address.
func (g *group) isUsed(a Alias) bool {
	return g.keys[a.key()].use != unused || len(g.overlaps[a.claim()]) > 0
}

// draft returns the link that a create asks for.
func (g *group) draft(actor accounts.Actor, usable link.Domains, t *task) (Link, error) {
	if err := g.checkInput(t); err != nil {
		return Link{}, err
	}
	domain, err := domainNamed(usable, t.Domain)
	if err != nil {
		return Link{}, err
	}
	spec, err := t.applyTo(Spec{})
	if err != nil {
		return Link{}, err
	}
	l := Link{
		Workspace:   actor.Workspace,
		Domain:      domain,
		Code:        t.Code,
		Custom:      t.custom && !t.Past.Generated,
		Spec:        spec,
		CreatedAt:   cmp.Or(t.Past.CreatedAt, g.now()),
		UpdatedAt:   cmp.Or(t.Past.UpdatedAt, g.now()),
		Creator:     actor.Creator(),
		Key:         actor.Key,
		CreatorName: actor.Name,
		Spent:       t.Past.Spent,
		Locked:      t.Past.Locked && spec.Disabled && actor.Can(accounts.Moderate),
	}
	l.usedUp = l.exhausted()
	if err := g.checkDestinations(&l.Spec); err != nil {
		return Link{}, err
	}
	return g.editAliases(l, &t.Op)
}

// findDuplicate returns the live link that a create with [Op.Reuse] gets in place of a new one.
func (g *group) findDuplicate(t *task, l Link) (Link, bool) {
	if !t.Reuse {
		return Link{}, false
	}
	id := g.duplicates[l.digest()]
	if t.custom {
		id = g.keys[l.key()].ID
	}
	duplicate, found := g.links[id]
	state := duplicate.State(g.tx.Now)
	isLive := state == link.Active || state == link.Scheduled || state == link.InReview
	lacksAlias := slices.ContainsFunc(l.Aliases, func(a Alias) bool { return !duplicate.hasAddress(a.key()) })
	return duplicate, found && isLive && !lacksAlias && bytes.Equal(duplicate.identity(), l.identity())
}

// create adds a drafted link to the group and to the change log. The link's id is the sequence number of that change.
func (g *group) create(ctx context.Context, actor accounts.Actor, t *task) Result {
	if t.draft.Err != nil {
		return Result{Err: t.draft.Err}
	}
	l := t.draft.Link
	if duplicate, found := g.findDuplicate(t, l); found {
		return Result{Link: duplicate, Reused: true}
	}
	l.ID = g.tx.NextSeq()
	if err := g.accept(ctx, actor, Link{}, &l); err != nil {
		return Result{Err: err}
	}
	l = g.logLink(Link{}, l)
	g.moveExternalID(Link{}, l)
	g.links[l.ID] = l
	g.created = append(g.created, l)
	if t.Reuse {
		g.duplicates[l.digest()] = l.ID
	}
	return Result{Link: l}
}

// auditCreated makes one audit entry for all the links that a write has created. [Store.History] can reconstruct a
// link's creation without an entry of its own.
func (g *group) auditCreated(actor accounts.Actor, created []Link) {
	entry := audit.Change{Who: actor.Who, Workspace: actor.Workspace}
	switch n := len(created); {
	case n == 1:
		entry.Action = createAction
		entry.Subject = subjectOf(created[0].ID)
		entry.After = created[0].logged()
	case n > 1: // The ids of these links are consecutive, except where an alias has taken one.
		entry.Action = "links.create"
		entry.Subject = "links"
		entry.After = map[string]any{
			"links":    n,
			"first_id": fmt.Sprint(created[0].ID),
			"last_id":  fmt.Sprint(created[n-1].ID),
		}
	}
	g.entries = append(g.entries, entry)
}

// without returns the values that are not among others.
func without(values, others []string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(v string) bool { return slices.Contains(others, v) })
}
