package console

import (
	"net/url"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/links/domains"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/cdn"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/patch"
)

func (v *visit) domainsPage() error {
	all, err := v.Domains.List(v.ctx, v.actor)
	if err != nil {
		return err
	}
	return v.render("domains", all)
}

func (v *visit) addDomain() error {
	fields := domains.Fields{Workspace: patch.Set(v.form.Get("workspace"))}
	_, receipt, err := v.Domains.Add(v.ctx, v.actor, v.form.Get("domain"), fields)
	return v.written("saved", receipt, err)
}

func (v *visit) domain() (domains.Domain, error) {
	return v.Domains.Get(v.ctx, v.actor, v.r.PathValue("domain"))
}

// domainValues has the workspace only where the form offers it.
func (v *visit) domainValues(d domains.Domain) url.Values {
	values := valuesOf(map[string]any{
		"root_url": d.Site.RootURL, "not_found_url": d.Site.NotFoundURL, "workspace": d.Workspace,
		"strategy": d.Codes.Strategy, "length": d.Codes.Length, "alphabet": d.Codes.Alphabet,
	})
	if !v.actor.Can(accounts.Administer) {
		values.Del("workspace")
	}
	return values
}

func (v *visit) domainPage() error {
	d, err := v.domain()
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
	}{d, backlogs[d.ID], cdnValues(d), v.domainValues(d)})
}

func (v *visit) saveDomain() error {
	edited, err := v.mergeForm(func() (url.Values, error) {
		d, err := v.domain()
		return v.domainValues(d), err
	})
	if err != nil {
		return err
	}
	form := v.read(v.form)
	style := link.CodeStyle{
		Strategy: form.Get("strategy"),
		Length:   form.number("length"),
		Alphabet: form.Get("alphabet"),
	}
	if form.err != nil {
		return form.err
	}
	_, receipt, err := v.Domains.Edit(v.ctx, v.actor, v.r.PathValue("domain"), domains.Fields{
		RootURL:     ifEdited(edited, "root_url", form.text("root_url")),
		NotFoundURL: ifEdited(edited, "not_found_url", form.text("not_found_url")),
		Workspace:   ifEdited(edited, "workspace", form.Get("workspace")),
		Codes:       patch.Set(style),
	})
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
	err := v.refuseNameInUse(func(name string) (bool, error) {
		d, err := v.domain()
		_, inUse := d.Site.Files[name]
		return inUse, err
	})
	if err != nil {
		return err
	}
	_, receipt, err := v.Domains.PutFile(
		v.ctx,
		v.actor,
		v.r.PathValue("domain"),
		v.read(v.form).text("name"),
		v.form.Get("content"),
	)
	return v.written("saved", receipt, err)
}

func (v *visit) removeFile() error {
	_, receipt, err := v.Domains.RemoveFile(v.ctx, v.actor, v.r.PathValue("domain"), v.query.Get("name"))
	return v.written("removed", receipt, err)
}
