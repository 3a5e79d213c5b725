package console

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
	"github.com/edgelink/edgelink/controlplane/internal/images"
	"github.com/edgelink/edgelink/controlplane/internal/links/domains"
	visitorpage "github.com/edgelink/edgelink/internal/page"
	"github.com/edgelink/edgelink/internal/patch"
	"github.com/edgelink/edgelink/internal/problem"
)

func brandValues(d domains.Domain) url.Values {
	return valuesOf(map[string]any{
		"brand.name":        d.Site.Brand.Name,
		"brand.color":       d.Site.Brand.Color,
		"brand.support_url": d.Site.Brand.SupportURL,
		"language":          cmp.Or(d.Site.Language, visitorpage.DefaultLanguage),
	})
}

// brandPage shows the forms for a domain's visitor pages, and one of those pages in a frame.
func (r *request) brandPage() error {
	d, err := r.domain()
	if err != nil {
		return err
	}
	var samples []string
	for _, sample := range visitorpage.Samples() {
		samples = append(samples, string(sample.Kind))
	}
	r.writer.Header().Set("Content-Security-Policy", contentSecurityPolicy+"; frame-src 'self'")
	return r.render("domain-pages", struct {
		domains.Domain
		Values             url.Values
		Images             map[string]string
		Languages, Samples []string
	}{
		Domain:    d,
		Values:    brandValues(d),
		Images:    map[string]string{"logo": d.Site.Brand.Logo, "favicon": d.Site.Brand.Favicon},
		Languages: visitorpage.Languages(),
		Samples:   samples,
	})
}

// samplePage shows one of a domain's visitor pages, as an edge would render it.
func (r *request) samplePage() error {
	theme, err := r.Domains.Theme(r.ctx, r.actor, r.http.PathValue("domain"))
	if err != nil {
		return err
	}
	samples := visitorpage.Samples()
	kind := cmp.Or(visitorpage.Kind(r.query.Get("page")), samples[0].Kind)
	i := slices.IndexFunc(samples, func(sample visitorpage.Page) bool { return sample.Kind == kind })
	if i < 0 {
		return errNoPage
	}
	r.responded = true
	theme.SendSample(r.writer, samples[i], r.query.Get("language"))
	return nil
}

func (r *request) saveBrand() error {
	edited, err := r.mergeForm(func() (url.Values, error) {
		d, err := r.domain()
		return brandValues(d), err
	})
	if err != nil {
		return err
	}
	form := r.reader(r.form)
	_, receipt, err := r.Domains.Edit(r.ctx, r.actor, r.http.PathValue("domain"), domains.Fields{
		Language: ifEdited(edited, "language", form.Get("language")),
		Brand: patch.Set(domains.BrandFields{
			Name:       ifEdited(edited, "brand.name", form.text("brand.name")),
			Color:      ifEdited(edited, "brand.color", form.text("brand.color")),
			SupportURL: ifEdited(edited, "brand.support_url", form.text("brand.support_url")),
		}),
	})
	return r.finishWithReceipt("saved", receipt, err)
}

func (r *request) uploadBrandImage() error {
	if err := r.needFile(); err != nil {
		return err
	}
	data, err := images.Read(r.file)
	if err != nil {
		return err
	}
	uploaded, err := r.Images.Upload(r.ctx, r.actor, data)
	if err != nil {
		return err
	}
	receipt, err := r.setBrandImage(uploaded.ID.Reference())
	return r.finishWithReceipt("saved", receipt, err)
}

func (r *request) removeBrandImage() error {
	receipt, err := r.setBrandImage("")
	return r.finishWithReceipt("removed", receipt, err)
}

// setBrandImage sets the image that the form's action names.
func (r *request) setBrandImage(reference string) (receipts.Receipt, error) {
	var brand domains.BrandFields
	switch r.query.Get("image") {
	case "logo":
		brand.Logo = patch.Set(reference)
	case "favicon":
		brand.Favicon = patch.Set(reference)
	default:
		return receipts.Receipt{}, problem.Invalid("", "request_invalid", "the page has no such form")
	}
	fields := domains.Fields{Brand: patch.Set(brand)}
	_, receipt, err := r.Domains.Edit(r.ctx, r.actor, r.http.PathValue("domain"), fields)
	return receipt, err
}
