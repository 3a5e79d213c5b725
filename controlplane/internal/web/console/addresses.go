package console

import (
	"net/url"

	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/internal/link"
)

func (r *request) addressesPage() error {
	l, err := r.link()
	if err != nil {
		return err
	}
	domains, err := r.domainChoicesFor(l)
	if err != nil {
		return err
	}
	return r.render("addresses", struct {
		Link    links.Link
		Domains []choice
		// Own has the defaults of the form that changes the address, and Alias those of the form that adds one.
		Own, Alias url.Values
	}{
		Link:    l,
		Domains: domains,
		Own:     valuesOf(map[string]any{"domain": l.Domain.Name(), "code": l.Code}),
		Alias:   valuesOf(map[string]any{"domain": l.Domain.Name()}),
	})
}

// domainChoicesFor returns the domains that a link may have addresses on.
func (r *request) domainChoicesFor(l links.Link) (choices []choice, _ error) {
	all, err := r.Domains.List(r.ctx, r.actor)
	for _, d := range all {
		if d.AvailableTo(l.Workspace) {
			choices = append(choices, choice{Value: d.Name(), Label: link.Readable(d.Name())})
		}
	}
	return choices, err
}

func (r *request) postedAddress() (links.Address, error) {
	form := r.reader(r.form)
	address := links.Address{Domain: form.text("domain"), Code: form.text("code")}
	return address, link.ValidateCode(address.Code)
}

func (r *request) renameLink() error {
	address, err := r.postedAddress()
	if err != nil {
		return err
	}
	return r.writeLink("renamed", links.Op{ID: r.pathID(), Domain: address.Domain, Code: address.Code})
}

func (r *request) addAlias() error {
	address, err := r.postedAddress()
	if err != nil {
		return err
	}
	return r.writeLink("saved", links.Op{ID: r.pathID(), AddAliases: []links.Address{address}})
}

func (r *request) removeAlias() error {
	address := links.Address{Domain: r.query.Get("domain"), Code: r.query.Get("code")}
	return r.writeLink("removed", links.Op{ID: r.pathID(), RemoveAliases: []links.Address{address}})
}
