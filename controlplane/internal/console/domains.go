package console

import (
	"net/url"

	"github.com/edgelink/edgelink/controlplane/internal/cdn"
	"github.com/edgelink/edgelink/controlplane/internal/domains"
	"github.com/edgelink/edgelink/controlplane/internal/patch"
	"github.com/edgelink/edgelink/internal/link"
)

func (v *visit) domainsPage() error {
	all, err := v.Domains.List(v.ctx, v.actor)
	if err != nil {
		return err
	}
	return v.render("domains", all)
}

func (v *visit) addDomain() error {
	fields := domains.Fields{Workspace: patch.To(v.form.Get("workspace"))}
	_, receipt, err := v.Domains.Add(v.ctx, v.actor, v.form.Get("domain"), fields)
	return v.written("saved", receipt, err)
}

func (v *visit) domainPage() error {
	d, err := v.Domains.Get(v.ctx, v.actor, v.r.PathValue("domain"))
	if err != nil {
		return err
	}
	backlogs, err := v.Purger.Backlogs(v.ctx)
	if err != nil {
		return err
	}
	return v.render("domain", struct {
		domains.Domain
		Queue             cdn.Backlog
		CDNValues, Values url.Values
	}{d, backlogs[d.ID], cdnValues(d), valuesOf(map[string]any{
		"root_url": d.Site.RootURL, "not_found_url": d.Site.NotFoundURL, "workspace": d.Workspace,
		"strategy": d.Codes.Strategy, "length": d.Codes.Length, "alphabet": d.Codes.Alphabet,
	})})
}

func (v *visit) saveDomain() error {
	form := v.read(v.form)
	fields := domains.Fields{
		RootURL: patch.To(form.text("root_url")), NotFoundURL: patch.To(form.text("not_found_url")),
		Codes:     patch.To(link.CodeStyle{Strategy: form.Get("strategy"), Length: form.number("length"), Alphabet: form.Get("alphabet")}),
		Workspace: patch.Field[string]{Value: form.Get("workspace"), Given: form.Has("workspace")},
	}
	if form.err != nil {
		return form.err
	}
	_, receipt, err := v.Domains.Edit(v.ctx, v.actor, v.r.PathValue("domain"), fields)
	return v.written("saved", receipt, err)
}

func (v *visit) removeDomain() error {
	receipt, err := v.Domains.Remove(v.ctx, v.actor, v.r.PathValue("domain"))
	if err != nil {
		return err
	}
	v.announce("removed", receipt)
	return v.goTo("/settings/domains")
}

func (v *visit) putFile() error {
	_, receipt, err := v.Domains.PutFile(v.ctx, v.actor, v.r.PathValue("domain"), v.read(v.form).text("name"), v.form.Get("content"))
	return v.written("saved", receipt, err)
}

func (v *visit) removeFile() error {
	_, receipt, err := v.Domains.RemoveFile(v.ctx, v.actor, v.r.PathValue("domain"), v.query.Get("name"))
	return v.written("removed", receipt, err)
}
