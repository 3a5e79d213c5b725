package console

import (
	"cmp"

	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/links/domains"
	"github.com/edgelink/edgelink/internal/patch"
)

func (r *request) missedCodesPage() error {
	d, err := r.domain()
	if err != nil {
		return err
	}
	missed, err := r.Domains.MissedCodes(r.ctx, r.actor, d.Name())
	if err != nil {
		return err
	}
	return r.render("domain-missed", struct {
		domains.Domain
		Missed []domains.MissedCode
	}{Domain: d, Missed: missed})
}

// createMissedLink gives a missed code a link. The link belongs to the domain's workspace, if the domain has one.
func (r *request) createMissedLink() error {
	d, err := r.domain()
	if err != nil {
		return err
	}
	op := links.Op{Domain: d.Name(), Code: r.query.Get("code")}
	op.URL = patch.Set(r.reader(r.form).text("url"))
	actor := r.actor.In(cmp.Or(d.Workspace, r.actor.Workspace))
	_, receipt, err := r.Links.WriteOne(r.ctx, actor, "", op)
	return r.finishWithReceipt("missed_link_created", receipt, err)
}

func (r *request) dismissMissedCode() error {
	err := r.Domains.DismissMissedCode(r.ctx, r.actor, r.http.PathValue("domain"), r.query.Get("code"))
	return r.finish("removed", err)
}
