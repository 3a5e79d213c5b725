package link

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/visitor"
)

// friday is 20:00 in Shanghai.
var friday = time.Date(2030, 3, 1, 12, 0, 0, 0, time.UTC)

func behaving(url string, b Behaviour) Record {
	return Record{ID: 7, URL: url, Behaviour: &StrictBehaviour{Behaviour: b}}
}

func parseRule(t *testing.T, text string) (Rule, error) {
	var r Rule
	require.NoError(t, json.Unmarshal([]byte(text), &r))
	return r.Canonical("Asia/Shanghai")
}

func TestARuleNamesTheFirstConditionThatIsNotMet(t *testing.T) {
	v := &visitor.Visitor{
		UserAgentInfo:  visitor.UserAgentInfo{Device: "Phone", OS: "iOS", Browser: "WebView", App: "WeChat"},
		Country:        "CN",
		Region:         "Guangdong",
		AcceptLanguage: "en;q=0.5, zh-Hant-TW, zh;q=0.9",
		Query:          "a=1&from=%E7%9F%AD%E4%BF%A1&a=2&bare",
	}
	for text, want := range map[string]string{
		`{"device": "mobile", "os": ["android", "ios"], "app": "微信", "browser": "webview"}`: "",
		`{"device": "tablet"}`:  "device",
		`{"os": "Android"}`:     "os",
		`{"browser": "Safari"}`: "browser",
		`{"app": "any"}`:        "",
		`{"app": "none"}`:       "app",
		`{"app": "QQ"}`:         "app",
		`{"country": ["hk", "cn"], "region": "guangdong"}`: "",
		`{"country": "UK"}`:     "country",
		`{"region": "Hunan"}`:   "region",
		`{"language": "zh"}`:    "",
		`{"language": "zh_tw"}`: "",
		`{"language": "zh-CN"}`: "language",
		`{"language": "en"}`:    "language",
		`{"query": {"from": "短信", "a": ["2"], "bare": "*"}}`: "",
		`{"query": {"a": "3"}}`:                              "query",
		`{"query": {"b": "*"}}`:                              "query",
		`{"from": "2030-03-01T20:00:00+08:00"}`:              "",
		`{"from": "2030-03-01T20:00:01+08:00"}`:              "from",
		`{"until": "2030-03-01T12:00:00Z"}`:                  "until",
		`{"days": "Friday", "hours": "20-24"}`:               "",
		`{"days": ["sat", "sun"]}`:                           "days",
		`{"hours": "9:00-20:00"}`:                            "hours",
		`{"hours": "19:30-06:00"}`:                           "",
		`{"hours": "22:00-21:00"}`:                           "",
		`{"hours": "22:00-06:00"}`:                           "hours",
		`{"hours": "9-18", "time_zone": "UTC"}`:              "",
	} {
		r, err := parseRule(t, text)
		require.NoError(t, err, text)
		assert.Equal(t, want, r.FirstUnmetCondition(v, friday), text)
	}
}

func TestARuleThatCouldNeverBeMetIsRefused(t *testing.T) {
	for text, cause := range map[string]string{
		`{}`:                           "no condition",
		`{"query": {}}`:                "no condition",
		`{"country": [], "os": "iOS"}`: "empty",
		`{"os": "iphone"}`:             "iOS",
		`{"country": "China"}`:         "ISO",
		`{"language": "Chinese!"}`:     "tag",
		`{"hours": "9-9"}`:             "09:00-18:00",
		`{"hours": "25-26"}`:           "hours",
		`{"query": {"a": []}}`:         "*",
		`{"from": "2030-01-02T00:00:00Z", "until": "2030-01-01T00:00:00Z"}`: "after",
		`{"days": "mon", "time_zone": "Beijing"}`:                           "time zone",
	} {
		_, err := parseRule(t, text)
		assert.NotEmpty(t, problem.Code(err), text)
		assert.ErrorContains(t, err, cause, text)
	}
}

