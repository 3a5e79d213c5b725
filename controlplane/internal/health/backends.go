package health

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/backend"
)

func (m *Monitor) checkDatabase(ctx context.Context, list *findingList) error {
	server, err := m.DB.Server(ctx)
	if err != nil {
		return err
	}
	leaseHeld, err := jobs.Held(ctx, m.DB)
	if err != nil {
		return err
	}
	edges, err := m.Registry.Edges(ctx)
	if err != nil {
		return err
	}
	if err := m.probeWrite(ctx); err != nil {
		list.fail("Make room on its disk, make it writable, or point --mysql at the primary.",
			"It takes no writes, so no link can be made or taken down, and no click is counted: %v", err)
	} else if !leaseHeld {
		list.warn(
			"Wait ten seconds. If it stays so, read the control planes' logs.",
			"No control plane is running the background jobs.",
		)
	}
	if !server.Durable {
		list.warn("Set innodb_flush_log_at_trx_commit = 1.", "A loss of power can take confirmed writes with it.")
	}
	if server.MaxPacket != 0 && server.MaxPacket < 16<<20 {
		list.fail(
			"Set max_allowed_packet = 64M.",
			"The server takes packets of %d bytes, and bulk writes need 16 MiB.",
			server.MaxPacket,
		)
	}
	wanted := m.DB.Stats().MaxOpenConnections
	for _, edge := range edges {
		wanted += edge.Connections
	}
	if server.MaxConnections != 0 && wanted > server.MaxConnections {
		list.warn(
			"Raise max_connections, lower the edges' --mysql-connections, or give them a replica.",
			"The edges and this control plane may open %d connections, and the server takes %d.",
			wanted,
			server.MaxConnections,
		)
	}
	list.ok("%s.", server.Name)
	return nil
}

func (m *Monitor) checkReplica(_ context.Context, list *findingList) error {
	if m.DB.Replica == nil {
		return nil
	}
	state := m.DB.Replica.State()
	if state.Err != nil {
		return state.Err
	}
	if state.Lag > db.MaxLag {
		list.warn(
			"Look at SHOW REPLICA STATUS there.",
			"It is %s behind, so statistics and new links are read from the primary.",
			state.Lag,
		)
	}
	list.ok("It is %s behind.", state.Lag)
	return nil
}

func (m *Monitor) checkRedis(ctx context.Context, list *findingList) error {
	if m.Redis == nil {
		list.ok("None is set, so cold links come from the database.")
		return nil
	}
	text, err := backend.ClientOf(m.Redis).Info(ctx).Result()
	if err != nil {
		return err
	}
	info := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		info[name] = value
	}
	version := info["redis_version"]
	isVersion := func(prefix string) bool { return strings.HasPrefix(version, prefix) }
	if slices.ContainsFunc([]string{"4.", "5.", "6.0."}, isVersion) {
		list.fail("Upgrade to 6.2 or later.", "Redis %s has no GETEX, so every look-up fails.", version)
	}
	if info["maxmemory"] == "0" || info["maxmemory_policy"] == "noeviction" {
		list.warn("Set a maxmemory, and maxmemory-policy allkeys-lru.", "It will fill up and not make room.")
	}
	list.ok("Redis %s, using %s of %s.", version, info["used_memory_human"], info["maxmemory_human"])
	return nil
}

func (m *Monitor) checkNATS(ctx context.Context, list *findingList) error {
	if !m.NATS.IsConnected() {
		return errors.New("there is no connection, so no receipt is confirmed and no click is counted")
	}
	stream, err := m.Stream.State(ctx)
	if err != nil {
		list.fail(
			"Run NATS with JetStream, with room for --click-stream-mb and as many servers as --click-replicas.",
			"The stream of clicks is not there: %v",
			err,
		)
		return nil
	}
	if m.NATS.MaxPayload() < 1<<20 {
		list.fail("Set max_payload to 1MB or more.", "The server takes messages of %d bytes.", m.NATS.MaxPayload())
	}
	if m.NATS.ConnectedClusterName() != "" && stream.Replicas == 1 {
		list.warn(
			"Start the control planes with --click-replicas 3.",
			"The stream of clicks is on one server, and counting stops while that is down.",
		)
	}
	list.ok("NATS %s, with %d batches of clicks waiting.", m.NATS.ConnectedServerVersion(), stream.Waiting)
	return nil
}
