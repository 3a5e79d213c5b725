package follow_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bits-and-blooms/bloom/v3"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/edgelink/edgelink/edge/internal/bus"
	"github.com/edgelink/edgelink/edge/internal/direct"
	"github.com/edgelink/edgelink/edge/internal/edgestate"
	"github.com/edgelink/edgelink/edge/internal/follow"
	"github.com/edgelink/edgelink/edge/internal/hot"
	"github.com/edgelink/edgelink/edge/internal/misses"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/store"
	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	maxStale     = time.Minute
	pollInterval = 500 * time.Millisecond
)

// schema has the columns that an edge reads, with one domain and one registered edge.
const schema = `
	CREATE TABLE change_head AS SELECT 1 id, 'E' epoch, 0 seq, 0 batch_id, 0 pruned, 0 newest_link;
	CREATE TABLE changes (seq PRIMARY KEY, batch_id, outdates, body);
	CREATE TABLE edges AS SELECT 'edge' id;
	CREATE TABLE edge_settings AS SELECT 1 id, '{}' body;
	CREATE TABLE domains AS SELECT 1 id, 'https' scheme, 'sho.rt' host, 443 port, 1 is_default, 0 site_seq,
		0 workspace_id, '' code_strategy, 0 code_length, '' code_alphabet, '' cdn, 0 ignore_case_seq;
	CREATE TABLE links (
		id INTEGER PRIMARY KEY, code UNIQUE, url, domain_id DEFAULT 1, deleted_seq DEFAULT 0, alias_of DEFAULT 0,
		expires_at, disabled, used_up, behaviour, hold, workspace_id, creator, key_id
	);
	CREATE TABLE top_links (link_id, heat);
	CREATE TABLE bans (case_id, ban);
	CREATE TABLE filters (generation);
	CREATE TABLE filter_parts (generation, part, data);`

// A fixture is a follower on SQLite and an in-process NATS server, inside a synctest bubble. The test plays the
// control plane. Time stands still between calls of wait, so a change arrives by NATS or by a poll as the test
// chooses.
type fixture struct {
	t    *testing.T
	db   *sql.DB
	nats *nats.Conn
	// replica is nil unless the test has called addStalledReplica.
	replica resolve.Origin
	// storeBytes is zero unless the test wants the edge to store links that are not hot.
	storeBytes int64
	// roundTrip delays the edge's polls, and the follower's reads of links.
	roundTrip time.Duration
	// resolver is set by start.
	resolver *resolve.Resolver

	// head is the head of the log in the database.
	head        wire.Position
	lastBatchID int64
	heartbeat   atomic.Pointer[wire.Heartbeat]
}

// runFixture runs a test on a fixture whose follower has not started.
func runFixture(t *testing.T, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		db := openSQLite(t, filepath.Join(t.TempDir(), "db"))
		f := &fixture{t: t, db: db, nats: connectNATS(t), head: wire.Position{Epoch: "E"}}
		f.exec(schema)
		_, err := f.nats.Subscribe(wire.HeartbeatsSubject, func(msg *nats.Msg) {
			var heartbeat wire.Heartbeat
			assert.NoError(t, json.Unmarshal(msg.Data, &heartbeat))
			f.heartbeat.Store(&heartbeat)
		})
		require.NoError(t, err)
		test(t, f)
	})
}

