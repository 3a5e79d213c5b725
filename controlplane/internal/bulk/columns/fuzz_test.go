package columns_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/bulk/columns"
)

func FuzzAFileMeansTheSameWithWindowsLineEndsAndABOM(f *testing.F) {
	for _, seed := range []string{
		"url,code,title,tags,expires_at,clicks\n\"https://example.com/a?b=1,2\",=\"007\",春季,x|y,2031-03-14,\"1,204\"\n",
		"名单\n\n到期时间;长链接\n14.3.2031 下午 6:30;example.com/c\n",
		"sep=|\nshort url|url|rules\nhttps://go.example/a|example.com|[]\n",
		`{"URL": "example.com/a", "tags": ["x"], "expires": "14 Mar 2031", "clicks": 1.2e3}` + "\n",
		"Links\n\nexample.com/a\n# more\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		meaning := parseFile(t, text, columns.Hints{})
		if utf8.ValidString(text) && !strings.ContainsAny(text, "\r\uFEFF") && !strings.HasPrefix(text, "PK") {
			require.Equal(t, meaning, parseFile(t, "\uFEFF"+strings.ReplaceAll(text, "\n", "\r\n"), columns.Hints{}))
		}
	})
}
