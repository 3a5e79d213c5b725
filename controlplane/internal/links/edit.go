package links

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"slices"
	"time"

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

func (g *group) edit(ctx context.Context, actor accounts.Actor, t *task) (l Link, err error) {
	before, found := g.links[t.ID]
	if actor = actor.In(before.Workspace); !found || before.Deleted() || !actor.Can(accounts.ReadLinks) {
		return Link{}, NotFound()
	}
	if t.SelectedBy != nil && !t.SelectedBy.stillSelects(before, g.tx.Now) {
		return before, nil
	}
	if err := g.allowEdit(actor, t, before); err != nil {
		return Link{}, err
	}
	if !t.expiredBefore.IsZero() && before.State(t.expiredBefore) != link.Expired {
		return before, nil
	}
	if l, err = g.revise(ctx, actor, t, before); err != nil || reflect.DeepEqual(l, before) {
		return l, err
	}
	entry := audit.Change{
		Who:       actor.Who,
		Workspace: l.Workspace,
		Action:    t.action(),
		Subject:   subjectOf(l.ID),
		Before:    before.logged(),
		After:     l.logged(),
	}
	if t.Delete {
		entry.After = nil
		g.keys[l.key()] = holder{use: useOf(l)}
	}
	g.links[l.ID] = l
	if !t.Rehold { // the entry is the case's
		g.entries = append(g.entries, entry)
	}
	if _, again := g.edited[l.ID]; !again {
		g.edited[l.ID] = before
	}
	g.tx.AppendLink(
		wire.LinkChanged,
		l.Record(),
		slices.Concat(without(l.Tags, before.Tags), without(before.Tags, l.Tags))...)
	return l, nil
}

func (g *group) allowEdit(actor accounts.Actor, t *task, l Link) error {
	desk := actor.Can(accounts.Moderate)
	asAbuse := t.Abuse != nil && *t.Abuse
	asOwner := t.Abuse != nil && !*t.Abuse
	if asAbuse && !desk {
		return actor.Need(accounts.Moderate)
	}
	if !t.switches() || !desk || asOwner {
		if err := actor.Need(accounts.WriteLinks); err != nil {
			return err
		}
	}
	if l.Stopped() && !desk || l.Locked && asOwner && !t.Disabled.Value {
		return errLinkStopped
	}
	if err := cmp.Or(g.admit(t), t.checkUndo(l)); err != nil {
		return err
	}
	if t.Expects != nil && !reflect.DeepEqual(*t.Expects, l.Spec) {
		return ErrChanged
	}
	return nil
}

// revise returns the link as the op leaves it.
func (g *group) revise(ctx context.Context, actor accounts.Actor, t *task, before Link) (l Link, err error) {
	l = before
	if l.Spec, err = t.applyTo(before.Spec); err != nil {
		return Link{}, err
	}
	if t.Disabled.Given {
		l.Locked = l.Disabled && t.locks(actor, before)
	}
	if t.Rehold {
		l.Hold = g.holds[l.ID]
	}
	l.usedUp = l.exhausted()
	if t.Delete {
		l.deletedSeq = g.tx.NextSeq()
	} else if reflect.DeepEqual(l.Spec, before.Spec) {
		return l, nil
	}
	l.UpdatedAt = time.UnixMilli(g.tx.Now.UnixMilli()).UTC()
	if len(departed(before, l)) > 0 {
		l.Broken = ""
	}
	if !t.stops() {
		err = g.refuseDestinations(&l.Spec)
	}
	if err == nil && (t.Delete || !t.stops()) {
		err = g.pass(ctx, actor, before, &l)
	}
	if err != nil {
		return Link{}, err
	}
	return l, nil
}
