package spool

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A fixture is a spool whose log the test writes, in the role of nginx.
type fixture struct {
	*testing.T
	*Spool
	reopened int
}

func openFixture(t *testing.T, dir string, maxBytes int64) *fixture {
	s, err := Open(Config{Dir: dir, MaxBytes: maxBytes, Log: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return &fixture{T: t, Spool: s}
}

// openAsWorker opens the current file for appending, as an nginx worker does.
func (b *fixture) openAsWorker() *os.File {
	f, err := os.OpenFile(filepath.Join(b.cfg.Dir, Current), os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(b, err)
	b.Cleanup(func() { _ = f.Close() })
	return f
}

// writeAndPoll appends text to f, polls the spool once, and returns the link keys of the lines that the spool read.
func (b *fixture) writeAndPoll(f *os.File, text string) (keys []string) {
	if text != "" {
		_, err := f.WriteString(text)
		require.NoError(b, err)
	}
	require.NoError(
		b,
		b.poll(func(_ []byte, o Outcome) { keys = append(keys, string(o.Key)) }, func() { b.reopened++ }),
	)
	return slices.DeleteFunc(keys, func(key string) bool { return key == "" })
}

func line(status, link string) string {
	return "1\t1700000000.250\t" + status + "\t" + link +
		"\thttps://example.com/\tGET\t127.0.0.1\t\t\tagent\t\t\t\t\t\t\t0.000\t\n"
}

func TestOnlyWholeLinesAreRead(t *testing.T) {
	var l Line
	good := line("302", "7:1/a")
	require.True(t, l.Parse([]byte(good)))
	assert.Equal(t, int64(1700000000250), l.Time)
	assert.True(t, l.IsClick())

	for cut := 1; cut < len(good); cut++ {
		assert.False(t, l.Parse([]byte(good[:cut])), "cut off after %q", good[:cut])
		assert.False(t, l.Parse([]byte(good[:cut]+good)), "run into the next after %q", good[:cut])
	}
	assert.False(t, l.Parse([]byte("2"+good[1:])))
	for _, other := range []string{line("410", "7:1/a"), line("404", ""), line("302", "")} {
		assert.True(t, l.Parse([]byte(other)) && !l.IsClick(), other)
	}
}

func TestAFileIsReadUntilItsLastWriterHasLeft(t *testing.T) {
	b := openFixture(t, t.TempDir(), 1<<20)
	slow := b.openAsWorker()
	half := line("302", "8:1/活动")
	assert.Equal(t, []string{"1/a"}, b.writeAndPoll(slow, line("302", "7:1/a")+line("404", "")+half[:20]))
	assert.Equal(t, []string{"1/活动"}, b.writeAndPoll(slow, half[20:]))
	assert.Equal(t, []string{"1/b"}, b.writeAndPoll(slow, strings.Repeat("x", BufferBytes+1)+"\n"+line("302", "9:1/b")))
	require.Equal(t, 1, b.reopened)

	old := b.Files()[0]
	assert.Equal(t, []string{"1/new"}, b.writeAndPoll(b.openAsWorker(), line("302", "1:1/new")))
	assert.False(t, old.Finished())
	assert.Equal(t, []string{"1/late"}, b.writeAndPoll(slow, line("302", "2:1/late")))
	require.NoError(t, slow.Close())
	require.Eventually(t, func() bool {
		b.writeAndPoll(nil, "")
		return old.Finished()
	}, time.Minute, 10*time.Millisecond)
	assert.Equal(t, old.Base+Span, b.Files()[1].Base)
}

func TestTheSizeLimitDropsTheOldestFilesAndCountsTheirUnshippedClicks(t *testing.T) {
	const perFile, maxBytes = 20, 8 << 10
	b := openFixture(t, t.TempDir(), maxBytes)
	click := line("302", "7:1/a")
	first := b.Files()[0]
	first.Shipped.Store(int64(5 * len(click)))
	for range 30 {
		w := b.openAsWorker()
		b.writeAndPoll(w, strings.Repeat(click, perFile)+line("404", ""))
		require.NoError(t, w.Close())
	}
	require.NoError(t, b.Finish())
	require.NoError(t, b.trim())

	var held, size int64
	for _, f := range b.Files() {
		size += f.End() - f.Base
		held += (f.End() - f.Base) / int64(len(click)*perFile) * perFile
	}
	assert.LessOrEqual(t, size, int64(maxBytes))
	assert.Greater(t, size, int64(maxBytes/2))
	assert.Equal(t, 30*perFile-5-held, b.Dropped())
	assert.NoFileExists(t, first.path)
}

func TestANewAgentKeepsWhatNginxLoggedWithoutOne(t *testing.T) {
	dir := t.TempDir()
	killed := openFixture(t, dir, 1<<10)
	w := killed.openAsWorker()
	_, err := w.WriteString(strings.Repeat(line("302", "7:1/a"), 100))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	killed.Close()

	b := openFixture(t, dir, 1<<10)
	require.NoError(t, b.Finish())
	require.NoError(t, b.trim())
	assert.Len(t, b.Files(), 2)
	assert.NotEqual(t, killed.Spool.Log(), b.Spool.Log())

	b.opened = b.opened.Add(-startGrace)
	require.NoError(t, b.trim())
	assert.Equal(t, int64(100), b.Dropped(), "after the grace period")
}

func TestAQuietLogIsRotatedByAgeAndADeletedOneAtOnce(t *testing.T) {
	b := openFixture(t, t.TempDir(), 1<<20)
	b.rotated = b.rotated.Add(-2 * maxFileAge)
	b.writeAndPoll(nil, "")
	assert.Zero(t, b.reopened, "while it is empty")
	b.writeAndPoll(b.openAsWorker(), line("302", "7:1/a"))
	assert.Equal(t, 1, b.reopened)

	require.NoError(t, os.Remove(b.current.path))
	b.writeAndPoll(nil, "")
	assert.Equal(t, 2, b.reopened)
	assert.Equal(t, []string{"1/b"}, b.writeAndPoll(b.openAsWorker(), line("302", "8:1/b")))
}
