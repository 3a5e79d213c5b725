package registry

import (
	"cmp"
	"encoding/json"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/wire"
)

// silentAfter is how long after its last report an edge counts as silent.
const silentAfter = 4 * wire.HeartbeatInterval

// A Status is an edge's last heartbeat, with the time at which it arrived.
type Status struct {
	wire.Heartbeat
	seenAt time.Time
	// ack is the last of the edge's positions that has been found in the log. Only that counts for a receipt.
	ack wire.Position
	// olderSample and newer are its answers at earlier times, one to two and up to one
	// recentSpan ago.
	olderSample, newerSample wire.TierCounts
	sampledAt                time.Time
}

const sampleEvery = 5 * time.Minute

// storedStatus returns what the database knows of an edge.
func storedStatus(e changelog.Edge) Status {
	last := wire.Heartbeat{Edge: e.ID, Name: e.Name, MaxStale: e.MaxStale, Features: e.Features}
	return Status{Heartbeat: last, seenAt: e.SeenAt, ack: e.Ack}
}

// withHeartbeat returns the report that follows this one.
func (r Status) withHeartbeat(next wire.Heartbeat) Status {
	switch now := time.Now(); {
	case next.TierCounts.Total() < r.TierCounts.Total(): // its agent has restarted
		return Status{Heartbeat: next, seenAt: now, ack: r.ack, sampledAt: now}
	case now.Sub(r.sampledAt) > sampleEvery:
		return Status{Heartbeat: next, seenAt: now, ack: r.ack, olderSample: r.newerSample, newerSample: next.TierCounts, sampledAt: now}
	default:
		r.Heartbeat = next
		r.seenAt = now
		return r
	}
}

// Live reports whether the edge has sent a heartbeat recently.
func (r Status) Live() bool { return time.Since(r.seenAt) < silentAfter }

// HasApplied reports whether the edge has acknowledged the change seq of an epoch.
func (r Status) HasApplied(epoch string, seq int64) bool {
	return r.ack.Epoch == epoch && r.ack.Seq >= seq
}

func (r Status) ackedSeq(epoch string) int64 {
	if r.ack.Epoch != epoch {
		return 0
	}
	return r.ack.Seq
}

// statusTable is what this control plane has heard. Each hears every edge itself,
// so a receipt never waits for an acknowledgement to pass through the database.
type statusTable struct {
	mu      sync.Mutex
	latest  map[string]Status
	updated chan struct{} // closed and replaced on every report
	sweptAt time.Time
}

// record takes a report, whose position counts at once if it is known to be in the log.
func (t *statusTable) record(r wire.Heartbeat, verified bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	next := t.latest[r.Edge].withHeartbeat(r)
	if verified {
		next.ack = r.Position
	}
	t.latest[r.Edge] = next
	if time.Since(t.sweptAt) > time.Hour {
		maps.DeleteFunc(t.latest, func(_ string, r Status) bool { return r.Leave || time.Since(r.seenAt) > r.MaxStale })
		t.sweptAt = time.Now()
	}
	t.notify()
}

func (t *statusTable) notify() {
	close(t.updated)
	t.updated = make(chan struct{})
}

// unverified returns the reports whose positions have yet to be looked for in the log.
func (t *statusTable) unverified() (heartbeats []wire.Heartbeat) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range t.latest {
		if r.ack != r.Position || r.Live() && r.Lost.Epoch != "" {
			heartbeats = append(heartbeats, r.Heartbeat)
		}
	}
	return heartbeats
}

// acknowledge counts the positions of reports that have been verified.
func (t *statusTable) acknowledge(verified []wire.Heartbeat) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, v := range verified {
		// A later report may have been counted meanwhile.
		if r, heard := t.latest[v.Edge]; heard && r.ack != r.Position {
			r.ack = v.Position
			t.latest[v.Edge] = r
		}
	}
	t.notify()
}

// merge returns the register's entries with what has been heard since they
// were written, and a channel that is closed when there is more.
func (t *statusTable) merge(registered []changelog.Edge) ([]Status, <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := make([]Status, 0, len(registered))
	for _, edge := range registered {
		stored := storedStatus(edge)
		switch heard := t.latest[stored.Edge]; {
		case heard.Leave:
		case heard.Live() || heard.seenAt.After(stored.seenAt):
			heard.ack = cmp.Or(heard.ack, stored.ack)
			now = append(now, heard)
		default:
			now = append(now, stored)
		}
	}
	return now, t.updated
}

// CanLocateVisitors reports whether edges can tell where visitors are. It is false only if every live edge says that it cannot.
func (reg *Registry) CanLocateVisitors() bool {
	reg.statuses.mu.Lock()
	defer reg.statuses.mu.Unlock()
	heard := false
	for _, r := range reg.statuses.latest {
		if r.Live() && (r.HasGeoDB == nil || *r.HasGeoDB) {
			return true
		}
		heard = heard || r.Live()
	}
	return !heard
}

// handleHeartbeat takes a report. It never waits, because every edge's acknowledgements queue behind it.
func (reg *Registry) handleHeartbeat(msg *nats.Msg) {
	var r wire.Heartbeat
	if err := json.Unmarshal(msg.Data, &r); err != nil || r.Edge == "" {
		reg.log.Warn("an edge's Status cannot be read", "error", err)
		return
	}
	verified := reg.changes.IsVerified(r.Position)
	reg.statuses.record(r, verified)
	if !verified || r.Lost.Epoch != "" {
		reg.unverified.Wake()
	}
	if r.Join || r.Leave {
		reg.membership.put(membershipRequest{r, msg})
	}
}
