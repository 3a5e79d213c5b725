package feeds

import (
	"archive/zip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

const urlhaus = `################################################################
# id,dateadded,url,url_status,last_online,threat,tags,urlhaus_link,reporter
"1","2026-01-02 03:04:05","http://a.spam.example/","online","","malware_download",` +
	`"elf,mips","https://urlhaus.example/url/1/","x"
"2","2026-01-02 03:04:06","https://docs.example/d/evil?x=1,2","offline","","malware_download",` +
	`"None","https://urlhaus.example/url/2/","y"
`

func zipped(t *testing.T, text string) string {
	var b strings.Builder
	archive := zip.NewWriter(&b)
	file, err := archive.Create("csv.txt")
	require.NoError(t, err)
	_, _ = file.Write([]byte(text))
	require.NoError(t, archive.Close())
	return b.String()
}

func TestAFeedListsWhatItSaysAndNothingWider(t *testing.T) {
	const docs = "https://docs.example/d/evil?x=1,2"
	for name, text := range map[string]string{
		"urlhaus": urlhaus,
		"zipped":  zipped(t, urlhaus),
		"reordered": "x,https://urlhaus.example/url/1/,http://a.spam.example/\n" +
			"y,https://urlhaus.example/url/2/,\"" + docs + "\"",
		"plain": "\uFEFF# Title\r\n\r\nA.Spam.Example.\r\n" + docs + "\r\n",
		"hosts": "127.0.0.1 localhost\n::1 ip6-localhost\n0.0.0.0 0.0.0.0\n0.0.0.0\ta.spam.example # why\n" + docs,
	} {
		list, err := Read(strings.NewReader(text))
		require.NoError(t, err, name)
		assert.Equal(t, [2]int{2, 0}, [2]int{list.Entries, list.Skipped}, name)
		stored := Set{}.Append(list.Bytes())
		for url, want := range map[string]bool{
			"http://a.spam.example/x":        true,
			docs:                             true,
			"http://spam.example/":           false,
			"http://b.a.spam.example/":       false,
			"https://docs.example/":          false,
			"https://urlhaus.example/url/1/": false,
		} {
			listed := slices.ContainsFunc(slices.Collect(link.PatternsOf(url)), stored.Has)
			assert.Equal(t, want, listed, "%s in %s", url, name)
		}
	}
}

func TestWhatAnOutageLooksLikeIsNoFeed(t *testing.T) {
	for _, text := range []string{
		"",
		"# only a comment\n",
		"<html>\n<a href=\"https://cdn.example/\">Error</a>\n</html>",
		`{"error": "see https://cdn.example"}`,
		zipped(t, urlhaus)[:100],
	} {
		_, err := Read(strings.NewReader(text))
		assert.Equal(t, "feed_invalid", problem.Code(err), text)
	}
}

func TestAnAddressInAHostsFileIsBlockedAndAnUnreadableNameIsCounted(t *testing.T) {
	list, err := Read(strings.NewReader(
		"127.0.0.1 192.0.2.46\n:: 2001:db8::7ba1\n255.255.255.255 broadcasthost\n0.0.0.0 0.0.0.0\n0.0.0.0 not^a.host\n",
	))
	require.NoError(t, err)
	assert.Equal(t, [2]int{2, 1}, [2]int{list.Entries, list.Skipped})
	for _, url := range []string{"http://192.0.2.46/x", "http://[2001:db8::7ba1]/"} {
		assert.True(t, slices.ContainsFunc(slices.Collect(link.PatternsOf(url)), list.Has), url)
	}
}
