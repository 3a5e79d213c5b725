package spool

import (
	"bytes"
	"net/http"
	"net/url"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/http/httpguts"
)

func FuzzAnOutcomeAgreesWithParse(f *testing.F) {
	f.Add([]byte("1\t1700000000.000\t302\t7:1/a\thttps://example.com/\tGET\t10.0.0.1\ta=1\t\t" +
		"say \\\"hi\\\"\t\t\t\t\t\t\t0.012\tredis\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		o := readOutcome(text)
		var l Line
		if !l.Parse(text) {
			return
		}
		_, want, _ := bytes.Cut(l.Field[Link], []byte{':'})
		require.Equal(
			t,
			[]any{
				string(want),
				parseDigits(l.Field[fieldStatus]),
				parseDigits(l.Field[fieldTook]),
				string(l.Field[fieldTier]),
			},
			[]any{string(o.Key), int64(o.Status), int64(o.Millis), string(o.Tier)},
		)
		for _, field := range l.Field {
			require.True(t, utf8.ValidString(Text(field)))
		}
	})
}

func FuzzAVisitorsTextStaysInItsField(f *testing.F) {
	f.Add("a\tb \"c\" \\t 活动")
	f.Fuzz(func(t *testing.T, text string) {
		if !httpguts.ValidHeaderFieldValue(text) { // net/http refuses the request
			return
		}
		r := &http.Request{
			URL:    &url.URL{RawQuery: text},
			Header: http.Header{"User-Agent": {text}, "Referer": {text}, "Client": {text}},
		}
		visit := Visit{Request: r, Time: time.UnixMilli(5), Status: 302, Link: "7:1/a", Via: text}
		var l Line
		require.True(t, l.Parse(visit.appendTo(nil, Headers{"Client"})))
		require.True(t, l.IsClick())
		for _, field := range []int{Query, UserAgent, Referrer, Forwarded, fieldVia} {
			require.Equal(t, string([]rune(text)), Text(l.Field[field]))
		}
	})
}
