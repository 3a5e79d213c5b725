package console

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/receipts"
)

// These are the console's cookies. The signin package owns the session cookie.
const (
	languageCookie  = "edgelink_language"
	themeCookie     = "edgelink_theme"
	workspaceCookie = "edgelink_workspace"
	noticeCookie    = "edgelink_notice"
	secretCookie    = "edgelink_secret"
	ssoCookie       = "edgelink_sso"
)

const year = 365 * 24 * time.Hour

func cookie(r *http.Request, name string) string {
	if c, err := r.Cookie(name); err == nil {
		return c.Value
	}
	return ""
}

func (r *request) setCookie(name, value string, lifetime time.Duration) {
	http.SetCookie(r.writer, &http.Cookie{
		Name:     name,
		Value:    value,
		Path:     "/",
		MaxAge:   int(lifetime.Seconds()),
		HttpOnly: true,
		Secure:   r.Secure,
		SameSite: http.SameSiteLaxMode,
	})
}

// takeCookie returns the value of a single-use cookie, and deletes the cookie.
func (r *request) takeCookie(name string) string {
	value := cookie(r.http, name)
	if value != "" {
		r.setCookie(name, "", -time.Second)
	}
	return value
}

// savePreferences stores the language or the theme in a cookie, and redirects back to the page.
func (r *request) savePreferences() error {
	for field, name := range map[string]string{"language": languageCookie, "theme": themeCookie} {
		if r.form.Has(field) {
			r.setCookie(name, url.QueryEscape(r.form.Get(field)), year)
		}
	}
	return r.redirect(localURL(r.form.Get("back")))
}

// A notice is a flash message: it reports the result of a form on the page that the form redirects to.
type notice struct {
	Text    string
	Failed  bool
	Receipt *receipts.Receipt
}

// setNotice stores a notice for the next page. The key names a "done." or "failed." entry of the language files. The
// receipt may be zero.
func (r *request) setNotice(key string, receipt receipts.Receipt) {
	r.setCookie(noticeCookie, key+":"+strconv.FormatInt(receipt.Seq, 10), time.Minute)
}

// finish ends an action. If err is nil, it sets a notice and redirects to the form's page. Otherwise it returns err.
func (r *request) finish(key string, err error) error {
	return r.finishWithReceipt(key, receipts.Receipt{}, err)
}

// finishWithReceipt is [request.finish] for a change that is sent to the edges, whose receipt the notice shows.
func (r *request) finishWithReceipt(key string, receipt receipts.Receipt, err error) error {
	if err != nil {
		return err
	}
	r.setNotice(key, receipt)
	return r.redirect(r.returnURL())
}

// takeNotice returns the notice that the previous request has set, or nil.
func (r *request) takeNotice() (*notice, error) {
	if r.isSwap() {
		return nil, nil
	}
	key, seq, _ := strings.Cut(r.takeCookie(noticeCookie), ":")
	if text, failed := r.words["failed."+key]; failed {
		return &notice{Text: text, Failed: true}, nil
	}
	text, known := r.words["done."+key]
	if !known {
		return nil, nil
	}
	if db.ParseID(seq) < 0 {
		return &notice{Text: text}, nil
	}
	receipt, err := r.Receipts.Get(r.ctx, db.ParseID(seq))
	return &notice{Text: text, Receipt: &receipt}, err
}

// receiptPage renders a receipt by itself. The script polls it until the receipt is confirmed.
func (r *request) receiptPage() error {
	receipt, err := r.Receipts.Get(r.ctx, r.pathID())
	if err != nil {
		return err
	}
	return r.render("receipt", receipt)
}
