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
	attemptCookie   = "edgelink_sso"
)

const year = 365 * 24 * time.Hour

func cookie(r *http.Request, name string) string {
	if c, err := r.Cookie(name); err == nil {
		return c.Value
	}
	return ""
}

func (v *visit) setCookie(name, value string, life time.Duration) {
	http.SetCookie(
		v.w,
		&http.Cookie{
			Name:     name,
			Value:    value,
			Path:     "/",
			MaxAge:   int(life.Seconds()),
			HttpOnly: true,
			Secure:   v.Secure,
			SameSite: http.SameSiteLaxMode,
		},
	)
}

// takeCookie returns one that is good for a single use.
func (v *visit) takeCookie(name string) string {
	value := cookie(v.r, name)
	if value != "" {
		v.setCookie(name, "", -time.Second)
	}
	return value
}

// prefer sets the language or the theme, and leads back.
func (v *visit) prefer() error {
	for field, name := range map[string]string{"language": languageCookie, "theme": themeCookie} {
		if v.form.Has(field) {
			v.setCookie(name, url.QueryEscape(v.form.Get(field)), year)
		}
	}
	return v.redirect(local(v.form.Get("back")))
}

// A notice tells of the form before, on the page that it has led to.
type notice struct {
	Text    string
	Bad     bool
	Receipt *receipts.Receipt
}

// announce leaves a notice, which is one of the language files' "done" or "failed" entries. The
// receipt may be zero.
func (v *visit) announce(what string, receipt receipts.Receipt) {
	v.setCookie(noticeCookie, what+":"+strconv.FormatInt(receipt.Seq, 10), time.Minute)
}

// done ends a form: unless it has failed, its page is loaded afresh, with a notice.
func (v *visit) done(what string, err error) error { return v.written(what, receipts.Receipt{}, err) }

// written is [visit.done] for a form that the edges are told of.
func (v *visit) written(what string, receipt receipts.Receipt, err error) error {
	if err != nil {
		return err
	}
	v.announce(what, receipt)
	return v.redirect(v.pageAddress())
}

func (v *visit) takeNotice() (*notice, error) {
	if v.isSwap() {
		return nil, nil
	}
	what, seq, _ := strings.Cut(v.takeCookie(noticeCookie), ":")
	if text, isBad := v.words["failed."+what]; isBad {
		return &notice{Text: text, Bad: true}, nil
	}
	text, known := v.words["done."+what]
	if !known {
		return nil, nil
	}
	if db.ParseID(seq) < 0 {
		return &notice{Text: text}, nil
	}
	receipt, err := v.Receipts.Get(v.ctx, db.ParseID(seq))
	return &notice{Text: text, Receipt: &receipt}, err
}

// receiptPage is what a receipt that is not confirmed is kept up to date from.
func (v *visit) receiptPage() error {
	receipt, err := v.Receipts.Get(v.ctx, v.id())
	if err != nil {
		return err
	}
	return v.render("receipt", receipt)
}
