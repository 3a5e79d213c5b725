package console

import (
	"net/url"
	"time"
)

// A secret is a new key, token or signing secret, which is shown once, on the page that its form redirects to. It
// travels in a cookie, so that reloading the page creates no second secret and no control plane has to store it.
type secret struct{ Kind, Recipient, Text string }

// showSecret ends an action that has created a secret, and redirects to the page that shows the secret.
func (r *request) showSecret(s secret) error {
	values := url.Values{"kind": {s.Kind}, "recipient": {s.Recipient}, "text": {s.Text}, "page": {r.http.URL.Path}}
	r.setCookie(secretCookie, values.Encode(), time.Minute)
	return r.redirect(r.http.URL.EscapedPath())
}

// Secret returns the secret that the page's form has just created, or nil.
func (f *frame) Secret() *secret {
	// A malformed cookie matches no page.
	values, _ := url.ParseQuery(cookie(f.req.http, secretCookie))
	if values.Get("page") != f.req.http.URL.Path || f.req.isSwap() {
		return nil
	}
	f.req.takeCookie(secretCookie)
	return &secret{Kind: values.Get("kind"), Recipient: values.Get("recipient"), Text: values.Get("text")}
}