func TestTheLanguageThatIsWantedMostDecidesAndNotTheOrderOfRules(t *testing.T) {
	r := behaving("other", Behaviour{
		Rules: []Rule{
			{Language: Choices{"en"}, URL: "en"},
			{Language: Choices{"de"}, URL: "de"},
			{Language: Choices{"zh-Hant"}, URL: "hant"},
		},
	})
	wantByHeader := map[string]string{
		"de-DE,de;q=0.9,en;q=0.5": "de",
		"zh-CN,en;q=0.8":          "other",
		"de;q=0,en":               "en",
		"zh-HK":                   "hant",
		"":                        "other",
		"*":                       "other",
	}
	for header, want := range wantByHeader {
		assert.Equal(t, want, r.AnswerFor(&visitor.Visitor{AcceptLanguage: header}, friday, "").Location, header)
	}
}

func TestQueriesAreMergedByteForByteAndTheStoredValueWins(t *testing.T) {
	for _, c := range []struct {
		url, query, want string
		utm              UTM
	}{
		{"https://e.com/p?ref=site#faq", "a.b=1&t=x&t=y&ref=mail", "https://e.com/p?ref=site&a.b=1&t=x&t=y#faq", UTM{}},
		{"https://e.com/?r%65f=1&&x", "ref=2&x=3&&q=%2B+%zz", "https://e.com/?r%65f=1&&x&q=%2B+%zz", UTM{}},
		{"https://e.com/#/app?a=1", "a=北#\"", "https://e.com/?a=%E5%8C%97%23%22#/app?a=1", UTM{}},
		{"https://e.com/?", "", "https://e.com/?", UTM{}},
		{
			"https://e.com/?utm_source=old&z#f",
			"utm_term=a&utm_medium=b",
			"https://e.com/?z&utm_source=a%26b%20c&utm_term=t&utm_medium=b#f",
			UTM{Source: "a&b c", Term: "t"},
		},
	} {
		a := behaving(
			c.url,
			Behaviour{ForwardQuery: true, UTM: c.utm},
		).AnswerFor(&visitor.Visitor{Query: c.query}, friday, "")
		assert.Equal(t, []string{c.want, c.utm.AddTo(c.url)}, []string{a.Location, a.Target})
	}
	long := &visitor.Visitor{Query: strings.Repeat("q", MaxQueryBytes+1)}
	assert.Equal(t, 414, behaving("https://e.com/", Behaviour{ForwardQuery: true}).AnswerFor(long, friday, "").Status)
}

func TestASplitKeepsToItsWeightsAndAChangeMovesFew(t *testing.T) {
	split := func(weights ...int) Record {
		var b Behaviour
		for i, w := range weights {
			b.Split = append(b.Split, Variant{fmt.Sprint(i), w})
		}
		return behaving("", b)
	}
	got := map[string]int{}
	moved := 0
	for i := range 20_000 {
		v := &visitor.Visitor{Address: netip.AddrFrom4([4]byte{10, 0, byte(i >> 8), byte(i)}), UserAgent: "Mozilla/5.0"}
		to := split(70, 0, 30).AnswerFor(v, friday, "").Location
		if got[to]++; to != split(75, 0, 25).AnswerFor(v, friday, "").Location {
			moved++
		}
	}
	assert.Len(t, got, 2)
	assert.InDelta(t, 14_000, got["0"], 250)
	assert.InDelta(t, 1000, moved, 150)
}

func TestBrowsersKeepAPermanentRedirectBrieflyAndNeverPastItsEnd(t *testing.T) {
	r := behaving("https://e.com/", Behaviour{Status: 301})
	assert.Equal(t, "private, max-age=90", r.Answer(friday).CacheHeaders()[0])
	r.ExpiresAt = friday.Add(time.Hour).UnixMilli()
	assert.WithinDuration(t, friday.Add(time.Hour-permanentMaxAge), r.Answer(friday).Until, 0)
	assert.Equal(t, "private, no-store", r.Answer(friday.Add(time.Hour - time.Minute)).CacheHeaders()[0])
	limited := behaving(
		"https://e.com/",
		Behaviour{Status: 308, MaxClicks: 1},
	).AnswerFor(new(visitor.Visitor), friday, "")
	assert.Equal(t, "private, no-store", limited.CacheHeaders()[0])
	assert.False(t, limited.Replayable())
}
