package bloom

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/db/dbtest"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/wire"
)

// The links are in the log alone, so that only a top-up can find them.
func TestASnapshotThatLagsIsToppedUpFromTheLog(t *testing.T) {
	ctx := t.Context()
	log := slog.New(slog.DiscardHandler)
	d := dbtest.Open(t, 2)
	_, err := d.ExecContext(ctx, `INSERT INTO change_head (id, epoch, seq, pruned) VALUES (1, 'E', 0, 0)`)
	require.NoError(t, err)

	first, err := build(ctx, d, origin.Head{Position: wire.Position{Epoch: "E"}}, 2*minLag)
	require.NoError(t, err)
	first.generation = time.Now().Add(-burstWindow).UnixMicro()
	require.NoError(t, store(ctx, d, first, 0))
	const links = 1500
	logLinks(ctx, t, d, links)

	require.NoError(t, Job(d, log).Do(ctx))
	next, err := readNewest(ctx, d)
	require.NoError(t, err)
	assert.Equal(
		t,
		snapshot{
			epoch:      "E",
			generation: next.generation,
			seq:        minLag,
			links:      links,
			capacity:   first.capacity,
			builtAt:    first.builtAt,
		},
		next,
	)
	stored, err := origin.ReadFilter(ctx, d, next.generation)
	require.NoError(t, err)
	assert.EqualValues(t, minLag, stored.Seq)
	for i := range links {
		require.True(t, stored.Filter.TestString(fmt.Sprint("1/c", i)))
	}
}

// logLinks fills the log with minLag changes, of which the last name each link twice.
func logLinks(ctx context.Context, t *testing.T, d *db.DB, links int64) {
	t.Helper()
	var changes []wire.Change
	for seq := int64(1); seq <= minLag; seq++ {
		c := wire.Change{Seq: seq, Kind: wire.SettingsChanged, Settings: new(wire.Settings)}
		if seq > minLag-2*links {
			c = wire.Change{
				Seq:  seq,
				Kind: wire.LinkChanged,
				Link: &link.Record{ID: seq, Key: link.Key{Domain: 1, Code: fmt.Sprint("c", seq%links)}},
			}
		}
		if changes = append(changes, c); len(changes) == wire.MaxBatch {
			body := plainjson.Encode(wire.Batch{Version: wire.Version, Epoch: "E", Changes: changes})
			_, err := d.ExecContext(ctx,
				`INSERT INTO changes (seq, outdates, committed_at, body) VALUES (?, TRUE, 0, ?)`, seq, string(body))
			require.NoError(t, err)
			changes = nil
		}
	}
	_, err := d.ExecContext(ctx, `UPDATE change_head SET seq = ?`, minLag)
	require.NoError(t, err)
}
