package spool

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	conf "github.com/edgelink/edgelink/nginx"
)

// version1Line is a line of version 1. Spools hold such lines, so it must never be edited.
const version1Line = "1\t1700000000.250\t302\t7:1/a\thttps://example.com/\tGET\t10.0.0.1\tq=1\thttps://example.org/\t" +
	"agent\tprefetch\t81.2.69.142\tGB\tEngland\tLondon\t1GB81.2.69.142\t0.012\tredis\n"

func TestLinesOfOlderAndNewerWritersAreRead(t *testing.T) {
	want := strings.Split(strings.TrimSuffix(version1Line, "\n"), "\t")
	newer := "21" + strings.TrimSuffix(version1Line[1:], "\n") + strings.Repeat("\tmore", 20) + "\n"
	for _, text := range []string{version1Line, newer} {
		var l Line
		require.True(t, l.Parse([]byte(text)) && l.IsClick(), text)
		for i := 1; i < len(want); i++ {
			assert.Equal(t, want[i], string(l.Field[i]))
		}
		o := readOutcome([]byte(text))
		assert.Equal(t, []any{302, 12, "redis"}, []any{o.Status, o.Millis, string(o.Tier)})
	}

	later := make([][]byte, fieldCount+1)
	later[fieldCount] = []byte("of the line before")
	require.True(
		t,
		splitFields([]byte(strings.TrimSuffix(version1Line, "\n")), later),
		"by a reader that knows one more field",
	)
	assert.Equal(t, "redis", string(later[fieldTier]))
	assert.Empty(t, later[fieldCount])
}

func TestNginxWritesTheAgentsVersion(t *testing.T) {
	text, err := conf.Files.ReadFile("log.conf")
	require.NoError(t, err)
	_, format, _ := strings.Cut(string(text), "log_format")
	assert.Contains(t, format, "'"+strconv.Itoa(version)+`\t`)
	// One tab is in the loop over the logged headers.
	assert.Equal(t, fieldCount, strings.Count(format, `\t`)+len(Headers{}))
}

func TestATruncatedLineDoesNotCorruptTheNextLine(t *testing.T) {
	for cut := 1; cut < len(version1Line); cut++ {
		var got []string
		for text := range splitLines([]byte(version1Line[:cut] + version1Line + version1Line)) {
			got = append(got, string(text))
		}
		require.Equal(t, []string{version1Line[:cut], version1Line, version1Line}, got)
	}
}

func TestTheLongestLineThatARequestCanMakeIsReadWhole(t *testing.T) {
	b := openFixture(t, t.TempDir(), 1<<30)
	long := strings.Replace(version1Line, "agent", strings.Repeat(`\u0001`, 6*68<<10), 1)
	b.writeAndPoll(b.openAsWorker(), version1Line+long+version1Line)
	clicks := 0
	file := b.Files()[0]
	_, err := file.Read(file.Base, make([]byte, BufferBytes), func(_ int64, text []byte) bool {
		var l Line
		require.True(t, l.Parse(text))
		clicks++
		return true
	})
	require.NoError(t, err)
	assert.Equal(t, 3, clicks)
}
