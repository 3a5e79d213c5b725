package serve

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/page"
	"github.com/edgelink/edgelink/internal/params"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/ratelimit"
	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	reportPath = "/-/report"
	// These limit the abuse reports in a minute.
	reportsPerClient  = 5
	reportsPerNetwork = 30
	maxReportBytes    = 32 << 10
	reportTimeout     = 5 * time.Second
)

// serveAbuseReport serves the abuse report form, with which anybody can complain about a link.
func (x *exchange) serveAbuseReport() int {
	if x.isGetOrHead() {
		return x.sendReportForm(page.Report, &page.ReportForm{Link: x.r.URL.Query().Get("link")}, http.StatusOK)
	}
	if x.r.Method != http.MethodPost {
		return x.sendMethodNotAllowed(true)
	}
	x.r.Body = http.MaxBytesReader(x.w, x.r.Body, maxReportBytes)
	err := x.r.ParseForm()
	field := func(name string) string {
		value := strings.ReplaceAll(x.r.PostFormValue(name), "\r\n", "\n")
		return strings.TrimSpace(strings.ToValidUTF8(value, "\uFFFD"))
	}
	form := &page.ReportForm{
		Link:     field("link"),
		Category: cmp.Or(field("category"), "other"),
		Details:  field("details"),
		Contact:  field("contact"),
	}
	switch {
	case x.r.Header.Get("Sec-Fetch-Site") == "cross-site": // Another site must not make its visitors file reports.
		return x.sendReportForm(page.Report, form, http.StatusForbidden)
	case err != nil || isTooLong(form):
		return x.sendReportForm(page.ReportTooLong, form, http.StatusRequestEntityTooLarge)
	case params.ValidateForm(x.r) != nil:
		return sendText(x.w, http.StatusBadRequest, repeatedField)
	case !slices.Contains(page.ReportCategories(), form.Category): // An unknown category is kept as text.
		form.Details = strings.TrimSpace(form.Category[:min(len(form.Category), 40)] + "\n" + form.Details)
		form.Category = "other"
	}
	return x.submitAbuseReport(form)
}

func isTooLong(form *page.ReportForm) bool {
	return utf8.RuneCountInString(form.Details) > wire.MaxAbuseReportDetails ||
		utf8.RuneCountInString(form.Contact) > wire.MaxAbuseReportContact
}

// submitAbuseReport rate-limits an abuse report, finds its link and sends it to a control plane. The visitor is
// thanked only after the control plane has stored the report.
func (x *exchange) submitAbuseReport(form *page.ReportForm) int {
	ctx, cancel := x.RoundTrip.WithTimeout(context.WithoutCancel(x.r.Context()), reportTimeout)
	defer cancel()
	from := x.client()
	network := visitor.Mask(from.Address)
	buckets := ratelimit.PerClient("report", from, reportsPerClient)
	// All visitors behind an untrusted proxy share the proxy's network, and the proxy has a limit of its own.
	if !from.SharesLimits {
		perNetwork := ratelimit.Bucket{Name: "report network " + network.String(), PerMinute: reportsPerNetwork}
		buckets = append(buckets, perNetwork)
	}
	if _, wait := x.Limiter.TakeAll(ctx, 1, buckets...); wait > 0 {
		page.SetRetryAfter(x.w, wait)
		return x.sendReportForm(page.RateLimited, form, http.StatusTooManyRequests)
	}
	settings := x.Resolver.Settings()
	err := x.findReportedLink(form.Link)
	if err == nil && !x.rec.Exists() {
		return x.sendReportForm(page.ReportUnknownLink, form, http.StatusUnprocessableEntity)
	}
	if err != nil || settings == nil {
		return x.askToResend(form)
	}
	report := wire.AbuseReport{
		Link: x.rec.ID, Category: form.Category, Details: form.Details, Contact: form.Contact,
		Reporter: settings.ReporterID(from.ID()), Network: network,
	}
	reply, err := x.Bus.Request(ctx, wire.AbuseReportsSubject, plainjson.Encode(report))
	if err != nil || len(reply) == 0 {
		return x.askToResend(form)
	}
	return x.sendPage(page.Page{Kind: page.ReportSent}, http.StatusOK)
}

// askToResend shows the form again, still filled in, after a report could not be stored.
func (x *exchange) askToResend(form *page.ReportForm) int {
	page.SetRetryAfter(x.w, time.Minute)
	return x.sendReportForm(page.ReportNotSent, form, http.StatusServiceUnavailable)
}

// findReportedLink sets x.rec to the reported link. The text is a code, a short URL, or a message that contains one.
func (x *exchange) findReportedLink(text string) error {
	domains := x.Resolver.Domains()
	domain := domains.ForHostHeader(x.r.Host)
	for word := range strings.FieldsSeq(link.Refang(text)) {
		word = word[max(0, strings.Index(word, "http")):]
		candidate, err := link.ParseDestination(word, nil)
		if err != nil {
			continue
		}
		address, _, _ := strings.Cut(candidate.URL, "#")
		address, _, _ = strings.Cut(address, "?")
		u, err := url.Parse(link.EscapePath(address)) // The text after a link may have a bare "%".
		if err != nil {
			continue
		}
		named, known := domains.ByHostOrWWW(candidate.Host)
		if known || domains.Contains(candidate) || strings.HasPrefix(x.r.Host, candidate.Host) {
			return x.lookup(cmp.Or(named, domain), u.Path)
		}
	}
	return x.lookup(domain, text)
}

func (x *exchange) sendReportForm(kind page.Kind, form *page.ReportForm, status int) int {
	return x.sendPage(page.Page{Kind: kind, ReportForm: form}, status)
}

// reportURL returns the address of the abuse report form, with the link in x.rec filled in.
func (x *exchange) reportURL() string {
	return reportPath + "?link=" + url.QueryEscape(x.domain.ShortURL(x.rec.Code))
}
