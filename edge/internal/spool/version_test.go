package spool

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	conf "github.com/edgelink/edgelink/nginx"
)

// released is a line of version 1. Spools hold such lines, so it must never be edited.
const released = "1\t1700000000.250\t302\t7:1/a\thttps://example.com/\tGET\t10.0.0.1\tq=1\thttps://example.org/\t" +
	"agent\tprefetch\t81.2.69.142\tGB\tEngland\tLondon\t1GB81.2.69.142\t0.012\tredis\n"

func TestLinesOfOlderAndNewerWritersAreRead(t *testing.T) {
	want := strings.Split(strings.TrimSuffix(released, "\n"), "\t")
	newer := "21" + strings.TrimSuffix(released[1:], "\n") + strings.Repeat("\tmore", 20) + "\n"
	for _, text := range []string{released, newer} {
		var l Line
		require.True(t, l.Parse([]byte(text)) && l.IsClick(), text)
		for i := 1; i < len(want); i++ {
			assert.Equal(t, want[i], string(l.Field[i]))
		}
		status, millis, tier := Outcome([]byte(text))
		assert.Equal(t, []any{302, 12, "redis"}, []any{status, millis, string(tier)})
	}

	later := make([][]byte, fields+1)
	later[fields] = []byte("of the line before")
	require.True(t, split([]byte(strings.TrimSuffix(released, "\n")), later), "by a reader that knows one more field")
	assert.Equal(t, "redis", string(later[fieldTier]))
	assert.Empty(t, later[fields])
}

func TestNginxWritesTheAgentsVersion(t *testing.T) {
	text, err := conf.Files.ReadFile("log.conf")
	require.NoError(t, err)
	_, format, _ := strings.Cut(string(text), "log_format")
	assert.Contains(t, format, "'"+strconv.Itoa(version)+`\t`)
	// One tab is in the loop over the logged headers.
	assert.Equal(t, fields, strings.Count(format, `\t`)+len(Headers{}))
}

func TestALineThatWasCutShortDoesNotTakeTheNextAlong(t *testing.T) {
	for cut := 1; cut < len(released); cut++ {
		var got []string
		for text := range splitLines([]byte(released[:cut] + released + released)) {
			got = append(got, string(text))
		}
		require.Equal(t, []string{released[:cut], released, released}, got)
	}
}

func TestTheLongestLineThatARequestCanMakeIsReadWhole(t *testing.T) {
	b := open(t, t.TempDir(), 1<<30)
	long := strings.Replace(released, "agent", strings.Repeat(`\u0001`, 6*68<<10), 1)
	b.after(b.worker(), released+long+released)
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
