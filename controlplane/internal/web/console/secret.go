package console

import (
	"net/url"
	"time"
)

// A secret is shown once, on the page that its form leads to. It gets there in a cookie, so that reloading that page
// makes no second one, and no control plane has to store it.
type secret struct{ Kind, Recipient, Text string }

// reveal ends a form that has made a secret.
func (v *visit) reveal(s secret) error {
	values := url.Values{"kind": {s.Kind}, "recipient": {s.Recipient}, "text": {s.Text}, "page": {v.r.URL.Path}}
	v.setCookie(secretCookie, values.Encode(), time.Minute)
	return v.redirect(v.r.URL.EscapedPath())
}

// Secret returns the one that the page's form has just made, or nil.
func (f *frame) Secret() *secret {
	values, _ := url.ParseQuery(cookie(f.v.r, secretCookie)) // One that cannot be read is for no page.
	if values.Get("page") != f.v.r.URL.Path || f.v.isSwap() {
		return nil
	}
	f.v.takeCookie(secretCookie)
	return &secret{values.Get("kind"), values.Get("recipient"), values.Get("text")}
}
