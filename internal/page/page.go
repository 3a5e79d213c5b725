// Package page renders the small pages that visitors of links see. Each page is in both English and Chinese, with
// the visitor's language first, because a phone's language setting often says little about its owner.
package page

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"net/http"
	"strconv"
	"strings"
	"time"
)

//go:embed page.html
var source string

var (
	layout = template.Must(template.New("page").Parse(source))
	// scriptHash is the hash of the layout's only script.
	scriptHash = sha256.Sum256([]byte("document.forms[0].submit()"))
	// policy is the Content-Security-Policy. It has no form-action, because browsers would also apply
	// that to the redirect that follows a form's submission.
	policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'; " +
		"script-src 'sha256-" + base64.StdEncoding.EncodeToString(scriptHash[:]) + "'"
)

// Text is a page's text in one language.
type Text struct{ Title, Message string }

// A Page is the content of a page. Only EN and ZH are required.
type Page struct {
	EN, ZH Text
	// Address is shown as text, and ContinueURL is the target of a "Continue" button.
	Address, ContinueURL string
	Form                 *Form
	ReportForm           *ReportForm
	// ReportURL is where the link can be reported.
	ReportURL string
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

// Rendered holds a page's HTML for each first language, "en" and "zh".
type Rendered map[string][]byte

// Render renders the page ahead of time, for a page that is sent often.
func (p Page) Render() Rendered { return Rendered{"en": p.render("en"), "zh": p.render("zh")} }

// A translation holds a page's text and the layout's labels in one language.
type translation struct {
	Text
	Lang, Continue, Email, Password, Anyway, Report, Link, Why, Details, Contact, Send, SingleSignOn string
}

func english(text Text) translation {
	return translation{
		Text:         text,
		Lang:         "en",
		Continue:     "Continue",
		Email:        "Email",
		Password:     "Password",
		Anyway:       "Continue anyway",
		Report:       "Report this link",
		Link:         "The short link",
		Why:          "What is wrong with it?",
		Details:      "Details (optional)",
		Contact:      "Your email address (optional)",
		Send:         "Send the report",
		SingleSignOn: "Use single sign-on",
	}
}

func chinese(text Text) translation {
	return translation{
		Text:         text,
		Lang:         "zh-Hans",
		Continue:     "继续",
		Email:        "邮箱",
		Password:     "密码",
		Anyway:       "仍要继续",
		Report:       "举报此链接",
		Link:         "短链接",
		Why:          "举报原因",
		Details:      "详细说明（选填）",
		Contact:      "您的邮箱（选填）",
		Send:         "提交举报",
		SingleSignOn: "使用单点登录",
	}
}

func (p Page) render(language string) []byte {
	first := english(p.EN)
	second := chinese(p.ZH)
	if language == "zh" {
		first = chinese(p.ZH)
		second = english(p.EN)
	}
	var html bytes.Buffer
	err := layout.Execute(&html, struct {
		Page
		First, Second translation
	}{p, first, second})
	if err != nil {
		panic(fmt.Sprintf("page: %v", err)) // Only a bug in the layout can cause this.
	}
	return html.Bytes()
}

// Send answers with the page, and returns the status.
func (p Page) Send(w http.ResponseWriter, r *http.Request, status int) int {
	w.Header().Set("Content-Security-Policy", policy)
	return send(w, status, p.render(languageOf(r)))
}

// Send answers with the page, and returns the status.
func (p Rendered) Send(w http.ResponseWriter, r *http.Request, status int) int {
	return send(w, status, p[languageOf(r)])
}

// SetRetryAfter tells a client how long to wait.
func SetRetryAfter(w http.ResponseWriter, wait time.Duration) {
	w.Header().Set("Retry-After", strconv.Itoa(int((wait+time.Second-1)/time.Second)))
}

func languageOf(r *http.Request) string {
	if strings.HasPrefix(strings.ToLower(r.Header.Get("Accept-Language")), "zh") {
		return "zh"
	}
	return "en"
}

func send(w http.ResponseWriter, status int, html []byte) int {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Length", strconv.Itoa(len(html)))
	w.WriteHeader(status)
	_, _ = w.Write(html) // It is not an error if the visitor has left.
	return status
}

// New returns a page with a title and advice in English, and then in Chinese.
func New(title, advice, zhTitle, zhAdvice string) Page {
	return Page{EN: Text{title, advice}, ZH: Text{zhTitle, zhAdvice}}
}

// Unavailable returns the page for a link that cannot be looked up at the moment.
func Unavailable() Page {
	return New("Please try again in a moment", "We can’t open this link right now. The trouble is on our side.",
		"请稍后再试", "服务暂时不可用，目前无法打开此链接。")
}

// TooManyAttempts returns the page for a visitor who has guessed a password too often.
func TooManyAttempts() Page {
	return New("Too many attempts", "Wait a minute, and then try again.", "尝试次数过多", "请等待一分钟后再试。")
}
