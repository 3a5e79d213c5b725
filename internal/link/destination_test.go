package link_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

var allowed = []string{"mailto", "myapp", "tel"}

func TestCanonicalDestinationsAreLeftAlone(t *testing.T) {
	for _, raw := range []string{
		"https://example.com/c%2B%2B.png?sig=ab%2Bcd%3D",
		"https://example.com/find?q=red+shoes&x+y",
		"https://example.com/out?to=https%3A%2F%2Fexample.org%2F%3Fq%3Da%2520b&id=7",
		"https://example.com/?z=1&user.id=5&tag=a&tag=b&empty=&print#p2",
		"https://example.com/?f[0]=a|b&t={x:1}&r=[^a]",
		"https://example.com/?",
		"https://example.com/" + strings.Repeat("a", link.MaxURLBytes-20),
		"mailto:team@example.com",
		"myapp://open?id=42",
		"tel:10086",
	} {
		d, err := link.ParseDestination(raw, allowed)
		require.NoError(t, err)
		assert.Equal(t, raw, d.URL)
	}
}

func TestDestinationsAreSerialisedAsByABrowser(t *testing.T) {
	for raw, want := range map[string]string{
		"https://example.com?id=77XY9":               "https://example.com/?id=77XY9",
		"  https://example.com/list?r=South side \n": "https://example.com/list?r=South%20side",
		"\u3000https://example.com/a\u00a0":          "https://example.com/a",
		"https://example.com/文档?q=北京":                "https://example.com/%E6%96%87%E6%A1%A3?q=%E5%8C%97%E4%BA%AC",
		"https://bücher.example/a":                   "https://xn--bcher-kva.example/a",
		"HTTP://EXAMPLE.com:80/a/../b":               "http://example.com/b",
		"https://example.com/a\r\nSet-Cookie:x":      "https://example.com/aSet-Cookie:x",
		"https://example.com/a^b":                    "https://example.com/a%5Eb",
		"example.com/page":                           "https://example.com/page",
		"example.com:8443/page":                      "https://example.com:8443/page",
		"example.com/?next=https://example.org":      "https://example.com/?next=https://example.org",
		"//example.com/page":                         "https://example.com/page",
		"localhost:3000":                             "https://localhost:3000/",
	} {
		d, err := link.ParseDestination(raw, nil)
		require.NoError(t, err, raw)
		assert.Equal(t, want, d.URL)
	}
}

func TestBadDestinationsAreRefusedByCause(t *testing.T) {
	for want, inputs := range map[string][]string{
		"url_missing": {"", "  "},
		"url_scheme": {
			"javascript:alert(1)", " JaVa\tScript:alert(1)", "javascript:1", "data:text/html,x", "file:///etc/passwd",
			"mailto:team@example.com", "myapp://open?id=42", "tel:10086",
		},
		"url_credentials": {"https://bank.example@example.org/", "https://:secret@example.org/", "team@example.com"},
		"url_invalid": {
			"https://", "hello", "not a url", "/just/a/path", "/index.html", "https://example.com:99999/",
		},
		"url_too_long": {
			"https://example.com/" + strings.Repeat("a", link.MaxURLBytes-19),
			"https://example.com/" + strings.Repeat("北", 1000),
			strings.Repeat("a", 1<<20),
		},
	} {
		for _, raw := range inputs {
			_, err := link.ParseDestination(raw, nil)
			assert.Equal(t, want, problem.Code(err), "%.60q", raw)
		}
	}
}

func BenchmarkParseDestination(b *testing.B) {
	for b.Loop() {
		if _, err := link.ParseDestination(
			"https://example.com/landing/spring?utm_source=sms&recipient=123456",
			nil,
		); err != nil {
			b.Fatal(err)
		}
	}
}