func openSQLite(t *testing.T, path string) *sql.DB {
	db, err := backend.DatabaseConfig{SQLite: path}.Open(4, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func connectNATS(t *testing.T) *nats.Conn {
	srv, err := server.NewServer(&server.Options{DontListen: true, NoSigs: true, NoSystemAccount: true})
	require.NoError(t, err)
	srv.Start()
	t.Cleanup(srv.Shutdown)
	nc, err := nats.Connect("", nats.InProcessServer(srv))
	require.NoError(t, err)
	t.Cleanup(nc.Close)
	return nc
}

// start starts the follower, and waits for its first polls and downloads.
func (f *fixture) start() {
	log := slog.New(slog.DiscardHandler)
	links, _ := store.Open(store.Config{Dir: f.t.TempDir(), MaxBytes: f.storeBytes, Log: log})
	f.resolver = resolve.New(resolve.Config{
		Store:       links,
		Primary:     direct.New(f.db),
		Replica:     f.replica,
		MemoryBytes: 1 << 20,
		MaxQueries:  2,
		MaxStale:    maxStale,
		Log:         log,
	})
	throttle := misses.New(-1, visitor.Proxies{})
	ranking := hot.NewRanking(10, time.Now())
	writer := edgestate.Open(
		edgestate.Config{Misses: throttle, Ranking: ranking, Store: links, Resolver: f.resolver, Log: log},
	)
	messages, err := bus.NewNATS(f.nats)
	require.NoError(f.t, err)
	follower, err := follow.New(follow.Config{
		ID:            "edge",
		Origin:        distantOrigin{direct.New(f.db), f.roundTrip},
		Invalidations: direct.New(f.db),
		Bus:           messages,
		Resolver:      f.resolver,
		Writer:        writer,
		Ranking:       ranking,
		ShippingStats: func() wire.ShippingStats { return wire.ShippingStats{} },
		TierCounts:    func() wire.TierCounts { return wire.TierCounts{} },
		Log:           log,
	})
	require.NoError(f.t, err)

	var running sync.WaitGroup
	running.Go(func() { f.resolver.Run(f.t.Context()) })
	running.Go(func() { follower.Run(f.t.Context()) })
	f.t.Cleanup(func() {
		running.Wait()
		assert.NoError(f.t, writer.Close(context.WithoutCancel(f.t.Context()), false))
	})
	f.wait(pollInterval)
}

// wait advances the clock, and returns when the follower is idle.
func (f *fixture) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (f *fixture) exec(query string, args ...any) {
	_, err := f.db.ExecContext(f.t.Context(), query, args...)
	require.NoError(f.t, err)
}

// commit points a code at a URL in the database, and returns the batch without publishing it.
func (f *fixture) commit(code, url string) wire.Batch {
	f.lastBatchID++
	seq := f.head.Seq + 1
	rec := link.Record{Key: link.Key{Domain: 1, Code: code}, Seq: seq, ID: f.lastBatchID, URL: url}
	batch := wire.Batch{
		Version: wire.Version,
		Epoch:   f.head.Epoch,
		ID:      f.lastBatchID,
		Parent:  f.head.BatchID,
		Changes: []wire.Change{{Seq: seq, Kind: wire.LinkChanged, Link: &rec}},
	}
	f.exec(`INSERT INTO links (code, url) VALUES (?1, ?2) ON CONFLICT (code) DO UPDATE SET url = ?2`, code, url)
	f.exec(`INSERT INTO changes VALUES (?, ?, TRUE, ?)`, seq, batch.ID, plainjson.Encode(batch))
	f.setHead(batch.End())
	return batch
}

// setHead moves the head of the log, and deletes any changes after it.
func (f *fixture) setHead(head wire.Position) {
	f.head = head
	f.exec(`DELETE FROM changes WHERE seq > ?`, head.Seq)
	f.exec(`UPDATE change_head SET epoch = ?, seq = ?, batch_id = ?`, head.Epoch, head.Seq, head.BatchID)
}

// rollBack makes the database lose every commit after a batch, as in a failover. Those commits must have changed
// only that batch's link.
func (f *fixture) rollBack(to wire.Batch) {
	rec := to.Changes[0].Link
	f.exec(`UPDATE links SET url = ? WHERE code = ?`, rec.URL, rec.Code)
	f.setHead(to.End())
}

// addStalledReplica gives the edge a replica that has the commits so far, and gets no more.
func (f *fixture) addStalledReplica() {
	path := filepath.Join(f.t.TempDir(), "replica")
	f.exec(`VACUUM INTO ?`, path)
	f.replica = direct.New(openSQLite(f.t, path))
}

// storeFilter stores a snapshot of the Bloom filter that holds the given codes, as of the head.
func (f *fixture) storeFilter(codes ...string) {
	snapshot := wire.Snapshot{Epoch: f.head.Epoch, Seq: f.head.Seq, Filter: bloom.NewWithEstimates(1000, 0.0001)}
	for _, code := range codes {
		snapshot.Filter.AddString(link.Key{Domain: 1, Code: code}.String())
	}
	data, err := snapshot.Encode()
	require.NoError(f.t, err)
	f.exec(`INSERT INTO filter_parts VALUES (1, 0, ?)`, data)
	f.exec(`INSERT INTO filters VALUES (1)`)
}

// publish delivers a batch over NATS, without advancing the clock.
func (f *fixture) publish(batch wire.Batch) {
	require.NoError(f.t, f.nats.Publish(wire.ChangesSubject, plainjson.Encode(batch)))
	synctest.Wait()
}

// lookup returns where the edge sends a code, and the tier that knew. The edge caches the record.
func (f *fixture) lookup(code string) (url string, tier resolve.Tier) {
	rec, tier, err := f.resolver.Lookup(link.Key{Domain: 1, Code: code})
	require.NoError(f.t, err)
	return rec.URL, tier
}

func (f *fixture) url(code string) string {
	url, _ := f.lookup(code)
	return url
}

// acknowledged returns the position in the last heartbeat.
func (f *fixture) acknowledged() wire.Position { return f.heartbeat.Load().Position }

// lost returns the lost position in the last heartbeat.
func (f *fixture) lost() wire.Position { return f.heartbeat.Load().Lost }
