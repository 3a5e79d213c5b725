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

// The console's cookies, besides that of the session.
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

func (r *request) setCookie(name, value string, life time.Duration) {
	http.SetCookie(
		r.writer,
		&http.Cookie{
			Name:     name,
			Value:    value,
			Path:     "/",
			MaxAge:   int(life.Seconds()),
			HttpOnly: true,
			Secure:   r.Secure,
			SameSite: http.SameSiteLaxMode,
		},
	)
}

// takeCookie returns one that is good for a single use.
func (r *request) takeCookie(name string) string {
	value := cookie(r.http, name)
	if value != "" {
		r.setCookie(name, "", -time.Second)
	}
	return value
}

// savePreferences sets the language or the theme, and leads back.
func (r *request) savePreferences() error {
	for field, name := range map[string]string{"language": languageCookie, "theme": themeCookie} {
		if r.form.Has(field) {
			r.setCookie(name, url.QueryEscape(r.form.Get(field)), year)
		}
	}
	return r.redirect(localURL(r.form.Get("back")))
}

// A notice tells of the form before, on the page that it has led to.
type notice struct {
	Text    string
	Failed  bool
	Receipt *receipts.Receipt
}

// setNotice leaves a notice, which is one of the language files' "done" or "failed" entries. The
// receipt may be zero.
func (r *request) setNotice(what string, receipt receipts.Receipt) {
	r.setCookie(noticeCookie, what+":"+strconv.FormatInt(receipt.Seq, 10), time.Minute)
}

// finish ends a form: unless it has failed, its page is loaded afresh, with a notice.
func (r *request) finish(what string, err error) error {
	return r.finishWithReceipt(what, receipts.Receipt{}, err)
}

// finishWithReceipt is [request.done] for a form that the edges are told of.
func (r *request) finishWithReceipt(what string, receipt receipts.Receipt, err error) error {
	if err != nil {
		return err
	}
	r.setNotice(what, receipt)
	return r.redirect(r.returnURL())
}

func (r *request) takeNotice() (*notice, error) {
	if r.isSwap() {
		return nil, nil
	}
	what, seq, _ := strings.Cut(r.takeCookie(noticeCookie), ":")
	if text, isBad := r.words["failed."+what]; isBad {
		return &notice{Text: text, Failed: true}, nil
	}
	text, known := r.words["done."+what]
	if !known {
		return nil, nil
	}
	if db.ParseID(seq) < 0 {
		return &notice{Text: text}, nil
	}
	receipt, err := r.Receipts.Get(r.ctx, db.ParseID(seq))
	return &notice{Text: text, Receipt: &receipt}, err
}

// receiptPage is what a receipt that is not confirmed is kept up to date from.
func (r *request) receiptPage() error {
	receipt, err := r.Receipts.Get(r.ctx, r.pathID())
	if err != nil {
		return err
	}
	return r.render("receipt", receipt)
}
