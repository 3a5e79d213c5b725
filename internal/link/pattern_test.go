package link

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNoSpellingOfAURLGetsRoundAPattern(t *testing.T) {
	for pattern, c := range map[string]struct{ hits, misses []string }{
		"Spam.example": {
			[]string{
				"SPAM.example",
				"http://spam.example.:8080/x",
				"www.spam.example",
				"https://ｓｐａｍ。example",
				"https://%73pam.example",
			},
			[]string{
				"a.spam.example", "notspam.example", "spam.example.org", "good.example/spam.example",
				"good.example?spam.example",
			},
		},
		"*.spam.example": {
			[]string{"spam.example", "a.b.spam.example."},
			[]string{"notspam.example", "example.org"},
		},
		"hxxps://bücher[.]example": {[]string{"xn--bcher-kva.example", "BÜCHER.example/a"}, []string{"bucher.example"}},
		"203.0.113.7": {
			[]string{
				"http://3405803783",
				"http://0xcb.0.0x71.7",
				"http://0313.0.0161.07:81",
				"http://203.0.28935",
				"http://[::ffff:203.0.113.7]",
			},
			[]string{"http://203.0.113.70"},
		},
		"docs.example/view/spam": {
			[]string{
				"docs.example/view/spam",
				"docs.example/VIEW/%73pam/page",
				"docs.example//view/x/../spam?a=1",
				"www.docs.example:444/view/spam#x",
				"docs.example//view/spam/..%2Fok",
				"docs.example/view/ok/..%2Fspam",
			},
			[]string{"docs.example/view/spammy", "docs.example/view", "docs.example"},
		},
	} {
		p, err := ParsePattern(pattern)
		require.NoError(t, err)
		for _, url := range slices.Concat(c.hits, c.misses) {
			d, err := ParseDestination(url, nil)
			require.NoError(t, err, url)
			assert.Equal(
				t,
				slices.Contains(c.hits, url),
				slices.Contains(slices.Collect(PatternsOf(d.URL)), p),
				"%s and %s",
				pattern,
				url,
			)
		}
	}
	for _, bad := range []string{"", "spam", "*", "*.a.example/x", "mailto:a", "two words.example"} {
		_, err := ParsePattern(bad)
		assert.Error(t, err, bad)
	}
}
