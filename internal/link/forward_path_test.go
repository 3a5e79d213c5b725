package link_test

import (
	"net/url"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/link"
)

func TestAPathIsAddedBeforeTheQueryWithItsBytes(t *testing.T) {
	for _, test := range []struct{ destination, path, want string }{
		{"https://a.example/", "/x", "https://a.example/x"},
		{"https://a.example/docs?v=1#top", "/x/", "https://a.example/docs/x/?v=1#top"},
		{"https://a.example/#/app?v=1", "/x", "https://a.example/x#/app?v=1"},
		{"https://a.example/d/", "/a%2fb/%7E%41+;v=1/c..d/.git", "https://a.example/d/a%2fb/%7E%41+;v=1/c..d/.git"},
		{"https://a.example/d", "/https://b.example/caf%E9", "https://a.example/d/https://b.example/caf%E9"},
		{"https://a.example/d", "/文 a\\b#c?d\r\n5%", "https://a.example/d/%E6%96%87%20a%5Cb%23c%3Fd%0D%0A5%25"},
		{"https://a.example/", "/@b.example", "https://a.example/@b.example"},
		{"myapp://open?id=1", "/x", "myapp://open/x?id=1"},
		{"myapp:///", "/x", "myapp:///x"},
		{"myapp://", "/x", "myapp://"},
		{"myapp:", "/x", "myapp:"},
		{"mailto:a@a.example", "/,b@b.example", "mailto:a@a.example"},
	} {
		got, added := link.AppendPath(test.destination, test.path)
		assert.Equal(t, test.want, got)
		assert.Equal(t, test.want != test.destination, added, test.want)
	}
}

func TestAPathThatCouldLeaveTheDestinationIsNotSafe(t *testing.T) {
	paths := strings.Fields(`x /.. /a/../b /./a /%2e%2E/a /.%2e /..%2fa /a%2f..%2f.. /..\a /a%5c..%5cb /..;/a /..;x=1/a
		/%252e%252e/a /%25252e%25252e /%2525252e /..%00/a /..%20/a /.%09./a /... /..%3fa /%c0%ae%c0%ae/a /..%c0%afa
		/．．/a /..／a //b.example /%2fb.example /\b.example /%09/b.example`)
	for _, path := range append(paths, "", "/"+strings.Repeat("x", link.MaxPathBytes)) {
		assert.False(t, link.IsSafePath(path), path)
	}
}

func FuzzAForwardedPathStaysBelowItsDestination(f *testing.F) {
	for _, seed := range []string{"/a/b", "/%2e%2e/a", `/\b.example`, "/a%", "/.\t./a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, path string) {
		address, added := link.AppendPath("https://a.example/docs?v=1", path)
		if !added {
			return
		}
		asBrowser, err := link.ParseDestination(address, nil)
		require.NoError(t, err)
		u, err := url.Parse(asBrowser.URL)
		require.NoError(t, err)
		require.Equal(t, []string{"a.example", "v=1", ""}, []string{u.Host, u.RawQuery, u.Fragment})
		require.True(t, strings.HasPrefix(u.Path, "/docs/"), address)
		require.NotContains(t, u.Path+"/", "/../")
	})
}

func TestTheRestOfAPathFollowsTheWholeCode(t *testing.T) {
	for path, want := range map[string]string{
		"/a/b/c%2Fd/": "/c%2Fd/",
		"//%61/b/c":   "/c",
		"/a/b":        "",
		"/a/b//":      "",
		"/a/bc/d":     "",
		"/a%2Fb/c/d":  "",
		"/x/../a/b/c": "",
	} {
		assert.Equal(t, want, link.RestOfPath(path, "a/b"), path)
	}
}

func TestCandidatesComeLongestFirstAndAreFew(t *testing.T) {
	candidates := func(path string) (codes []string) {
		for c := range link.Candidates(path) {
			codes = append(codes, c.Spellings[0]+map[bool]string{true: "/*"}[c.IsPrefix])
		}
		return codes
	}
	assert.Equal(t, []string{"a/b退订/c", "a/b退订/*", "a/b", "a/*"}, candidates("/a/b退订/c,d/e"))
	assert.Empty(t, candidates("/.well-known/a/b"))

	deep := candidates(strings.Repeat("/a", 1000))
	require.Len(t, deep, 8)
	deepest := strings.TrimSuffix(deep[0], "/*")
	assert.NoError(t, link.ValidateForwardingCode(deepest))
	assert.Error(t, link.ValidateForwardingCode(deepest+"/a"))
}

// A row has no folded_code if its code is folded already, which is sound only if folding twice changes nothing.
func TestAFoldedCodeFoldsToItself(t *testing.T) {
	for _, cases := range unicode.CaseRanges {
		for r := rune(cases.Lo); r <= rune(cases.Hi); r++ {
			folded := link.FoldCode(string(r))
			require.Equal(t, folded, link.FoldCode(folded), "%U", r)
		}
	}
	assert.Equal(t, link.FoldCode("οδός-é"), link.FoldCode("ΟΔΌΣ-É"))
}

func TestPrefixRulesStopOnlyThePathsThatTheyCover(t *testing.T) {
	rules := link.PrefixRules{
		Takedowns: map[link.Pattern]link.ModerationState{
			"a.example/d/evil/x":    link.ModerationBlock,
			"a.example/d/odd":       link.ModerationWarn,
			"a.example/d/view?id=5": link.ModerationBlock,
			"b.example/bad":         link.ModerationBlock,
		},
		Listed: map[link.Pattern]link.ModerationState{
			"a.example/d":             link.ModerationBlock, // The link is older than this entry.
			"a.example/d/spam":        link.ModerationBlock,
			"a.example/d/spam/ok":     link.ModerationNone,
			"a.example/d/evil/x/fine": link.ModerationNone,
		},
	}
	behaviour := link.Behaviour{ForwardPath: true, ForwardQuery: true, FallbackURL: "https://b.example/"}
	rec := link.Record{ID: 1, URL: "https://www.a.example/d", Behaviour: &link.StrictBehaviour{Behaviour: behaviour}}
	for want, visits := range map[link.ModerationState]string{
		link.ModerationNone: "/good /evil /evil/xy /spam/ok/1 /view?id=6",
		link.ModerationWarn: "/odd/1",
		link.ModerationBlock: `/evil/x /EVIL//x/1 /%65vil%2Fx /%2565vil/x /evil\x /evil;a/x /;a/evil/x /evil/x/fine
			/spam /view?id=5 /bad`,
	} {
		for visit := range strings.FieldsSeq(visits) {
			path, query, _ := strings.Cut(visit, "?")
			assert.Equal(t, want, rules.Apply(rec, path, query).Moderation, visit)
		}
	}
}
