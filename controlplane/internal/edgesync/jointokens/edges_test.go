package jointokens

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/db/dbtest"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/gatewayapi"
	"github.com/edgelink/edgelink/internal/ratelimit"
)

func TestOnlyAnEphemeralEdgeThatHasBeenAwayForLongIsForgotten(t *testing.T) {
	ctx := t.Context()
	log := slog.New(slog.DiscardHandler)
	d := dbtest.Open(t, 2)
	exec := func(statement string, args ...any) {
		_, err := d.ExecContext(ctx, statement, args...)
		require.NoError(t, err)
	}
	changes, err := changelog.Open(ctx, d, nil, nil, log)
	require.NoError(t, err)
	s := New(d, changes, ratelimit.New(nil), "")
	exec(`INSERT INTO edge_tokens VALUES (1, 'group', ?, 1, 0, 0)`, accounts.Digest("token"))
	join := func(name string, ephemeral bool) {
		_, err := s.Join(ctx, name, gatewayapi.JoinRequest{Token: "token", Name: name, Ephemeral: ephemeral})
		require.NoError(t, err)
	}
	for _, name := range []string{"converted", "recent", "registered", "revoked", "vanished"} {
		join(name, true)
	}
	join("converted", false)
	join("lasting", false)
	exec(`UPDATE joined_edges SET forget_at = 1 WHERE forget_at <> 0 AND name <> 'recent'`)
	exec(`UPDATE joined_edges SET revoked_at = 1 WHERE name = 'revoked'`)
	exec(`INSERT INTO edges (id, name, max_stale, acked_epoch, acked, seen_at, features)
		VALUES (?, 'registered', 0, '', 0, 0, '')`, "registered")

	require.NoError(t, s.Job().Do(ctx))
	edges, err := readEdges(ctx, d, `ORDER BY name`)
	require.NoError(t, err)
	var names []string
	for _, e := range edges {
		names = append(names, e.Name)
	}
	assert.Equal(t, []string{"converted", "lasting", "recent", "registered", "revoked"}, names)
}
