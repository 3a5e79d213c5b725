package console

import (
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/patch"
)

func (v *visit) link() (links.Link, error) { return v.Links.Get(v.ctx, v.actor, v.id()) }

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
	op, err := v.draft(v.id())
	if op == nil {
		return err
	}
	return v.locate(v.write("saved", *op))
}

func (v *visit) write(notice string, op links.Op) error {
	_, receipt, err := v.Links.WriteOne(v.ctx, v.actor, "", op)
	return v.written(notice, receipt, err)
}

func (v *visit) disableLink() error {
	return v.write("disabled", links.Op{ID: v.id(), Disabled: patch.To(true), Reason: v.form.Get("reason")})
}

func (v *visit) enableLink() error {
	return v.write("enabled", links.Op{ID: v.id(), Disabled: patch.To(false)})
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
