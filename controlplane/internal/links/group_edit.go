package links

import (
	"context"
	"net/http"
	"reflect"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/wire"
)

var errLinkStopped = problem.New(
	http.StatusForbidden,
	"link_stopped",
	"the abuse desk has stopped this link, and only the desk can change it",
)

// edit applies an op to a link, and adds the change to the group and to the change log.
func (g *group) edit(ctx context.Context, actor accounts.Actor, t *task) (Link, error) {
	before, found := g.links[t.ID]
	actor = actor.In(before.Workspace)
	if !found || before.Deleted() || !actor.Can(accounts.ReadLinks) {
		return Link{}, NotFound()
	}
	if t.SelectedBy != nil && !t.SelectedBy.stillMatches(before, g.tx.Now) {
		return before, nil
	}
	if err := authorizeEdit(actor, &t.Op, before); err != nil {
		return Link{}, err
	}
	if err := g.checkInput(t); err != nil {
		return Link{}, err
	}
	if err := t.checkPreconditions(before); err != nil {
		return Link{}, err
	}
	if !t.expiredBefore.IsZero() && before.State(t.expiredBefore) != link.Expired {
		return before, nil
	}
	after, err := g.applyEdit(ctx, actor, t, before)
	if err != nil {
		return Link{}, err
	}
	if !reflect.DeepEqual(after, before) {
		g.recordEdit(actor, t, before, after)
	}
	return after, nil
}

func (g *group) recordEdit(actor accounts.Actor, t *task, before, after Link) {
	entry := audit.Change{
		Who:       actor.Who,
		Workspace: after.Workspace,
		Action:    t.action(),
		Subject:   subjectOf(after.ID),
		Before:    before.logged(),
		After:     after.logged(),
	}
	if t.Delete {
		entry.After = nil
		g.keys[after.key()] = keyState{use: useOf(after)}
	}
	// A change of the hold is audited with its abuse case.
	if !t.RecomputeHold {
		g.entries = append(g.entries, entry)
	}
	g.links[after.ID] = after
	if _, editedEarlier := g.edited[after.ID]; !editedEarlier {
		g.edited[after.ID] = before
	}
	changedTags := slices.Concat(without(after.Tags, before.Tags), without(before.Tags, after.Tags))
	g.tx.AppendLink(wire.LinkChanged, after.Record(), changedTags...)
}

// authorizeEdit checks an op against the actor's rights in the link's workspace. A moderator needs no right there to
// disable or enable a link for the abuse desk.
func authorizeEdit(actor accounts.Actor, op *Op, l Link) error {
	isModerator := actor.Can(accounts.Moderate)
	asAbuse := op.Abuse != nil && *op.Abuse
	asOwner := op.Abuse != nil && !*op.Abuse
	if asAbuse && !isModerator {
		return actor.Need(accounts.Moderate)
	}
	if !op.onlyTogglesDisabled() || !isModerator || asOwner {
		if err := actor.Need(accounts.WriteLinks); err != nil {
			return err
		}
	}
	if l.Stopped() && !isModerator {
		return errLinkStopped
	}
	if l.Locked && asOwner && !op.Disabled.Value {
		return errLinkStopped
	}
	return nil
}

// checkPreconditions returns an error if the link has changed since the op's caller read it.
func (op *Op) checkPreconditions(l Link) error {
	if err := op.checkUndo(l); err != nil {
		return err
	}
	if op.Expects != nil && !reflect.DeepEqual(*op.Expects, l.Spec) {
		return ErrChanged
	}
	return nil
}

// applyEdit returns the link as the op leaves it.
func (g *group) applyEdit(ctx context.Context, actor accounts.Actor, t *task, before Link) (Link, error) {
	spec, err := t.applyTo(before.Spec)
	if err != nil {
		return Link{}, err
	}
	l := before
	l.Spec = spec
	if t.Disabled.Given {
		l.Locked = l.Disabled && t.locks(actor, before)
	}
	if t.RecomputeHold {
		l.Hold = g.moderation[l.ID]
	}
	l.usedUp = l.exhausted()
	if t.Delete {
		l.deletedSeq = g.tx.NextSeq()
	} else if reflect.DeepEqual(l.Spec, before.Spec) {
		return l, nil
	}
	l.UpdatedAt = g.now()
	if len(removedDestinations(before, l)) > 0 {
		l.Broken = ""
	}
	// A link can always be disabled or deleted, even if its destination is no longer allowed.
	if !t.onlyStops() {
		if err := g.checkDestinations(&l.Spec); err != nil {
			return Link{}, err
		}
	}
	if t.Delete || !t.onlyStops() {
		if err := g.enforce(ctx, actor, before, &l); err != nil {
			return Link{}, err
		}
	}
	return l, nil
}
