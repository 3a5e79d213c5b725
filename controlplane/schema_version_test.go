package controlplane_test

import (
	"bytes"
	"io"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane"
	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/testbed"
)

func TestAControlPlaneRefusesASchemaThatIsNewerThanIt(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, p *plane) {
		l := p.link("POST", "", fields{"url": anyURL})
		var backup bytes.Buffer
		cfg := p.cfg
		cfg.Maintenance = controlplane.Maintenance{BackupTo: &backup}
		require.NoError(t, controlplane.Run(t.Context(), cfg))
		_, err := p.db().ExecContext(t.Context(), `UPDATE goose_db_version SET version_id = version_id + 1`)
		require.NoError(t, err)

		assert.Equal(t, "schema_too_new", p.problemCode("PATCH", "/links/"+l.ID, fields{"title": "stripped"}))
		assert.Equal(t, "schema_too_new", p.problemCode("GET", "/links/"+l.ID, nil))
		ready, err := testbed.Send(t.Context(), "GET", p.URL+"/readyz", nil)
		require.NoError(t, err)
		assert.Equal(t, 503, ready.Status)
		assert.Contains(t, ready.Body, "a later release has migrated the database")
		require.NoError(t, testbed.Answers(p.URL+"/healthz")(t.Context()))
		nats := p.cfg.NATSServer.(interface{ NumClients() int })
		p.eventually(func() bool { return nats.NumClients() == 0 })
		p.stop()

		_, err = p.db().ExecContext(t.Context(), `UPDATE leases SET held_until = 0`)
		require.NoError(t, err)
		for name, task := range map[string]controlplane.Maintenance{
			"start":       {},
			"recover-key": {RecoverAdminKey: true},
			"backup":      {BackupTo: io.Discard},
			"restore":     {RestoreFrom: bytes.NewReader(backup.Bytes()), Replace: true},
			"in place":    {RestoreInPlace: true},
		} {
			cfg.Maintenance = task
			require.ErrorContains(t, controlplane.Run(t.Context(), cfg), "later release", name)
		}
		_, _, err = controlplane.Migrate(t.Context(), cfg)
		require.ErrorContains(t, err, "later release")
		var title string
		require.NoError(t, p.db().QueryRowContext(t.Context(), `SELECT title FROM links`).Scan(&title))
		assert.Empty(t, title)
	})
}

func TestRecoveringTheKeyMigratesNothingUnderAnEarlierRelease(t *testing.T) {
	t.Parallel()
	cfg := newSQLite(t)
	database, err := db.Connect(t.Context(), backend.DatabaseConfig{SQLite: cfg.SQLite}, 1, slog.Default())
	require.NoError(t, err)
	defer database.Close()
	require.NoError(t, database.Migrate(t.Context(), 88))
	cfg.Maintenance.RecoverAdminKey = true
	require.ErrorContains(t, controlplane.Run(t.Context(), cfg), "has version 88 of the schema")

	from, to, err := controlplane.Migrate(t.Context(), cfg)
	require.NoError(t, err)
	assert.Equal(t, []int{88, db.NewestVersion()}, []int{from, to})
	require.NoError(t, controlplane.Run(t.Context(), cfg))
}
