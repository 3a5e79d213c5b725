package registry

import (
	"context"
	"database/sql"
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/db/dbtest"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/wire"
)

func TestOnceALaterFeatureIsUsedNoEdgeOfTheFirstReleaseServes(t *testing.T) {
	ctx := t.Context()
	logger := slog.New(slog.DiscardHandler)
	d := dbtest.Open(t, 2)
	changes, err := changelog.Open(ctx, d, nil, nil, logger)
	require.NoError(t, err)
	reg := &Registry{db: d, changes: changes, log: logger}
	use := func(feature string) error {
		_, err := changes.Commit(ctx, func(_ context.Context, tx *changelog.Tx) error {
			tx.AppendBans(nil)
			return tx.RequireFeatures(feature)
		})
		return err
	}
	first := membershipRequest{Heartbeat: wire.Heartbeat{Edge: "1", Name: "first"}}
	later := membershipRequest{
		Heartbeat: wire.Heartbeat{Edge: "2", Name: "later", Features: []string{"password", "future"}},
	}
	require.NoError(t, reg.join(ctx, first))
	require.NoError(t, reg.join(ctx, later))

	require.NoError(t, use("password"))
	require.ErrorContains(t, use("future"), "edges: first;")
	first.msg = new(nats.Msg)
	require.NoError(t, reg.leave(ctx, first))
	require.NoError(t, use("future"))
	require.ErrorIs(t, reg.join(ctx, first), changelog.ErrUnsafeEdge)

	downgraded := Status{Heartbeat: wire.Heartbeat{Edge: "2"}, seenAt: time.Now()}
	require.NoError(
		t,
		d.Tx(ctx, func(ctx context.Context, tx *sql.Tx) error { return reg.persist(ctx, tx, downgraded, false) }),
	)
	edges, err := reg.Edges(ctx)
	require.NoError(t, err)
	assert.Empty(t, edges)
}
