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
	// Reports in a minute, from one address and from its network.
	reportsFromOne, reportsFromNetwork = 5, 30
	maxReportBytes                     = 32 << 10
	reportTimeout                      = 5 * time.Second
)

// report serves the form by which anybody can complain of a link.
func (x *exchange) report() int {
	if x.reads() {
		return x.showReport(askReport, &page.ReportForm{Link: x.r.URL.Query().Get("link")}, http.StatusOK)
	}
	if x.r.Method != http.MethodPost {
		return x.wrongMethod(true)
	}
	x.r.Body = http.MaxBytesReader(x.w, x.r.Body, maxReportBytes)
	err := x.r.ParseForm()
	field := func(name string) string {
		return strings.TrimSpace(
			strings.ToValidUTF8(strings.ReplaceAll(x.r.PostFormValue(name), "\r\n", "\n"), "\uFFFD"),
		)
	}
	form := &page.ReportForm{
		Link:     field("link"),
		Category: cmp.Or(field("category"), "other"),
		Details:  field("details"),
		Contact:  field("contact"),
	}
	switch {
	case x.r.Header.Get("Sec-Fetch-Site") == "cross-site": // another site would have its visitors report for it
		return x.showReport(askReport, form, http.StatusForbidden)
	case err != nil || utf8.RuneCountInString(form.Details) > wire.MaxAbuseReportDetails || utf8.RuneCountInString(form.Contact) > wire.MaxAbuseReportContact:
		return x.showReport(reportTooLong, form, http.StatusRequestEntityTooLarge)
	case params.ValidateForm(x.r) != nil:
		return plain(x.w, http.StatusBadRequest, repeatedField)
	case !slices.ContainsFunc(page.ReportCategories(), func(c page.ReportCategory) bool { return c.Name == form.Category }):
		form.Details = strings.TrimSpace(form.Category[:min(len(form.Category), 40)] + "\n" + form.Details)
		form.Category = "other"
	}
	return x.takeReport(form)
}

func (x *exchange) takeReport(form *page.ReportForm) int {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(x.r.Context()), reportTimeout)
	defer cancel()
	from := x.client()
	network := visitor.Mask(from.Address)
	buckets := ratelimit.PerClient("report", from, reportsFromOne)
	if !from.SharesLimits { // a proxy's network is everybody's, and the proxy has a limit of its own
		ofNetwork := ratelimit.Bucket{Name: "report network " + network.String(), PerMinute: reportsFromNetwork}
		buckets = append(buckets, ofNetwork)
	}
	if _, wait := x.Limiter.TakeAll(ctx, 1, buckets...); wait > 0 {
		page.SetRetryAfter(x.w, wait)
		return x.showReport(page.TooManyAttempts(), form, http.StatusTooManyRequests)
	}
	settings := x.Resolver.Settings()
	stored := false
	if err := x.findReported(form.Link); err == nil && !x.rec.Exists() {
		return x.showReport(reportUnknown, form, http.StatusUnprocessableEntity)
	} else if err == nil && settings != nil {
		reply, err := x.NATS.RequestWithContext(ctx, wire.AbuseReportsSubject, plainjson.Encode(wire.AbuseReport{
			Link: x.rec.ID, Category: form.Category, Details: form.Details, Contact: form.Contact,
			Reporter: settings.ReporterID(from.ID()), Network: network,
		}))
		stored = err == nil && len(reply.Data) > 0
	}
	if !stored {
		page.SetRetryAfter(x.w, time.Minute)
		return x.showReport(reportNotSent, form, http.StatusServiceUnavailable)
	}
	return reported.Send(x.w, x.r, http.StatusOK)
}

// findReported takes a code, a short URL, or a message with one in it.
func (x *exchange) findReported(text string) error {
	domains := x.Resolver.Domains()
	domain := domains.ForHostHeader(x.r.Host)
	path := text
	for word := range strings.FieldsSeq(link.Refang(text)) {
		word = word[max(0, strings.Index(word, "http")):]
		if d, err := link.ParseDestination(word, nil); err == nil {
			named, known := domains.ByHostOrWWW(d.Host)
			if u, err := url.Parse(
				d.URL,
			); err == nil &&
				(known || domains.Contains(d) || strings.HasPrefix(x.r.Host, d.Host)) {
				domain = cmp.Or(named, domain)
				path = u.Path
				break
			}
		}
	}
	return x.lookUp(domain, path)
}

func (x *exchange) showReport(p page.Page, form *page.ReportForm, status int) int {
	p.ReportForm = form
	return p.Send(x.w, x.r, status)
}

// reportURL returns the address of the form, with the link at hand filled in.
func (x *exchange) reportURL() string {
	return reportPath + "?link=" + url.QueryEscape(x.domain.ShortURL(x.rec.Code))
}
