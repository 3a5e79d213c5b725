package console

import (
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/patch"
)

func (r *request) linkEvenIfDeleted() (links.Link, error) {
	found, err := r.Links.GetEvenIfDeleted(r.ctx, r.actor, []int64{r.pathID()})
	if err != nil {
		return links.Link{}, err
	}
	if len(found) == 0 {
		return links.Link{}, links.NotFound()
	}
	return found[0], nil
}

// restorePage offers the edits that a refused restore may need.
func (r *request) restorePage() error {
	l, err := r.linkEvenIfDeleted()
	if err != nil {
		return err
	}
	if !l.Deleted() || l.Erased() {
		return r.redirectInWorkspace("/links/%d", l.ID)
	}
	domains, err := r.domainChoicesFor(l)
	if err != nil {
		return err
	}
	return r.render("restore", struct {
		Link    links.Link
		Domains []choice
	}{Link: l, Domains: append([]choice{{Label: r.t("As before")}}, domains...)})
}

func (r *request) restoreLink() error {
	form := r.reader(r.form)
	op := links.Op{ID: r.pathID(), Restore: true, Domain: form.text("domain"), Code: form.text("code")}
	if url := form.text("url"); url != "" {
		op.URL = patch.Set(url)
	}
	if form.Has("external_id") {
		op.ExternalID = patch.Set("")
	}
	result, receipt, err := r.Links.WriteOne(r.ctx, r.actor, "", op)
	if err != nil {
		return err
	}
	if len(result.LostAliases) > 0 {
		r.setNotice("restored_in_part", receipt)
		return r.redirectInWorkspace("/links/%d/addresses", op.ID)
	}
	r.setNotice("restored", receipt)
	return r.redirectInWorkspace("/links/%d", op.ID)
}
