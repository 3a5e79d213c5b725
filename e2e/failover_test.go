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

// underLoad has writers, checking readers and a crowd at work on two edges during some faults. No
// request may fail, no answer may be old, and every click must count once. more waits for some load.
func (w *world) underLoad(faults func(more func())) {
	w.join("edge-1", smallTiers...)
	w.join("edge-2", smallTiers...)
	links := w.createMany(41)
	tr := newTrial(w)
	tr.pace = 50 * time.Millisecond
	crowd := w.startCrowd(links)
	tr.run(func(ctx context.Context) {
		more := func() { tr.await(ctx, 100) }
		more()
		faults(more)
		more()
	})
	crowd.stop()
	assert.Zero(w, crowd.refused.Load())
	for i, l := range links {
		w.counted(l, int(crowd.redirects[i].Load()))
	}
}

// awaitRedis returns when the control plane writes new links there, and each edge reads them.
func (w *world) awaitRedis() {
	w.Helper()
	for _, e := range w.edges {
		w.eventually(e.Name+" finds new links in Redis", func() bool {
			links := w.createMany(20) // enough for every part of a cluster
			time.Sleep(300 * time.Millisecond)
			return !slices.ContainsFunc(
				links,
				func(l testbed.Link) bool { return w.visit(e, l.Code).Tier() != "redis" },
			)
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
			w := newStackWith(t, func(s *testbed.Stack) (err error) {
				if cluster, err = start(s.Bed, t.Context()); err == nil {
					s.Redis = &testbed.Server{URL: cluster.URL}
					s.Env = []string{"EDGELINK_REDIS_MODE=" + mode}
				}
				return err
			})
			w.underLoad(func(func()) {
				w.awaitRedis()
				cluster.Nodes[0].Kill()
				w.awaitRedis()
			})
		})
	}
}

func TestANATSClusterLosesTheLeaderOfItsStream(t *testing.T) {
	var cluster *testbed.Cluster
	w := newStackWith(t, func(s *testbed.Stack) (err error) {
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

	w.underLoad(func(func()) {
		leader := -1
		w.eventually("the stream is on all three", func() bool {
			if stream, err := js.Stream(
				t.Context(),
				"EDGELINK_CLICKS",
			); err == nil &&
				len(stream.CachedInfo().Cluster.Replicas) == 2 {
				leader = slices.IndexFunc(
					cluster.Nodes,
					func(s *testbed.Server) bool { return s.Name == stream.CachedInfo().Cluster.Leader },
				)
			}
			return leader >= 0
		})
		cluster.Nodes[leader].Kill()
	})
}

func TestALaggingReplicaTakesReadsAndMisleadsNobody(t *testing.T) {
	var replica *testbed.MySQL
	w := newStackWith(t, func(s *testbed.Stack) (err error) {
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
	w.exec(replica, "START SLAVE")
	w.Redis.Stop() // which leaves every miss to a database
	inUse := func(want float64) {
		w.eventually(
			"the replica's state is known",
			func() bool { return w.metric(w.control.URL, "replica_in_use") == want },
		)
	}
	w.underLoad(func(more func()) {
		inUse(1)
		w.exec(replica, "STOP SLAVE SQL_THREAD")
		inUse(0)
		assert.Greater(t, w.metric(w.control.URL, "replica_lag_seconds"), 5.0)
		findings, _, _ := w.shell().try("doctor")
		assert.Contains(t, findings, "SHOW REPLICA STATUS")
		replica.Kill()
		more()
	})
	assert.Positive(t, w.metric(w.edges[0].AdminURL, "replica_fallbacks_total"))
}

func TestAReplicaThatKeepsUpSparesThePrimary(t *testing.T) {
	// A second database stands in for it, so that it can be told from the primary.
	w := newStack(t)
	links := w.createMany(2)
	w.exec(w.MySQL, "CREATE DATABASE copy")
	db, err := w.MySQL.Open("edgelink")
	require.NoError(t, err)
	defer db.Close()
	e := w.join("edge", "--redis=", "--nginx=false", "--mysql-replica="+w.MySQL.ReadOnlyDSN("copy"))
	w.visit(e, links[0].Code)
	w.counted(links[0], 1)
	// The copy is no snapshot, and must not catch the click on its way from one table to another.
	w.eventually("the click is tallied", func() bool { return w.number(`SELECT COUNT(*) FROM parked_clicks`) == 0 })
	tables, err := sqlscan.Select(t.Context(), db, sqlscan.One[string], "SHOW TABLES")
	require.NoError(t, err)
	for _, table := range tables {
		w.exec(
			w.MySQL,
			fmt.Sprintf("CREATE TABLE copy.%s LIKE %[1]s", table),
			fmt.Sprintf("INSERT INTO copy.%s SELECT * FROM %[1]s", table),
		)
	}
	w.exec(w.MySQL, "UPDATE copy.leases SET held_until = held_until + 3600")

	before := w.status(e).DBLookups
	assert.Equal(t, links[1].URL, w.visit(e, links[1].Code).Location())
	assert.Equal(t, before, w.status(e).DBLookups)
	w.counted(links[1], 1)
	w.restartControl("--mysql-replica=" + w.MySQL.ReadOnlyDSN("copy"))
	w.eventually("the replica is read", func() bool { return w.metric(w.control.URL, "replica_in_use") == 1 })
	w.counted(links[0], 1)
	w.counted(links[1], 0)
}

func TestASecondControlPlaneCarriesOnWhenTheFirstIsKilled(t *testing.T) {
	w := newStack(t)
	first := w.control // which runs the jobs
	w.eventually(
		"it has the lease",
		func() bool { return w.number(`SELECT COUNT(*) FROM leases WHERE held_until > 0`) == 1 },
	)
	var err error
	w.control, err = w.StartControl(t.Context(), "control-2", testbed.FreeAddr(), "--domain=sho.rt")
	require.NoError(t, err)

	var made []testbed.Link
	w.underLoad(func(more func()) {
		var writer sync.WaitGroup
		writer.Go(func() {
			for len(made) < 10_000 {
				l, err := first.Link(
					t.Context(),
					"POST",
					"",
					fields{"url": fmt.Sprint("https://example.com/first/", len(made))},
				)
				if err != nil {
					return
				}
				made = append(made, l)
			}
		})
		more()
		first.Kill()
		writer.Wait()
		w.awaitRedis()
	})
	require.NotEmpty(t, made)
	for _, l := range made {
		w.expect(l.Code, 302, l.URL)
	}
}
