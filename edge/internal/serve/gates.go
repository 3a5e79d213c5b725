package serve

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/page"
	"github.com/edgelink/edgelink/internal/params"
	"github.com/edgelink/edgelink/internal/ratelimit"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	maxFormBytes = 8 << 10
	// These limit the wrong passwords for one link in a minute.
	wrongPasswordsPerClient = 10
	wrongPasswordsPerLink   = 300
)

// gatePassed is returned in place of a status when the visitor has passed a gate and nothing has been sent.
const gatePassed = 0

// serveGate handles a gate, which is a page that comes before the redirect: a warning, a password prompt, a sign-in or
// a confirmation. It returns the status that it has sent, or gatePassed.
func (x *exchange) serveGate(gate link.Gate) int {
	x.r.Body = http.MaxBytesReader(x.w, x.r.Body, maxFormBytes)
	switch {
	case x.posted && params.ValidateForm(x.r) != nil:
		return sendText(x.w, http.StatusBadRequest, repeatedField)
	case gate == link.GateWarning && x.posted: // The warning is the first gate, so any form is from it or a later one.
		return gatePassed
	case gate == link.GateWarning:
		return x.sendGatePage(x.warningPage(), &page.Form{ContinueAnyway: true}, http.StatusOK)
	case gate == link.GateInApp:
		shown := openInBrowserPage
		shown.Address = x.shortURL()
		return x.sendGatePage(shown, nil, http.StatusOK)
	case gate == link.GateMembers:
		return x.serveMembersGate()
	case gate == link.GatePassword:
		return x.servePasswordGate()
	case x.posted && x.r.PostFormValue("open") != "": // The visitor has pressed the confirmation page's button.
		return gatePassed
	}
	return x.sendGatePage(confirmPage, &page.Form{}, http.StatusOK)
}

const repeatedField = "A field of the form is given more than once.\n"

// hasSubmittedForm reports whether the visitor has sent a form other than the warning's.
func (x *exchange) hasSubmittedForm() bool { return x.posted && x.r.PostFormValue("open") != "anyway" }

// warningPage returns the warning page. The page names the destination's host, unless the link is protected.
func (x *exchange) warningPage() page.Page {
	shown := unsafeLinkPage
	shown.ReportURL = x.reportURL()
	if !x.rec.IsProtected() {
		v := x.visitor()
		a := x.rec.AnswerFor(&v, x.now, link.GateInApp)
		shown.Address = link.HostOf(cmp.Or(a.Fallback, a.Target))
	}
	return shown
}

// sendGatePage sends a gate's page. The request counts towards the link's hot set rank, but is not a click.
func (x *exchange) sendGatePage(p page.Page, form *page.Form, status int) int {
	x.logLink()
	p.Form = form
	return x.sendPage(p, status)
}

// servePasswordGate asks for the link's password, or verifies the one that was posted.
func (x *exchange) servePasswordGate() int {
	form := &page.Form{AskPassword: true}
	if !x.hasSubmittedForm() {
		return x.sendGatePage(passwordPage, form, http.StatusOK)
	}
	name := fmt.Sprint("link ", x.rec.ID)
	buckets := ratelimit.PerClient(name, x.client(), wrongPasswordsPerClient)
	buckets = append(buckets, ratelimit.Bucket{Name: name, PerMinute: wrongPasswordsPerLink})
	right, wait := x.Passwords.Verify(
		x.r.Context(),
		x.rec.Behaviour.Password,
		x.r.PostFormValue("password"),
		buckets...)
	switch {
	case wait > 0:
		page.SetRetryAfter(x.w, wait)
		return x.sendGatePage(page.TooManyAttempts(), form, http.StatusTooManyRequests)
	case !right:
		return x.sendGatePage(wrongPasswordPage, form, http.StatusForbidden)
	}
	return gatePassed
}

// serveMembersGate redirects the visitor to the control plane, which signs them in and has their browser post a signed
// pass back. That redirect is not logged under the link's name, so it is not counted as a click.
func (x *exchange) serveMembersGate() int {
	settings := x.Resolver.Settings()
	switch {
	case settings == nil:
		return x.sendUnavailable()
	case !x.hasSubmittedForm():
		query := x.withDomain(x.signInQuery())
		if len(query) > 3*link.MaxQueryBytes {
			return sendURITooLong(x.w)
		}
		return x.redirect(http.StatusFound, fmt.Sprint(settings.AdminURL, wire.GatePath, x.rec.ID, query))
	case !settings.VerifyPass(x.r.PostFormValue("pass"), x.rec.ID, x.now):
		shown := expiredPassPage
		shown.ContinueURL = x.shortURL()
		return x.sendGatePage(shown, nil, http.StatusForbidden)
	}
	return gatePassed
}

// withDomain adds the short domain to the sign-in page's query, so that the page can show the domain's brand.
func (x *exchange) withDomain(query string) string {
	if x.domain.Default {
		return query
	}
	separator := "&"
	if query == "" {
		separator = "?"
	}
	return query + separator + "domain=" + url.QueryEscape(x.domain.Host)
}
