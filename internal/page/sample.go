package page

import "net/http"

// Samples returns the pages that a domain's owner can preview, filled in with made-up values.
func Samples() []Page {
	return []Page{
		{Kind: NotFound},
		{Kind: Expired},
		{Kind: Disabled},
		{Kind: Password, Form: &Form{AskPassword: true}},
		{Kind: Warning, Address: "example.com", Form: &Form{ContinueAnyway: true}, ReportURL: "#"},
		{Kind: OpenInBrowser, Address: "https://example.com/spring"},
		{Kind: OpenApp, App: &AppLink{URL: "#", FallbackURL: "#"}},
		{Kind: SignIn, Form: &Form{AskEmail: true, AskPassword: true}},
		{Kind: Report, ReportForm: &ReportForm{}},
	}
}

// SendSample answers with a page for a frame of the console, in which no script runs and no form can be sent. The page
// is in the theme's default language, unless language is one of the [Languages].
func (t *Theme) SendSample(w http.ResponseWriter, p Page, language string) {
	if catalogs()[language] == nil {
		language = t.language
	}
	t.response(p, language, "frame-ancestors 'self'; sandbox").write(w, http.StatusOK)
}
