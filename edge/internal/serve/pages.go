package serve

import (
	"bytes"
	_ "embed"
	"html/template"
	"net/http"
	"strconv"
	"strings"

	"github.com/edgelink/edgelink/internal/link"
)

//go:embed page.html
var pageTemplate string

// A topic is what a page is about: a link's state, or the edge's.
type topic string

const unavailable topic = "unavailable"

type text struct{ Lang, Title, Advice string }

// Every page has both languages, the visitor's first: a phone's setting often
// says little about its owner. None names the link or its destination.
var texts = map[topic]struct{ en, zh text }{
	topic(link.Deleted): {
		text{"en", "Link not found", "Check that the address is complete. Capital and small letters are not the same."},
		text{"zh-Hans", "链接不存在", "请检查地址是否完整，并注意区分大小写。"},
	},
	topic(link.Disabled): {
		text{"en", "This link has been disabled", "It no longer leads anywhere. If you need what it led to, ask whoever sent it."},
		text{"zh-Hans", "链接已停用", "此链接已无法访问。如有需要，请联系发送者。"},
	},
	topic(link.Expired): {
		text{"en", "This link has expired", "It was open for a limited time. Ask whoever sent it for a new one."},
		text{"zh-Hans", "链接已过期", "此链接已超过有效期，请向发送者索取新链接。"},
	},
	unavailable: {
		text{"en", "Please try again in a moment", "We can’t open this link right now. The trouble is on our side."},
		text{"zh-Hans", "请稍后再试", "服务暂时不可用，目前无法打开此链接。"},
	},
}

// Pages is every page, ready to send, by topic and language.
type Pages map[topic]map[string][]byte

// NewPages renders the pages.
func NewPages() (Pages, error) {
	tmpl, err := template.New("page").Parse(pageTemplate)
	if err != nil {
		return nil, err
	}
	pages := Pages{}
	for about, t := range texts {
		pages[about] = map[string][]byte{}
		for language, data := range map[string]struct{ First, Second text }{"en": {t.en, t.zh}, "zh": {t.zh, t.en}} {
			var page bytes.Buffer
			if err := tmpl.Execute(&page, data); err != nil {
				return nil, err
			}
			pages[about][language] = page.Bytes()
		}
	}
	return pages, nil
}

// Unavailable returns the 503 page by language, for nginx to send by itself.
func (p Pages) Unavailable() map[string][]byte { return p[unavailable] }

func (p Pages) write(w http.ResponseWriter, r *http.Request, status int, about topic) int {
	page := p[about]["en"]
	if strings.HasPrefix(strings.ToLower(r.Header.Get("Accept-Language")), "zh") {
		page = p[about]["zh"]
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Length", strconv.Itoa(len(page)))
	w.WriteHeader(status)
	_, _ = w.Write(page) // a visitor who has left is no error
	return status
}
