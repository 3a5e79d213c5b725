package console

import (
	"net/url"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/links/domains"
	"github.com/edgelink/edgelink/controlplane/internal/outbound/cdn"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/patch"
)

func (r *request) domainsPage() error {
	all, err := r.Domains.List(r.ctx, r.actor)
	if err != nil {
		return err
	}
	return r.render("domains", all)
}

func (r *request) addDomain() error {
	fields := domains.Fields{Workspace: patch.Set(r.form.Get("workspace"))}
	_, receipt, err := r.Domains.Add(r.ctx, r.actor, r.form.Get("domain"), fields)
	return r.finishWithReceipt("saved", receipt, err)
}

func (r *request) domain() (domains.Domain, error) {
	return r.Domains.Get(r.ctx, r.actor, r.http.PathValue("domain"))
}

// domainValues returns the form's values. Only an administrator's form has the workspace.
func (r *request) domainValues(d domains.Domain) url.Values {
	values := valuesOf(map[string]any{
		"root_url":      d.Site.RootURL,
		"not_found_url": d.Site.NotFoundURL,
		"fall_through":  d.Site.FallThrough,
		"ignore_case":   d.IgnoresCase(),
		"workspace":     d.Workspace,
		"strategy":      d.Codes.Strategy,
		"length":        d.Codes.Length,
		"alphabet":      d.Codes.Alphabet,
	})
	if !r.actor.Can(accounts.Administer) {
		values.Del("workspace")
	}
	return values
}

func (r *request) domainPage() error {
	d, err := r.domain()
	if err != nil {
		return err
	}
	backlogs, err := r.Purger.Backlogs(r.ctx)
	if err != nil {
		return err
	}
	return r.render("domain", struct {
		domains.Domain
		Queue             cdn.Backlog
		CDNValues, Values url.Values
	}{Domain: d, Queue: backlogs[d.ID], CDNValues: cdnValues(d), Values: r.domainValues(d)})
}

func (r *request) saveDomain() error {
	edited, err := r.mergeForm(func() (url.Values, error) {
		d, err := r.domain()
		return r.domainValues(d), err
	})
	if err != nil {
		return err
	}
	form := r.reader(r.form)
	style := link.CodeStyle{
		Strategy: form.Get("strategy"),
		Length:   form.number("length"),
		Alphabet: form.Get("alphabet"),
	}
	// A length that the user has left alone follows the strategy and the alphabet.
	if !edited["length"] {
		style.Length = 0
	}
	if form.err != nil {
		return form.err
	}
	_, receipt, err := r.Domains.Edit(r.ctx, r.actor, r.http.PathValue("domain"), domains.Fields{
		RootURL:     ifEdited(edited, "root_url", form.text("root_url")),
		NotFoundURL: ifEdited(edited, "not_found_url", form.text("not_found_url")),
		FallThrough: ifEdited(edited, "fall_through", form.Has("fall_through")),
		IgnoreCase:  ifEdited(edited, "ignore_case", form.Has("ignore_case")),
		Workspace:   ifEdited(edited, "workspace", form.Get("workspace")),
		Codes:       patch.Set(style),
	})
	return r.finishWithReceipt("saved", receipt, err)
}

func (r *request) removeDomain() error {
	receipt, err := r.Domains.Remove(r.ctx, r.actor, r.http.PathValue("domain"))
	if err != nil {
		return err
	}
	r.setNotice("removed", receipt)
	return r.redirectInWorkspace("/settings/domains")
}

func (r *request) putFile() error {
	err := r.refuseNameInUse(func(name string) (bool, error) {
		d, err := r.domain()
		_, inUse := d.Site.Files[name]
		return inUse, err
	})
	if err != nil {
		return err
	}
	name := r.reader(r.form).text("name")
	_, receipt, err := r.Domains.PutFile(r.ctx, r.actor, r.http.PathValue("domain"), name, r.form.Get("content"))
	return r.finishWithReceipt("saved", receipt, err)
}

func (r *request) removeFile() error {
	_, receipt, err := r.Domains.RemoveFile(r.ctx, r.actor, r.http.PathValue("domain"), r.query.Get("name"))
	return r.finishWithReceipt("removed", receipt, err)
}

func (r router) addDomainPages() {
	r.workspace("/settings/domains", (*request).domainsPage, accounts.Administer, actions{
		"add": (*request).addDomain,
	})
	r.workspace("/settings/domains/{domain}", (*request).domainPage, accounts.ManageWorkspace, actions{
		"cdn":         (*request).saveCDN,
		"save":        longRunning((*request).saveDomain),
		"remove":      (*request).removeDomain,
		"put-file":    (*request).putFile,
		"remove-file": (*request).removeFile,
	})
	r.workspace("/settings/domains/{domain}/pages", (*request).brandPage, accounts.ManageWorkspace, actions{
		"brand":        (*request).saveBrand,
		"upload-image": (*request).uploadBrandImage,
		"remove-image": (*request).removeBrandImage,
	})
	r.workspace("/settings/domains/{domain}/sample", (*request).samplePage, accounts.ReadLinks, nil)
	r.workspace("/settings/domains/{domain}/missed", (*request).missedCodesPage, accounts.WriteLinks, actions{
		"create":  (*request).createMissedLink,
		"dismiss": (*request).dismissMissedCode,
	})
}
