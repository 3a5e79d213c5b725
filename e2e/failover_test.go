package e2e

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/testbed"
)

// underLoad runs faults while writers, checking readers and visitors use two edges. No request may fail, no answer may
// be stale, and every click must count once. faults can call more to wait for further confirmed writes.
func (sys *system) underLoad(faults func(more func())) {
	sys.startEdge("edge-1", smallTiers...)
	sys.startEdge("edge-2", smallTiers...)
	links := sys.createMany(41)
	tr := newCheckedTraffic(sys)
	tr.pause = 50 * time.Millisecond
	visitors := sys.startVisitorLoad(links)
	tr.run(func(ctx context.Context) {
		more := func() { tr.await(ctx, 100) }
		more()
		faults(more)
		more()
	})
	visitors.stop()
	assert.Zero(sys, visitors.refused.Load())
	for i, l := range links {
		sys.awaitClicks(l, int(visitors.redirects[i].Load()))
	}
}

// awaitRedis waits until the control plane writes new links to Redis, and each edge reads them from there.
func (sys *system) awaitRedis() {
	sys.Helper()
	for _, e := range sys.edges {
		sys.eventually(e.Name+" finds new links in Redis", func() bool {
			// Twenty links are enough to reach every shard of a cluster.
			links := sys.createMany(20)
			time.Sleep(300 * time.Millisecond)
			return !slices.ContainsFunc(links, func(l testbed.Link) bool {
				return sys.visit(e, l.Code).Tier() != "redis"
			})
		})
	}
}

func TestRedisFailsOver(t *testing.T) {
	t.Parallel()
	for mode, start := range map[string]func(*testbed.Bed, context.Context) (*testbed.Cluster, error){
		"sentinel": (*testbed.Bed).StartSentinel, "cluster": (*testbed.Bed).StartRedisCluster,
	} {
		t.Run(mode, func(t *testing.T) {
			var cluster *testbed.Cluster
			sys := newCustomSystem(t, func(s *testbed.Stack) (err error) {
				if cluster, err = start(s.Bed, t.Context()); err == nil {
					s.Redis = &testbed.Server{URL: cluster.URL}
					s.Env = []string{"EDGELINK_REDIS_MODE=" + mode}
				}
				return err
			})
			sys.underLoad(func(func()) {
				sys.awaitRedis()
				cluster.Nodes[0].Kill()
				sys.awaitRedis()
			})
		})
	}
}

func TestANATSClusterLosesTheLeaderOfItsStream(t *testing.T) {
	var cluster *testbed.Cluster
	sys := newCustomSystem(t, func(s *testbed.Stack) (err error) {
		if cluster, err = s.StartNATSCluster(t.Context()); err == nil {
			s.NATS = &testbed.Server{URL: cluster.URL}
			s.Env = []string{"EDGELINK_CLICK_REPLICAS=3"}
		}
		return err
	})
	nc, err := nats.Connect(cluster.URL, nats.MaxReconnects(-1))
	require.NoError(t, err)
	defer nc.Close()
	js, err := jetstream.New(nc)
	require.NoError(t, err)

	sys.underLoad(func(func()) {
		leader := -1
		sys.eventually("the stream is on all three", func() bool {
			if stream, err := js.Stream(t.Context(), "EDGELINK_CLICKS"); err == nil &&
				len(stream.CachedInfo().Cluster.Replicas) == 2 {
				leader = slices.IndexFunc(cluster.Nodes, func(s *testbed.Server) bool {
					return s.Name == stream.CachedInfo().Cluster.Leader
				})
			}
			return leader >= 0
		})
		cluster.Nodes[leader].Kill()
	})
}

