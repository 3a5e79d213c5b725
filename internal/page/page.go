// Package page renders the small pages that visitors of links see. A [Page] is the content, and a [Theme] shows it with
// a domain's brand, in the visitor's language. The texts are in languages/, with one file for each language.
package page

import (
	"html/template"
	"net/http"
	"strconv"
	"time"
)

// A Kind names a page's title and message in the catalogs.
type Kind string

// These pages are shown in place of a redirect. Their texts name neither a link nor a destination.
const (
	NotFound Kind = "not_found"
	// NotFoundInAnyCase is for a domain that ignores the case of codes.
	NotFoundInAnyCase Kind = "not_found_in_any_case"
	Disabled          Kind = "disabled"
	Blocked           Kind = "blocked"
	InReview          Kind = "in_review"
	Expired           Kind = "expired"
	UsedUp            Kind = "used_up"
	Scheduled         Kind = "scheduled"
	Unavailable       Kind = "unavailable"
	TooManyMisses     Kind = "too_many_misses"
)

// These pages come before a redirect.
const (
	OpenInBrowser Kind = "open_in_browser"
	OpenApp       Kind = "open_app"
	Password      Kind = "password"
	WrongPassword Kind = "wrong_password"
	RateLimited   Kind = "rate_limited"
	Confirm       Kind = "confirm"
	Warning       Kind = "warning"
)

// These pages say where a link leads.
const (
	Destination        Kind = "destination"
	OwnDestination     Kind = "own_destination"
	PrivateDestination Kind = "private_destination"
)

// These pages belong to the abuse report form.
const (
	Report            Kind = "report"
	ReportUnknownLink Kind = "report_unknown_link"
	ReportTooLong     Kind = "report_too_long"
	ReportNotSent     Kind = "report_not_sent"
	ReportSent        Kind = "report_sent"
)

// These pages belong to the sign-in for members-only links.
const (
	SignIn        Kind = "sign_in"
	SignInFailed  Kind = "sign_in_failed"
	NotAMember    Kind = "not_a_member"
	SignedIn      Kind = "signed_in"
	SignInExpired Kind = "sign_in_expired"
	InternalError Kind = "internal_error"
)

// A Page is the content of a page. Only its kind is required.
type Page struct {
	Kind Kind
	// Address is shown as text, and ContinueURL is the target of a "Continue" button.
	Address, ContinueURL string
	Form                 *Form
	App                  *AppLink
	ReportForm           *ReportForm
	// ReportURL is where the link can be reported.
	ReportURL string
}

// isAlert reports whether the page warns the visitor of the link.
func (p Page) isAlert() bool { return p.Kind == Warning || p.Kind == Blocked }

// isFromAbuseDesk reports whether the page speaks for the abuse desk, and so perhaps against the domain's owner.
func (p Page) isFromAbuseDesk() bool {
	return p.isAlert() || p.Kind == InReview || p.Kind == ReportSent || p.ReportForm != nil
}

// A Form is posted to its action or, without one, to the page's own address.
type Form struct {
	Action                string
	AskEmail, AskPassword bool
	Email                 string
	// SingleSignOnURL, if set, adds a link to sign in with single sign-on.
	SingleSignOnURL string
	// ContinueAnyway labels the button "Continue anyway", for a warning.
	ContinueAnyway bool
	// Pass, if set, goes into a hidden field, and the form submits itself.
	Pass string
}

// An AppLink makes a page open an app, or else go to a store or a web page.
// Both URLs must be stored destinations, because the page links to them whatever their schemes are.
type AppLink struct{ URL, FallbackURL string }

// Href returns the app's URL in the form that the template accepts with any scheme.
func (a AppLink) Href() template.URL { return template.URL(a.URL) }

// FallbackHref is like [AppLink.Href], for the fallback. A store may have a scheme of its own.
func (a AppLink) FallbackHref() template.URL { return template.URL(a.FallbackURL) }

// TooManyAttempts returns the page for a visitor who has sent a form too often.
func TooManyAttempts() Page { return Page{Kind: RateLimited} }

// SetRetryAfter tells a client how long to wait.
func SetRetryAfter(w http.ResponseWriter, wait time.Duration) {
	w.Header().Set("Retry-After", strconv.Itoa(int((wait+time.Second-1)/time.Second)))
}
