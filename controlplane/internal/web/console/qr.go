package console

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/url"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/images"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/links/qr"
	"github.com/edgelink/edgelink/internal/problem"
)

// qrPreviewSize is the width of the preview in pixels, which is enough for a screen of double density.
const qrPreviewSize = 640

func (r router) addQRPages(linkActions actions) {
	const scopes = accounts.ReadLinks | writeOrModerate
	r.workspace("/links/{id}/qr", (*request).qrPage, scopes, linkActions.with("draw", (*request).uploadQRLogo))
	r.workspace("/qr-codes", (*request).qrArchivePage, scopes, actions{
		"draw": (*request).uploadQRLogo,
	})
}

// A qrDesigner is the form that designs QR codes, with the result of its choices. Nothing is stored: the choices are
// in the posted form, or else in the page's query.
type qrDesigner struct {
	// Link is the link whose code the preview shows.
	Link links.Link
	// Filter is the encoded filter of an archive's links.
	Filter string
	Values url.Values
	// Addresses is empty for an archive.
	Addresses, Logos []choice
	// Text is what the code says. It and the URLs, which are relative to the workspace, are empty if the design is
	// refused.
	Text, PreviewURL, PNGURL, SVGURL string
}

// qrValues returns the choices of the designer, under the names of the API's parameters.
func (r *request) qrValues() url.Values {
	given := r.query
	if r.query.Get("do") == "draw" && r.form != nil {
		given = r.form
	}
	values := url.Values{"size": {"1024"}, "color": {"#000000"}, "background": {"#ffffff"}}
	maps.Copy(values, pick(given, "address", "size", "color", "background", "level", "logo", "count_scans"))
	return values
}

// uploadQRLogo stores the form's file, if it has one, and opens the page with that logo. Otherwise the page is shown
// with the posted choices.
func (r *request) uploadQRLogo() error {
	if r.file == nil {
		return nil
	}
	data, err := io.ReadAll(io.LimitReader(r.file, images.MaxBytes+1))
	if err != nil {
		return err
	}
	uploaded, err := r.Images.Upload(r.ctx, r.actor, data)
	if err != nil {
		return problem.WithField("logo", err)
	}
	path := r.http.URL.EscapedPath()
	return r.redirect(buildURL(path, r.qrValues(), "logo", uploaded.ID.Reference(), "filter", r.query.Get("filter")))
}

// newQRDesigner returns a designer without downloads.
func (r *request) newQRDesigner(l links.Link) (qrDesigner, error) {
	d := qrDesigner{Link: l, Values: r.qrValues()}
	d.Logos = []choice{{Value: "", Label: r.t("No logo")}, {Value: qr.DomainLogo, Label: r.t("The domain’s logo")}}
	if logo := d.Values.Get("logo"); logo != "" && logo != qr.DomainLogo {
		d.Logos = append(d.Logos, choice{Value: logo, Label: r.t("The uploaded image")})
	}
	text, err := r.checkQRDesign(l, d.Values)
	if err != nil {
		return d, r.showIfInvalid(err)
	}
	d.Text = text
	d.PreviewURL = buildURL(fmt.Sprintf("/api/links/%d/qr.png", l.ID), d.Values, "size", qrPreviewSize)
	return d, nil
}

// checkQRDesign draws a link's code, so that the page can say why a design is refused. It returns the code's text.
func (r *request) checkQRDesign(l links.Link, values url.Values) (string, error) {
	options, err := bind[qr.Options](values)
	if err != nil {
		return "", err
	}
	address, err := qr.ChooseAddress(l, values.Get("address"))
	if err != nil {
		return "", err
	}
	drawer, err := r.QR.Drawer(r.ctx, r.actor, qr.SVG, options)
	if err != nil {
		return "", err
	}
	if _, err := drawer.Draw(r.ctx, address, ""); err != nil {
		return "", err
	}
	return drawer.URL(address, "")
}

func (r *request) qrPage() error {
	l, err := r.link()
	if err != nil {
		return err
	}
	d, err := r.newQRDesigner(l)
	if err != nil {
		return err
	}
	for _, address := range qr.Addresses(l) {
		d.Addresses = append(d.Addresses, choice{Value: address.ShortURL(), Label: displayURL(address.ShortURL())})
	}
	if d.Text != "" {
		name := displayURL(cmp.Or(d.Values.Get("address"), l.ShortURL()))
		d.PNGURL = downloadURL(fmt.Sprintf("/links/%d/qr.png", l.ID), d.Values, name)
		d.SVGURL = downloadURL(fmt.Sprintf("/links/%d/qr.svg", l.ID), d.Values, name)
	}
	return r.render("qr", d)
}

// QRPage returns the URL of the page that downloads the QR codes of all links that match the filter.
func (l linkList) QRPage() string {
	filter := l.Filter
	if l.ShortURL != "" {
		filter = url.Values{"short_url": {l.ShortURL}}
	}
	return buildURL("/qr-codes", nil, "filter", filter.Encode())
}

func (r *request) qrArchivePage() error {
	filter, err := url.ParseQuery(r.query.Get("filter"))
	if err != nil {
		return errNoPage
	}
	first, err := r.firstLink(filter)
	if err != nil {
		return err
	}
	d, err := r.newQRDesigner(first)
	if err != nil {
		return err
	}
	d.Filter = r.query.Get("filter")
	if d.Text != "" {
		name := r.exportName(filter)
		maps.Copy(filter, d.Values)
		d.PNGURL = downloadURL("/qr.zip", withPairs(filter, []any{"format", qr.PNG}), name...)
		d.SVGURL = downloadURL("/qr.zip", withPairs(filter, []any{"format", qr.SVG}), name...)
	}
	return r.render("qr-codes", d)
}

// firstLink returns the first link of an archive.
func (r *request) firstLink(filterValues url.Values) (links.Link, error) {
	filter, err := bind[links.Filter](filterValues)
	if err != nil {
		return links.Link{}, err
	}
	selection, err := r.Links.Select(r.ctx, r.actor, filter)
	if err != nil {
		return links.Link{}, err
	}
	for l, err := range selection.Links(r.ctx) {
		return l, err
	}
	return links.Link{}, problem.Invalid("", "no_links", "there are no links to draw QR codes for")
}
