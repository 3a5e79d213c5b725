package main

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane"
)

func TestBackupsAndWhatARestoreWritesArePrivate(t *testing.T) {
	dir := t.TempDir()
	log := slog.New(slog.DiscardHandler)
	original := databaseFlags{Data: t.TempDir()}
	require.NoError(t, controlplane.Run(t.Context(), controlplane.Config{
		SQLite: filepath.Join(original.Data, sqliteFile), Maintenance: controlplane.Maintenance{RecoverAdminKey: true},
		Log: log, Ready: func(controlplane.Started) {},
	}))

	// Both files already exist and are world-readable, as they are after a shell redirection.
	named := filepath.Join(dir, "named")
	redirected := filepath.Join(dir, "redirected")
	for _, name := range []string{named, redirected} {
		require.NoError(t, os.WriteFile(name, nil, 0o600))
		require.NoError(t, os.Chmod(name, 0o644))
	}
	require.NoError(t, (&backupCommand{File: named, databaseFlags: original}).Run(t.Context(), log))
	file, err := os.OpenFile(redirected, os.O_WRONLY, 0)
	require.NoError(t, err)
	defer file.Close()
	stdout := os.Stdout
	os.Stdout = file
	err = (&backupCommand{File: "-", databaseFlags: original}).Run(t.Context(), log)
	os.Stdout = stdout
	require.NoError(t, err)

	restored := databaseFlags{Data: filepath.Join(dir, "restored")}
	require.NoError(t, (&restoreCommand{File: redirected, databaseFlags: restored}).Run(t.Context(), log))
	written, err := filepath.Glob(filepath.Join(restored.Data, "*"))
	require.NoError(t, err)
	require.Contains(t, written, filepath.Join(restored.Data, sqliteFile))
	for _, name := range append(written, named, redirected, restored.Data) {
		info, err := os.Stat(name)
		require.NoError(t, err)
		assert.Zero(t, info.Mode().Perm()&0o077, name)
	}
}
