package db

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSQLiteFilesAreTheirOwnersAlone(t *testing.T) {
	source := newSQLite(t)
	names := []string{source.SQLite, source.SQLite + "-wal", source.SQLite + "-shm"}
	check := func(when string) {
		for _, name := range names {
			info, err := os.Stat(name)
			require.NoError(t, err)
			assert.Equal(t, os.FileMode(0o600), info.Mode(), "%s %s", filepath.Base(name), when)
		}
	}
	share := func() {
		for _, name := range names {
			require.NoError(t, os.Chmod(name, 0o644))
		}
	}
	execAll(t, connect(t, source), createThings)
	check("when it is new")

	share()
	connect(t, source)
	check("when it was there")

	share()
	link := filepath.Join(t.TempDir(), "link.db")
	require.NoError(t, os.Symlink(source.SQLite, link))
	source.SQLite = link
	connect(t, source)
	check("behind a symbolic link")
}
