package receipts

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/db/dbtest"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/controlplane/internal/edgesync/registry"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/wire"
)

// silence is long enough without a heartbeat for an edge to count as silent.
const silence = 4 * wire.HeartbeatInterval

// A fixture is an issuer with a real log and registry, on SQLite and a fake clock. The test plays the edges.
type fixture struct {
	*testing.T
	db       *db.DB
	changes  *changelog.Log
	registry *registry.Registry
	issuer   *Issuer
	// cdnState and cdnErr are what the CDNs report.
	cdnState string
	cdnErr   error
}

// withEdges runs a test on a fixture whose edges have just joined.
func withEdges(t *testing.T, edges []string, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		log := slog.New(slog.DiscardHandler)
		d := dbtest.Open(t, 4)
		changes, err := changelog.Open(ctx, d, nil, changelog.BeginEpoch, log)
		require.NoError(t, err)

		f := &fixture{T: t, db: d, changes: changes, registry: registry.New(d, changes, nil, nil, log)}
		f.issuer = NewIssuer(changes, f.registry, func(context.Context, string, int64) (string, error) {
			return f.cdnState, f.cdnErr
		})
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		running.Go(func() { f.registry.Run(ctx) })
		for _, edge := range edges {
			f.join(edge)
		}
		// A heartbeat must be newer than an edge's stored row to replace it.
		time.Sleep(time.Millisecond)
		test(f)
	})
}

// send delivers a heartbeat, and waits until the registry has processed it.
func (f *fixture) send(h wire.Heartbeat) {
	h.Name = h.Edge
	h.MaxStale = time.Hour
	f.registry.HandleHeartbeat(&nats.Msg{Data: plainjson.Encode(h)})
	synctest.Wait()
}

func (f *fixture) join(edge string) { f.send(wire.Heartbeat{Edge: edge, Join: true}) }

func (f *fixture) ack(edge string, p wire.Position) { f.send(wire.Heartbeat{Edge: edge, Position: p}) }

func (f *fixture) head() wire.Position {
	head, err := origin.ReadHead(f.Context(), f.db)
	require.NoError(f, err)
	return head.Position
}

func (f *fixture) commit(write func(context.Context, *changelog.Tx) error) changelog.SyncPoint {
	point, err := f.changes.Commit(f.Context(), write)
	require.NoError(f, err)
	return point
}

// write commits one change that the edges must apply.
func (f *fixture) write() changelog.SyncPoint {
	return f.commit(func(_ context.Context, tx *changelog.Tx) error {
		tx.AppendBans(nil)
		return nil
	})
}

func (f *fixture) get(seq int64) Receipt {
	receipt, err := f.issuer.Get(f.Context(), seq)
	require.NoError(f, err)
	return receipt
}

// await returns the receipt of a write, and how long the write has waited for it.
func (f *fixture) await(point changelog.SyncPoint) (Receipt, time.Duration) {
	start := time.Now()
	receipt := f.issuer.Await(f.Context(), point)
	return receipt, time.Since(start)
}
