package console

import (
	"maps"
	"net/url"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/audit"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/patch"
)

func (v *visit) link() (links.Link, error) { return v.Links.Get(v.ctx, v.actor, v.id()) }

func (v *visit) mayEdit(l links.Link) bool {
	return v.actor.Can(accounts.WriteLinks) && (!l.Stopped() || v.actor.Can(accounts.Moderate))
}

func (v *visit) editPage() error {
	l, err := v.link()
	if err != nil {
		return err
	}
	e, err := v.editor(l)
	if err != nil {
		return err
	}
	return v.render("edit", e)
}

func (v *visit) saveLink() error {
	l, err := v.link()
	if err != nil {
		return err
	}
	if !v.mayEdit(l) && v.form.Get("step") == "try" { // A browser does not send the fields that are disabled.
		maps.Copy(v.form, v.linkValues(l))
		v.form.Set(beforeField, v.linkValues(l).Encode())
	}
	op, err := v.draft(l.ID)
	if op == nil {
		return err
	}
	if err := v.refuseConflict(op, l); err != nil {
		return v.locate(err)
	}
	return v.locate(v.write("saved", *op))
}

func (v *visit) write(notice string, op links.Op) error {
	_, receipt, err := v.Links.WriteOne(v.ctx, v.actor, "", op)
	return v.written(notice, receipt, err)
}

// disableLink returns the action that disables a link, as its owner does or as the abuse desk does.
func disableLink(asAbuse bool) step {
	return func(v *visit) error {
		op := links.Op{ID: v.id(), Disabled: patch.Set(true), Abuse: &asAbuse, Reason: v.form.Get("reason")}
		return v.write("disabled", op)
	}
}

// switchValues returns what a user must have seen of a disabled link before they enable it.
func switchValues(l links.Link) url.Values {
	return valuesOf(map[string]any{"reason": l.DisabledReason, "locked": l.Locked})
}

func (v *visit) enableLink() error {
	l, err := v.link()
	if err != nil {
		return err
	}
	if l.Disabled && v.shownValues().Encode() != switchValues(l).Encode() {
		v.form.Set(beforeField, switchValues(l).Encode())
		return audit.ErrChanged
	}
	return v.write("enabled", links.Op{ID: l.ID, Disabled: patch.Set(false), Expects: &l.Spec})
}

func (v *visit) deleteLink() error {
	_, receipt, err := v.Links.WriteOne(v.ctx, v.actor, "", links.Op{ID: v.id(), Delete: true})
	if err != nil {
		return err
	}
	v.announce("deleted", receipt)
	return v.goTo("/links")
}

func (v *visit) historyPage() error {
	l, err := v.link()
	if err != nil {
		return err
	}
	entries, next, err := v.Links.History(v.ctx, v.actor, l.ID, v.query.Get("after"), pageSize)
	if err != nil {
		return err
	}
	return v.render("history", struct {
		Link    links.Link
		Entries []entry
		Next    string
	}{l, v.showEntries(entries), next})
}

func (v *visit) undoEdit() error {
	_, receipt, err := v.Links.Undo(v.ctx, v.actor, v.id(), db.ParseID(v.query.Get("entry")))
	return v.written("undone", receipt, err)
}
