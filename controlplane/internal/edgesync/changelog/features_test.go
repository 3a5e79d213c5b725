package changelog

import (
	"context"
	"database/sql"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/wire"
)

func TestOnceALaterFeatureIsUsedNoEdgeOfTheFirstReleaseServes(t *testing.T) {
	ctx := t.Context()
	logger := slog.New(slog.DiscardHandler)
	d, err := db.Connect(ctx, backend.DatabaseConfig{SQLite: filepath.Join(t.TempDir(), "db")}, 2, logger)
	require.NoError(t, err)
	defer d.Close()
	require.NoError(t, d.Migrate(ctx, db.NewestVersion()))
	l, err := Open(ctx, d, nil, logger)
	require.NoError(t, err)
	use := func(feature string) error {
		_, err := l.Commit(ctx, func(_ context.Context, tx *Tx) error {
			tx.AppendBans(nil)
			return tx.Require(feature)
		})
		return err
	}
	first := membershipRequest{Heartbeat: wire.Heartbeat{Edge: "1", Name: "first"}}
	later := membershipRequest{
		Heartbeat: wire.Heartbeat{Edge: "2", Name: "later", Features: []string{"password", "future"}},
	}
	require.NoError(t, l.join(ctx, first))
	require.NoError(t, l.join(ctx, later))

	require.NoError(t, use("password"))
	require.ErrorContains(t, use("future"), "edges: first;")
	first.msg = new(nats.Msg)
	require.NoError(t, l.leave(ctx, first))
	require.NoError(t, use("future"))
	require.ErrorIs(t, l.join(ctx, first), errUnsafeEdge)

	downgraded := report{Heartbeat: wire.Heartbeat{Edge: "2"}, at: time.Now()}
	require.NoError(
		t,
		d.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error { return l.keep(ctx, tx, downgraded, false) }),
	)
	edges, err := l.Edges(ctx)
	require.NoError(t, err)
	assert.Empty(t, edges)
}

// A control plane would strip a field that it does not know from every link that it writes.
// It refuses to run only if the schema's version has moved.
func TestEachFeatureHasComeWithAMigration(t *testing.T) {
	addedInSchema := map[int][]string{88: firstFeatures}
	var all []string
	for version, features := range addedInSchema {
		assert.LessOrEqual(t, version, db.NewestVersion())
		all = append(all, features...)
	}
	assert.ElementsMatch(t, link.KnownFeatures(), all, "add a migration with the field, and list both here")
}
