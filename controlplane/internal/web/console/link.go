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

func (r *request) link() (links.Link, error) { return r.Links.Get(r.ctx, r.actor, r.pathID()) }

func (r *request) mayEdit(l links.Link) bool {
	return r.actor.Can(accounts.WriteLinks) && (!l.Stopped() || r.actor.Can(accounts.Moderate))
}

func (r *request) editPage() error {
	l, err := r.link()
	if err != nil {
		return err
	}
	e, err := r.editor(l)
	if err != nil {
		return err
	}
	return r.render("edit", e)
}

func (r *request) saveLink() error {
	l, err := r.link()
	if err != nil {
		return err
	}
	// A viewer's inputs are disabled, and a browser does not post disabled inputs, so the stored values are used.
	if !r.mayEdit(l) && r.form.Get("step") == "try" {
		maps.Copy(r.form, r.linkValues(l))
		r.form.Set(beforeField, r.linkValues(l).Encode())
	}
	op, err := r.submitEditor(l.ID)
	if op == nil {
		return err
	}
	if err := r.refuseConflict(op, l); err != nil {
		return r.locateProblem(err)
	}
	return r.locateProblem(r.writeLink("saved", *op))
}

func (r *request) writeLink(notice string, op links.Op) error {
	_, receipt, err := r.Links.WriteOne(r.ctx, r.actor, "", op)
	return r.finishWithReceipt(notice, receipt, err)
}

// disableLink returns the action that disables a link. If asAbuse is true it acts as a moderator, and the link's owner
// cannot enable the link again.
func disableLink(asAbuse bool) handler {
	return func(r *request) error {
		op := links.Op{ID: r.pathID(), Disabled: patch.Set(true), Abuse: &asAbuse, Reason: r.form.Get("reason")}
		return r.writeLink("disabled", op)
	}
}

// disabledValues returns the facts about a disabled link that a user must have seen before enabling it.
func disabledValues(l links.Link) url.Values {
	return valuesOf(map[string]any{"reason": l.DisabledReason, "locked": l.Locked})
}

func (r *request) enableLink() error {
	l, err := r.link()
	if err != nil {
		return err
	}
	if l.Disabled && r.shownValues().Encode() != disabledValues(l).Encode() {
		r.form.Set(beforeField, disabledValues(l).Encode())
		return audit.ErrChanged
	}
	return r.writeLink("enabled", links.Op{ID: l.ID, Disabled: patch.Set(false), Expects: &l.Spec})
}

func (r *request) deleteLink() error {
	_, receipt, err := r.Links.WriteOne(r.ctx, r.actor, "", links.Op{ID: r.pathID(), Delete: true})
	if err != nil {
		return err
	}
	r.setNotice("deleted", receipt)
	return r.redirectInWorkspace("/links")
}

func (r *request) duplicateLink() error {
	result, receipt, err := r.Links.Duplicate(r.ctx, r.actor, "", r.pathID(), links.Op{})
	if err != nil {
		return err
	}
	r.setNotice("duplicated", receipt)
	return r.redirectInWorkspace("/links/%d/edit", result.Link.ID)
}

func (r *request) historyPage() error {
	l, err := r.link()
	if err != nil {
		return err
	}
	entries, next, err := r.Links.History(r.ctx, r.actor, l.ID, r.query.Get("after"), pageSize)
	if err != nil {
		return err
	}
	return r.render("history", struct {
		Link    links.Link
		Entries []auditEntry
		Next    string
	}{Link: l, Entries: r.auditEntries(entries), Next: next})
}

func (r *request) undoEdit() error {
	_, receipt, err := r.Links.Undo(r.ctx, r.actor, r.pathID(), db.ParseID(r.query.Get("entry")))
	return r.finishWithReceipt("undone", receipt, err)
}
