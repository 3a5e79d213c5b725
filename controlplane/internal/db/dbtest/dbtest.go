// Package dbtest gives tests a real SQLite database.
package dbtest

import (
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite" // This import registers the driver.

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/backend"
)

// Open returns an empty database with the newest schema. The database is closed when the test ends.
func Open(t *testing.T, connections int) *db.DB {
	t.Helper()
	config := backend.DatabaseConfig{SQLite: filepath.Join(t.TempDir(), "edgelink.db")}
	d, err := db.Connect(t.Context(), config, connections, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, d.Close()) })
	require.NoError(t, d.Migrate(t.Context(), db.NewestVersion()))
	return d
}
