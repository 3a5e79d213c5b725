package links

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/wire"
)

// do decides a request. One that needs other codes is left for a later commit.
func (g *group) do(ctx context.Context, r *request) error {
	r.err = nil
	if replayed, err := g.replay(ctx, r); replayed || err != nil {
		return err
	}
	g.checkCodes(r)
	if r.needsCodes() {
		return nil
	}
	first := len(g.created)
	firstEntry := len(g.entries)
	for _, t := range r.tasks {
		if t.ID == 0 {
			t.result = g.create(ctx, r.actor, t)
		} else {
			next := g.tx.NextSeq()
			t.result.Link, t.result.Err = g.edit(ctx, r.actor, t)
			t.result.Changed = g.tx.NextSeq() > next
		}
		if g.failure != nil {
			return g.failure
		}
	}
	g.noteCreated(r.actor, g.created[first:])
	for i := firstEntry; i < len(g.entries); i++ {
		g.entries[i].InBulk = r.record != nil
	}
	g.noteOutcome(r)
	return nil
}

func (g *group) checkCodes(r *request) {
	claimed := map[link.Key]bool{}
	for _, generated := range []bool{false, true} { // a custom code has the better claim
		for _, t := range r.tasks {
			if t.ID != 0 || t.generated() != generated {
				continue
			}
			t.needsCode = false
			t.inUse = false
			if t.draft.Err != nil {
				continue
			}
			l := t.draft.Link
			if _, found := g.twin(t, l); generated && !found {
				t.inUse = claimed[l.key()] || g.keys[l.key()].use != unused
				t.needsCode = t.inUse || t.codeFor.ID != l.Domain.ID || t.codeFor.Codes != l.Domain.Codes
			}
			claimed[l.key()] = true
		}
	}
}

// draft returns the link that a create asks for.
func (g *group) draft(actor accounts.Actor, usable link.Domains, t *task) (l Link, err error) {
	if err := g.admit(t); err != nil {
		return Link{}, err
	}
	now := time.UnixMilli(g.tx.Now.UnixMilli()).UTC()
	l = Link{
		Workspace: actor.Workspace, Code: t.Code, Custom: t.custom && !t.Past.Generated, Spent: t.Past.Spent,
		CreatedAt: cmp.Or(t.Past.CreatedAt, now), UpdatedAt: cmp.Or(t.Past.UpdatedAt, now),
		Creator: actor.Creator(), Key: actor.Key, CreatorName: actor.Name,
	}
	if l.Domain, err = domainNamed(usable, t.Domain); err == nil {
		l.Spec, err = t.applyTo(Spec{})
	}
	l.usedUp, l.Locked = l.exhausted(), t.Past.Locked && l.Disabled && actor.Can(accounts.Moderate)
	return l, cmp.Or(err, g.refuseDestinations(&l.Spec))
}

// admit returns the problem with a task's input, if there is one.
func (g *group) admit(t *task) error {
	if t.refusal != nil {
		return t.refusal
	}
	for _, d := range t.leadsTo {
		if err := g.domains.ValidateDestination(d.Destination); err != nil {
			return problem.WithField(d.field, err)
		}
	}
	return nil
}

// twin returns the live link that a create is to reuse.
func (g *group) twin(t *task, l Link) (Link, bool) {
	if !t.Reuse {
		return Link{}, false
	}
	id := g.twins[l.digest()]
	if t.custom {
		id = g.keys[l.key()].id
	}
	twin, found := g.links[id]
	state := twin.State(g.tx.Now)
	return twin, found && (state == link.Active || state == link.Scheduled || state == link.InReview) &&
		bytes.Equal(twin.identity(), l.identity())
}

func (g *group) create(ctx context.Context, actor accounts.Actor, t *task) Result {
	if t.draft.Err != nil {
		return Result{Err: t.draft.Err}
	}
	l := t.draft.Link
	if twin, found := g.twin(t, l); found {
		return Result{Link: twin, Reused: true}
	}
	kind := wire.LinkAdded
	switch _, isFile := g.sites[l.Domain.ID].Files[l.Code]; {
	case isFile:
		return codeTaken("%s serves a file named %q", l.Domain.Name(), l.Code)
	case g.keys[l.key()].use == freed:
		kind = wire.LinkChanged
	case g.keys[l.key()].use == retired:
		return codeTaken("the code %q was generated for a link that is deleted, and is never given out again", l.Code)
	case g.keys[l.key()].use == taken:
		return codeTaken("the code %q is taken on %s", l.Code, l.Domain.Name())
	}
	l.ID = g.tx.NextSeq()
	if err := g.pass(ctx, actor, Link{}, &l); err != nil {
		return Result{Err: err}
	}
	g.keys[l.key()], g.links[l.ID], g.created = holder{taken, l.ID}, l, append(g.created, l)
	if t.Reuse {
		g.twins[l.digest()] = l.ID
	}
	g.tx.AppendLink(kind, l.Record())
	return Result{Link: l}
}

// noteCreated makes one entry for all the links of a write. A link's history can
// tell how it began without an entry of its own.
func (g *group) noteCreated(actor accounts.Actor, made []Link) {
	entry := audit.Change{Who: actor.Who, Workspace: actor.Workspace}
	switch n := len(made); {
	case n == 1:
		entry.Action = created
		entry.Subject = subjectOf(made[0].ID)
		entry.After = made[0].logged()
	case n > 1: // their ids are consecutive
		entry.Action = "links.create"
		entry.Subject = "links"
		entry.After = map[string]any{
			"links":    n,
			"first_id": fmt.Sprint(made[0].ID),
			"last_id":  fmt.Sprint(made[n-1].ID),
		}
	}
	g.entries = append(g.entries, entry)
}

func without(values, others []string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(v string) bool { return slices.Contains(others, v) })
}

func codeTaken(format string, args ...any) Result {
	p := problem.New(http.StatusConflict, "code_taken", format, args...)
	p.Field = "code"
	return Result{Err: p}
}
