package serve

import (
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
	// Wrong passwords for one link in a minute, from one address and from all.
	wrongFromOne, wrongFromAll = 10, 300
)

// stopAt answers a visitor at a gate, or returns zero if they have come through.
func (x *exchange) stopAt(gate link.Gate) int {
	x.r.Body = http.MaxBytesReader(x.w, x.r.Body, maxFormBytes)
	switch {
	case x.posted && params.ValidateForm(x.r) != nil:
		return plain(x.w, http.StatusBadRequest, repeatedField)
	case gate == link.GateWarning && x.posted: // any other page of the link comes after this one
		return 0
	case gate == link.GateWarning:
		return x.show(x.warn(), &page.Form{ContinueAnyway: true}, http.StatusOK)
	case gate == link.GateInApp:
		shown := inApp
		shown.Address = x.shortURL()
		return x.show(shown, nil, http.StatusOK)
	case gate == link.GateMembers:
		return x.stopForMembers()
	case gate == link.GatePassword:
		return x.stopForPassword()
	case x.posted && x.r.PostFormValue("open") != "": // the page's button
		return 0
	}
	return x.show(confirm, &page.Form{}, http.StatusOK)
}

const repeatedField = "A field of the form is given more than once.\n"

// answered reports whether the visitor has sent a form other than the warning's.
func (x *exchange) answered() bool { return x.posted && x.r.PostFormValue("open") != "anyway" }

// warn names the host, unless the destination is not for whoever asks.
func (x *exchange) warn() page.Page {
	shown := warning
	shown.ReportURL = x.reportURL()
	if !x.rec.IsProtected() {
		v := x.visitor()
		shown.Address = link.HostOf(x.rec.AnswerFor(&v, x.now, link.GateInApp).Target)
	}
	return shown
}

func (x *exchange) show(p page.Page, form *page.Form, status int) int {
	x.logLink()
	p.Form = form
	return p.Send(x.w, x.r, status)
}

func (x *exchange) stopForPassword() int {
	form := &page.Form{AskPassword: true}
	if !x.answered() {
		return x.show(askPassword, form, http.StatusOK)
	}
	name := fmt.Sprint("link ", x.rec.ID)
	buckets := ratelimit.PerClient(name, x.client(), wrongFromOne)
	buckets = append(buckets, ratelimit.Bucket{Name: name, PerMinute: wrongFromAll})
	right, wait := x.Guard.Verify(x.r.Context(), x.rec.Behaviour.Password, x.r.PostFormValue("password"), buckets...)
	switch {
	case wait > 0:
		page.SetRetryAfter(x.w, wait)
		return x.show(page.TooManyAttempts(), form, http.StatusTooManyRequests)
	case !right:
		return x.show(wrongPassword, form, http.StatusForbidden)
	}
	return 0
}

// stopForMembers sends the visitor to a control plane, which has them post a pass.
// That redirect is not under the link's name, and so is no click.
func (x *exchange) stopForMembers() int {
	settings := x.Resolver.Settings()
	switch {
	case settings == nil:
		return x.unavailable()
	case !x.answered():
		query := ""
		if x.r.URL.RawQuery != "" {
			query = "?q=" + url.QueryEscape(x.r.URL.RawQuery)
		}
		if len(query) > 3*link.MaxQueryBytes {
			return tooLong(x.w)
		}
		return x.redirect(http.StatusFound, fmt.Sprint(settings.AdminURL, wire.GatePath, x.rec.ID, query))
	case !settings.VerifyPass(x.r.PostFormValue("pass"), x.rec.ID, x.now):
		shown := stalePass
		shown.ContinueURL = x.shortURL()
		return x.show(shown, nil, http.StatusForbidden)
	}
	return 0
}
