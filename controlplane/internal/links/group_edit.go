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
)

var errLinkStopped = problem.New(
	http.StatusForbidden,
	"link_stopped",
	"the abuse desk has stopped this link, and only the desk can change it",
)

// edit applies an op to a link, and adds the change to the group and to the change log.
func (g *group) edit(ctx context.Context, actor accounts.Actor, t *task) Result {
	before, found := g.links[t.ID]
	actor = actor.In(before.Workspace)
	// A link that this commit creates has no row yet, and nobody has been told its id.
	isNew := len(g.created) > 0 && t.ID >= g.created[0].ID
	if !found || isNew || before.Deleted() && !t.Restore || !actor.Can(accounts.ReadLinks) {
		return Result{Err: NotFound()}
	}
	if before.Deleted() {
		return g.restore(ctx, actor, t, before)
	}
	if t.SelectedBy != nil && !t.SelectedBy.stillMatches(before, g.tx.Now) {
		return Result{Link: before}
	}
	if err := g.checkEdit(actor, t, before); err != nil {
		return Result{Err: err}
	}
	if !t.expiredBefore.IsZero() && before.State(t.expiredBefore) != link.Expired {
		return Result{Link: before}
	}
	after, err := g.applyEdit(ctx, actor, t, before)
	if err != nil {
		return Result{Err: err}
	}
	if reflect.DeepEqual(after, before) {
		return Result{Link: before}
	}
	return Result{Link: g.recordEdit(actor, t, before, after), Changed: true}
}

// checkEdit makes the checks of an op that come before it is applied.
func (g *group) checkEdit(actor accounts.Actor, t *task, before Link) error {
	if err := authorizeEdit(actor, &t.Op, before); err != nil {
		return err
	}
	if err := g.checkInput(t); err != nil {
		return err
	}
	return t.checkPreconditions(before)
}

// recordEdit adds an edit to the change log, the audit log and the group. It returns the link as it will be stored.
func (g *group) recordEdit(actor accounts.Actor, t *task, before, after Link) Link {
	entry := audit.Change{
		Who:       actor.Who,
		Workspace: after.Workspace,
		Action:    t.action(),
		Subject:   subjectOf(after.ID),
		Before:    before.logged(),
		After:     after.logged(),
	}
	if after.Deleted() {
		entry.After = nil
	}
	if before.Deleted() {
		entry.Action = "link.restore"
		entry.Before = nil
	}
	// A change of the hold is audited with its abuse case.
	if !t.RecomputeHold {
		g.entries = append(g.entries, entry)
	}
	after = g.logLink(before, after)
	g.moveExternalID(before, after)
	g.links[after.ID] = after
	if _, editedEarlier := g.edited[after.ID]; !editedEarlier {
		g.edited[after.ID] = before
	}
	return after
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
	switch {
	case op.Expects != nil && !reflect.DeepEqual(*op.Expects, l.Spec):
		return ErrChanged
	case op.keepsExternalID && op.ExternalID.Value != l.ExternalID:
		return ErrChanged
	case op.IfMatch != "" && !l.matchesETag(op.IfMatch):
		return errETagDiffers
	}
	return nil
}

// applyFields returns the link with the fields and the addresses that the op sets.
func (g *group) applyFields(actor accounts.Actor, t *task, before Link) (l Link, err error) {
	l = before
	if l.Spec, err = t.applyTo(before.Spec); err != nil {
		return Link{}, err
	}
	if t.Disabled.Given {
		l.Locked = l.Disabled && t.locks(actor, before)
	}
	l.usedUp = l.exhausted()
	return g.readdress(l, &t.Op)
}

// applyEdit returns the link as the op leaves it.
func (g *group) applyEdit(ctx context.Context, actor accounts.Actor, t *task, before Link) (Link, error) {
	l, err := g.applyFields(actor, t, before)
	if err != nil {
		return Link{}, err
	}
	if t.RecomputeHold {
		l.Hold = g.moderation[l.ID]
	}
	if t.Delete {
		l.deletedSeq = g.tx.NextSeq()
	} else if reflect.DeepEqual(l.Spec, before.Spec) && slices.Equal(l.addresses(), before.addresses()) {
		return l, nil
	}
	l.UpdatedAt = g.now()
	if len(removedDestinations(before, l)) > 0 {
		l.Broken = ""
	}
	// A link can always be disabled or deleted, even if its destination is no longer allowed.
	switch {
	case t.Delete:
		err = g.enforce(ctx, actor, before, &l)
	case !t.onlyStops():
		err = g.checkDestinations(&l.Spec)
		if err == nil {
			err = g.accept(ctx, actor, before, &l)
		}
	}
	return l, err
}
