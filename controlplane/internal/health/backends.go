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

func (w *Monitor) checkDatabase(ctx context.Context, e *findingList) error {
	server, err := w.DB.Server(ctx)
	held, leaseErr := jobs.Held(ctx, w.DB)
	edges, edgesErr := w.Registry.Edges(ctx)
	if err := errors.Join(err, leaseErr, edgesErr); err != nil {
		return err
	}
	if err := w.probeWrite(ctx); err != nil {
		e.fail("Make room on its disk, make it writable, or point --mysql at the primary.",
			"It takes no writes, so no link can be made or taken down, and no click is counted: %v", err)
	} else if !held {
		e.warn(
			"Wait ten seconds. If it stays so, read the control planes' logs.",
			"No control plane is running the background jobs.",
		)
	}
	if !server.Durable {
		e.warn("Set innodb_flush_log_at_trx_commit = 1.", "A loss of power can take confirmed writes with it.")
	}
	if server.MaxPacket != 0 && server.MaxPacket < 16<<20 {
		e.fail(
			"Set max_allowed_packet = 64M.",
			"The server takes packets of %d bytes, and bulk writes need 16 MiB.",
			server.MaxPacket,
		)
	}
	wanted := w.DB.Stats().MaxOpenConnections
	for _, edge := range edges {
		wanted += edge.Connections
	}
	if server.MaxConnections != 0 && wanted > server.MaxConnections {
		e.warn(
			"Raise max_connections, lower the edges' --mysql-connections, or give them a replica.",
			"The edges and this control plane may open %d connections, and the server takes %d.",
			wanted,
			server.MaxConnections,
		)
	}
	e.ok("%s.", server.Name)
	return nil
}

func (w *Monitor) checkReplica(_ context.Context, e *findingList) error {
	if w.DB.Replica == nil {
		return nil
	}
	state := w.DB.Replica.State()
	if state.Err != nil {
		return state.Err
	}
	if state.Lag > db.MaxLag {
		e.warn(
			"Look at SHOW REPLICA STATUS there.",
			"It is %s behind, so statistics and new links are read from the primary.",
			state.Lag,
		)
	}
	e.ok("It is %s behind.", state.Lag)
	return nil
}

func (w *Monitor) checkRedis(ctx context.Context, e *findingList) error {
	if w.Redis == nil {
		e.ok("None is set, so cold links come from the database.")
		return nil
	}
	text, err := backend.ClientOf(w.Redis).Info(ctx).Result()
	if err != nil {
		return err
	}
	info := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		info[name] = value
	}
	if version := info["redis_version"]; slices.ContainsFunc(
		[]string{"4.", "5.", "6.0."},
		func(old string) bool { return strings.HasPrefix(version, old) },
	) {
		e.fail("Upgrade to 6.2 or later.", "Redis %s has no GETEX, so every look-up fails.", version)
	}
	if info["maxmemory"] == "0" || info["maxmemory_policy"] == "noeviction" {
		e.warn("Set a maxmemory, and maxmemory-policy allkeys-lru.", "It will fill up and not make room.")
	}
	e.ok("Redis %s, using %s of %s.", info["redis_version"], info["used_memory_human"], info["maxmemory_human"])
	return nil
}

func (w *Monitor) checkNATS(ctx context.Context, e *findingList) error {
	if !w.NATS.IsConnected() {
		return errors.New("there is no connection, so no receipt is confirmed and no click is counted")
	}
	stream, err := w.Stream.State(ctx)
	if err != nil {
		e.fail(
			"Run NATS with JetStream, with room for --click-stream-mb and as many servers as --click-replicas.",
			"The stream of clicks is not there: %v",
			err,
		)
		return nil
	}
	if w.NATS.MaxPayload() < 1<<20 {
		e.fail("Set max_payload to 1MB or more.", "The server takes messages of %d bytes.", w.NATS.MaxPayload())
	}
	if w.NATS.ConnectedClusterName() != "" && stream.Replicas == 1 {
		e.warn(
			"Start the control planes with --click-replicas 3.",
			"The stream of clicks is on one server, and counting stops while that is down.",
		)
	}
	e.ok("NATS %s, with %d batches of clicks waiting.", w.NATS.ConnectedServerVersion(), stream.Waiting)
	return nil
}
