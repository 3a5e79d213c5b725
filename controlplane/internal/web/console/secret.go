package console

import (
	"net/url"
	"time"
)

// A secret is shown once, on the page that its form leads to. It gets there in a cookie, so that reloading that page
// makes no second one, and no control plane has to store it.
type secret struct{ Kind, Recipient, Text string }

// showSecret ends a form that has made a secret.
func (r *request) showSecret(s secret) error {
	values := url.Values{"kind": {s.Kind}, "recipient": {s.Recipient}, "text": {s.Text}, "page": {r.http.URL.Path}}
	r.setCookie(secretCookie, values.Encode(), time.Minute)
	return r.redirect(r.http.URL.EscapedPath())
}

// Secret returns the one that the page's form has just made, or nil.
func (f *frame) Secret() *secret {
	values, _ := url.ParseQuery(cookie(f.req.http, secretCookie)) // One that cannot be read is for no page.
	if values.Get("page") != f.req.http.URL.Path || f.req.isSwap() {
		return nil
	}
	f.req.takeCookie(secretCookie)
	return &secret{values.Get("kind"), values.Get("recipient"), values.Get("text")}
}
