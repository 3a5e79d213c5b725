package link

import (
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/unicode/norm"
)

func withoutSpelling(text string) string {
	return norm.NFD.String(strings.ReplaceAll(text, string(emojiSelector), ""))
}

func FuzzAPathMeansAFewGoodCodesThatItBeginsWith(f *testing.F) {
	for _, seed := range []string{"/abc123", "/abc123，回T退订", "/a/活动b点击.", "//a/../b+", "/-/health"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, urlPath string) {
		codes := CandidateCodes(urlPath)
		require.LessOrEqual(t, len(codes), len(otherSpellings("é"))+maxCandidates)
		for _, code := range codes {
			require.NoError(t, ValidateCode(code))
			require.True(t, strings.HasPrefix(withoutSpelling(path.Clean("/"+urlPath)), "/"+withoutSpelling(code)))
			id, key, ok := ParseLogName(Record{ID: 7, Key: Key{Domain: 1, Code: code}}.LogName())
			require.Equal(t, []any{int64(7), code, true}, []any{id, key.Code, ok})
		}
		if code := strings.TrimPrefix(urlPath, "/"); ValidateCode(code) == nil {
			require.Equal(t, 0, slices.Index(codes, code), "a link's own path means that link first")
		}
	})
}

func FuzzADestinationFitsAHeaderAndIsFoundByItsHost(f *testing.F) {
	seeds := []string{
		"https://example.com/a?b=1#c",
		" Example.COM:8080/活动\n",
		"http://[::1]/%2e./x",
		"https://例子.中国./",
		"0..",
		"1.2..",
	}
	for _, seed := range seeds {
		f.Add(seed, "utm_source=sms&b=2 3")
	}
	f.Fuzz(func(t *testing.T, raw, query string) {
		d, err := ParseDestination(raw, nil)
		if err != nil {
			return
		}
		slow, err := parseDestination(raw, nil)
		require.NoError(t, err)
		require.Equal(t, slow, d, "the short cut agrees with the parser")
		query = escapeQuery(query)
		require.Regexp(t, `^https?://[!-~]+$`, forwardQuery(d.URL, query))
		require.Equal(t, HostOf(d.URL), HostOf(forwardQuery(d.URL, query)), "a visitor's query cannot change the host")
		_, written, _ := strings.Cut(trimPath(d.URL), "://") // with all its dots: "0.." is a name, and "0." an address
		if host, err := ParsePattern(written); err == nil && !host.HasSubdomains() && url.PathEscape(d.Host) == d.Host {
			require.Contains(t, slices.Collect(PatternsOf(d.URL)), host)
		}
	})
}
