// Package page renders the small pages that visitors of links get. Each has both
// languages, the visitor's first: a phone's setting often says little about its owner.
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
	// policy allows the layout's one script. It has no form-action, which browsers
	// would hold against the redirect that follows a form.
	script = sha256.Sum256([]byte("document.forms[0].submit()"))
	policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'; script-src 'sha256-" +
		base64.StdEncoding.EncodeToString(
			script[:],
		) + "'"
)

// Text is a page's text in one language.
type Text struct{ Title, Message string }

// A Page is what to show. Only its words are needed.
type Page struct {
	EN, ZH Text
	// Address is shown as text, and Onward is where a button leads.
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
	// SingleSignOnURL is the address of another way to sign in.
	SingleSignOnURL string
	// ContinueAnyway makes its button say that a warning is not heeded.
	ContinueAnyway bool
	// Pass is hidden in a form that sends itself.
	Pass string
}

// Rendered is a page by language, "en" or "zh".
type Rendered map[string][]byte

// Render is for a page that is sent often.
func (p Page) Render() Rendered { return Rendered{"en": p.render("en"), "zh": p.render("zh")} }

func (p Page) render(language string) []byte {
	type side struct {
		Text
		Lang, Continue, Email, Password, Anyway, Report, Link, Why, Details, Contact, Send, SingleSignOn string
	}
	first := side{
		p.EN,
		"en",
		"Continue",
		"Email",
		"Password",
		"Continue anyway",
		"Report this link",
		"The short link",
		"What is wrong with it?",
		"Details (optional)",
		"Your email address (optional)",
		"Send the report",
		"Use single sign-on",
	}
	second := side{
		p.ZH,
		"zh-Hans",
		"继续",
		"邮箱",
		"密码",
		"仍要继续",
		"举报此链接",
		"短链接",
		"举报原因",
		"详细说明（选填）",
		"您的邮箱（选填）",
		"提交举报",
		"使用单点登录",
	}
	if language == "zh" {
		first, second = second, first
	}
	var html bytes.Buffer
	err := layout.Execute(&html, struct {
		Page
		First, Second side
	}{p, first, second})
	if err != nil {
		panic(fmt.Sprintf("page: %v", err)) // the layout is at fault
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
	_, _ = w.Write(html) // a visitor who has left is no error
	return status
}

// New returns a page with a title and advice in English, and then in Chinese.
func New(title, advice, zhTitle, zhAdvice string) Page {
	return Page{EN: Text{title, advice}, ZH: Text{zhTitle, zhAdvice}}
}

// Unavailable is the page for an answer that cannot be found out.
func Unavailable() Page {
	return New("Please try again in a moment", "We can’t open this link right now. The trouble is on our side.",
		"请稍后再试", "服务暂时不可用，目前无法打开此链接。")
}

// TooManyAttempts is the page for someone who has guessed too often.
func TooManyAttempts() Page {
	return New("Too many attempts", "Wait a minute, and then try again.", "尝试次数过多", "请等待一分钟后再试。")
}
