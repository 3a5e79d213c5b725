package page_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/edgelink/edgelink/internal/page"
)

// A sender is a page, whether or not it was rendered ahead of time.
type sender interface {
	Send(w http.ResponseWriter, r *http.Request, status int) int
}

func htmlOf(t *testing.T, p sender, acceptLanguage string) string {
	r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
	r.Header.Set("Accept-Language", acceptLanguage)
	w := httptest.NewRecorder()
	p.Send(w, r, http.StatusOK)
	return w.Body.String()
}

// A template finds a wrong field name only when it executes that branch, so these pages take every branch of it.
func TestEveryKindOfPageRendersInBothLanguages(t *testing.T) {
	for name, c := range map[string]struct {
		page page.Page
		// The page must contain both in either language, and en or zh in that language.
		both   []string
		en, zh string
	}{
		"unavailable":       {page: page.Unavailable(), en: "<h1>Please try again", zh: "<h1>请稍后再试"},
		"too many attempts": {page: page.TooManyAttempts(), en: "<h1>Too many attempts", zh: "<h1>尝试次数过多"},
		"address": {
			page: page.Page{Address: "https://example.com/<a>", ContinueURL: "https://example.com/b"},
			both: []string{"<code>https://example.com/&lt;a&gt;</code>", `href="https://example.com/b"`},
			en:   ">Continue</a>",
			zh:   ">继续</a>",
		},
		"confirmation": {
			page: page.Page{Form: &page.Form{}},
			both: []string{`<form method="post">`, `value="yes"`},
			en:   ">Continue</button>",
			zh:   ">继续</button>",
		},
		"warning": {
			page: page.Page{Form: &page.Form{ContinueAnyway: true}},
			both: []string{`value="anyway"`},
			en:   ">Continue anyway</button>",
			zh:   ">仍要继续</button>",
		},
		"password": {
			page: page.Page{Form: &page.Form{AskPassword: true}},
			both: []string{`type="password" autocomplete="off"`},
			en:   "<label>Password",
			zh:   "<label>密码",
		},
		"sign-in": {
			page: page.Page{Form: &page.Form{AskEmail: true, AskPassword: true, Email: "ana@example.com"}},
			both: []string{`value="ana@example.com"`, `autocomplete="current-password"`},
			en:   "<label>Email",
			zh:   "<label>邮箱",
		},
		"single sign-on": {
			page: page.Page{Form: &page.Form{SingleSignOnURL: "/sso"}},
			both: []string{`href="/sso"`},
			en:   ">Use single sign-on</a>",
			zh:   ">使用单点登录</a>",
		},
		"form that submits itself": {
			page: page.Page{Form: &page.Form{Action: "https://sho.rt/a", Pass: "signed"}},
			both: []string{`action="https://sho.rt/a"`, `type="hidden" value="signed"`, "<script>"},
			en:   ">Continue</button>",
			zh:   ">继续</button>",
		},
		"link to the report form": {
			page: page.Page{ReportURL: "/-/report"},
			both: []string{`href="/-/report"`},
			en:   ">Report this link</a>",
			zh:   ">举报此链接</a>",
		},
		"report form": {
			page: page.Page{
				ReportForm: &page.ReportForm{Link: "sho.rt/a", Category: "spam", Details: "Daily.", Contact: "ana"},
			},
			both: []string{`value="sho.rt/a"`, ">Daily.</textarea>", `value="ana"`},
			en:   `value="spam" selected>Spam<`,
			zh:   `value="spam" selected>垃圾信息<`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			for language, own := range map[string]string{"en-GB": c.en, "zh-CN": c.zh} {
				html := htmlOf(t, c.page, language)
				assert.Contains(t, html, own)
				for _, want := range c.both {
					assert.Contains(t, html, want)
				}
				assert.True(t, strings.HasSuffix(html, "</html>\n"), "the page is complete")
				assert.Equal(t, html, htmlOf(t, c.page.Render(), language), "rendering ahead of time changes nothing")
			}
		})
	}
}

func TestAPageHasBothLanguagesWithTheVisitorsFirst(t *testing.T) {
	const (
		englishFirst = `(?s)<html lang="en">.*<h1>Title<.*Advice.*<section lang="zh-Hans">.*标题.*建议`
		chineseFirst = `(?s)<html lang="zh-Hans">.*<h1>标题<.*建议.*<section lang="en">.*Title.*Advice`
	)
	p := page.New("Title", "Advice", "标题", "建议")
	for language, want := range map[string]string{"": englishFirst, "de,zh": englishFirst, "ZH-tw,en": chineseFirst} {
		assert.Regexp(t, want, htmlOf(t, p, language), language)
	}
}
