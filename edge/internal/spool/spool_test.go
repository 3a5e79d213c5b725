package spool

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheReaderTakesWholeLinesFromOldAndNewFiles(t *testing.T) {
	dir := t.TempDir()
	s, err := Open(dir, 1<<20, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	defer s.Close()
	open := func() *os.File {
		f, err := os.OpenFile(filepath.Join(dir, Current), os.O_WRONLY|os.O_APPEND, 0)
		require.NoError(t, err)
		t.Cleanup(func() { _ = f.Close() })
		return f
	}
	readAfter := func(f *os.File, text string) (keys []string) {
		_, err := f.WriteString(text)
		require.NoError(t, err)
		require.NoError(t, s.read(func(key []byte) { keys = append(keys, string(key)) }))
		return keys
	}

	old := open()
	assert.Equal(t, []string{"1/a"}, readAfter(old, "1\t0.0\t302\t7:1/a\tx\n1\t0.0\t404\t\t\n1\t0.0\t302\t8:1/"))
	assert.Equal(t, []string{"1/活动"}, readAfter(old, "活动\tx\n"))
	assert.Equal(t, []string{"1/b"},
		readAfter(old, "torn\n2\t0.0\t302\t7:1/a\tx\n"+strings.Repeat("x", bufferBytes+1)+"\n1\t0.0\t302\t9:1/b\tx\n"))
	assert.Equal(t, Stats{Lines: 8, BadLines: 4}, s.Stats())

	reopened := false
	require.NoError(t, s.tend(func() { reopened = true }))
	require.True(t, reopened)
	assert.Equal(t, []string{"1/new"}, readAfter(open(), "1\t0.0\t302\t1:1/new\tx\n"))
	assert.Equal(t, []string{"1/late"}, readAfter(old, "1\t0.0\t302\t2:1/late\tx\n"))
}