func TestALaggingReplicaTakesReadsAndMisleadsNobody(t *testing.T) {
	var replica *testbed.MySQL
	sys := newCustomSystem(t, func(s *testbed.Stack) (err error) {
		addr := testbed.FreeAddr()
		if s.MySQL, err = s.StartMySQLWith(
			t.Context(),
			"mysql",
			addr,
			"",
			"--server-id=1",
			"--log-bin=log",
		); err != nil {
			return err
		}
		replica, err = s.StartMySQLWith(
			t.Context(),
			"replica",
			testbed.FreeAddr(),
			fmt.Sprintf("CHANGE MASTER TO MASTER_HOST='127.0.0.1', MASTER_PORT=%s, "+
				"MASTER_USER='control', MASTER_PASSWORD='%s', MASTER_DELAY=2;\n", testbed.Port(addr), s.Secret),
			"--server-id=2",
			"--innodb-flush-log-at-trx-commit=0",
		)
		if err == nil {
			s.Env = []string{"EDGELINK_MYSQL_REPLICA=" + replica.ReadOnlyDSN("edgelink")}
		}
		return err
	})
	sys.exec(replica, "START SLAVE")
	// Without Redis, every cache miss goes to a database.
	sys.Redis.Stop()
	inUse := func(want float64) {
		sys.eventually("the replica's state is known", func() bool {
			return sys.metric(sys.control.URL, "replica_in_use") == want
		})
	}
	sys.underLoad(func(more func()) {
		inUse(1)
		sys.exec(replica, "STOP SLAVE SQL_THREAD")
		inUse(0)
		assert.Greater(t, sys.metric(sys.control.URL, "replica_lag_seconds"), 5.0)
		findings, _, _ := sys.shell().try("doctor")
		assert.Contains(t, findings, "SHOW REPLICA STATUS")
		replica.Kill()
		more()
	})
	assert.Positive(t, sys.metric(sys.edges[0].AdminURL, "replica_fallbacks_total"))
}

func TestAReplicaThatKeepsUpSparesThePrimary(t *testing.T) {
	// A second database stands in for the replica, so that its answers differ from the primary's.
	sys := newSystemWithoutEdges(t)
	links := sys.createMany(2)
	sys.exec(sys.MySQL, "CREATE DATABASE copy")
	db, err := sys.MySQL.Open("edgelink")
	require.NoError(t, err)
	defer db.Close()
	e := sys.startEdge("edge", "--redis=", "--nginx=false", "--mysql-replica="+sys.MySQL.ReadOnlyDSN("copy"))
	sys.visit(e, links[0].Code)
	sys.awaitClicks(links[0], 1)
	// The copy is not a snapshot, so it must not start while the click is moving from one table to another.
	sys.eventually("the click is rolled up", func() bool {
		return sys.queryInt(`SELECT COUNT(*) FROM parked_clicks`) == 0
	})
	tables, err := sqlscan.Select(t.Context(), db, sqlscan.One[string], "SHOW TABLES")
	require.NoError(t, err)
	for _, table := range tables {
		sys.exec(
			sys.MySQL,
			fmt.Sprintf("CREATE TABLE copy.%s LIKE %[1]s", table),
			fmt.Sprintf("INSERT INTO copy.%s SELECT * FROM %[1]s", table),
		)
	}
	sys.exec(sys.MySQL, "UPDATE copy.leases SET held_until = held_until + 3600")

	before := sys.status(e).DBLookups
	assert.Equal(t, links[1].URL, sys.visit(e, links[1].Code).Location())
	assert.Equal(t, before, sys.status(e).DBLookups)
	sys.awaitClicks(links[1], 1)
	sys.restartControl("--mysql-replica=" + sys.MySQL.ReadOnlyDSN("copy"))
	sys.eventually("the replica is read", func() bool { return sys.metric(sys.control.URL, "replica_in_use") == 1 })
	sys.awaitClicks(links[0], 1)
	sys.awaitClicks(links[1], 0)
}

func TestASecondControlPlaneCarriesOnWhenTheFirstIsKilled(t *testing.T) {
	sys := newSystemWithoutEdges(t)
	// The first control plane runs the jobs.
	first := sys.control
	sys.eventually("it has the lease", func() bool {
		return sys.queryInt(`SELECT COUNT(*) FROM leases WHERE held_until > 0`) == 1
	})
	var err error
	sys.control, err = sys.StartControl(t.Context(), "control-2", testbed.FreeAddr(), "--domain=sho.rt")
	require.NoError(t, err)

	var made []testbed.Link
	sys.underLoad(func(more func()) {
		var writer sync.WaitGroup
		writer.Go(func() {
			for len(made) < 10_000 {
				l, err := first.Link(t.Context(), "POST", "", fields{
					"url": fmt.Sprint("https://example.com/first/", len(made)),
				})
				if err != nil {
					return
				}
				made = append(made, l)
			}
		})
		more()
		first.Kill()
		writer.Wait()
		sys.awaitRedis()
	})
	require.NotEmpty(t, made)
	for _, l := range made {
		sys.expect(l.Code, 302, l.URL)
	}
}
