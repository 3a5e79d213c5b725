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
	at time.Time
	// ack is the last of the edge's positions that has been found in the log. Only that counts for a receipt.
	ack wire.Position
	// older and newer are its answers at earlier times, one to two and up to one
	// recentSpan ago.
	older, newer wire.TierCounts
	sampled      time.Time
}

const recentSpan = 5 * time.Minute

// storedStatus returns what the database knows of an edge.
func storedStatus(e changelog.Edge) Status {
	last := wire.Heartbeat{Edge: e.ID, Name: e.Name, MaxStale: e.MaxStale, Features: e.Features}
	return Status{Heartbeat: last, at: e.SeenAt, ack: e.Ack}
}

// then returns the report that follows this one.
func (r Status) then(next wire.Heartbeat) Status {
	switch now := time.Now(); {
	case next.TierCounts.Total() < r.TierCounts.Total(): // its agent has restarted
		return Status{Heartbeat: next, at: now, ack: r.ack, sampled: now}
	case now.Sub(r.sampled) > recentSpan:
		return Status{Heartbeat: next, at: now, ack: r.ack, older: r.newer, newer: next.TierCounts, sampled: now}
	default:
		r.Heartbeat = next
		r.at = now
		return r
	}
}

// Live reports whether the edge has sent a heartbeat recently.
func (r Status) Live() bool { return time.Since(r.at) < silentAfter }

// HasApplied reports whether the edge has acknowledged the change seq of an epoch.
func (r Status) HasApplied(epoch string, seq int64) bool {
	return r.ack.Epoch == epoch && r.ack.Seq >= seq
}

func (r Status) acked(epoch string) int64 {
	if r.ack.Epoch != epoch {
		return 0
	}
	return r.ack.Seq
}

// reports is what this control plane has heard. Each hears every edge itself,
// so a receipt never waits for an acknowledgement to pass through the database.
type reports struct {
	mu     sync.Mutex
	latest map[string]Status
	news   chan struct{} // closed and replaced on every report
	swept  time.Time
}

// put takes a report, whose position counts at once if it is known to be in the log.
func (rs *reports) put(r wire.Heartbeat, verified bool) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	next := rs.latest[r.Edge].then(r)
	if verified {
		next.ack = r.Position
	}
	rs.latest[r.Edge] = next
	if time.Since(rs.swept) > time.Hour {
		maps.DeleteFunc(rs.latest, func(_ string, r Status) bool { return r.Leave || time.Since(r.at) > r.MaxStale })
		rs.swept = time.Now()
	}
	rs.announce()
}

func (rs *reports) announce() {
	close(rs.news)
	rs.news = make(chan struct{})
}

// unverified returns the reports whose positions have yet to be looked for in the log.
func (rs *reports) unverified() (claims []wire.Heartbeat) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, r := range rs.latest {
		if r.ack != r.Position || r.Live() && r.Lost.Epoch != "" {
			claims = append(claims, r.Heartbeat)
		}
	}
	return claims
}

// acknowledge counts the positions of reports that have been verified.
func (rs *reports) acknowledge(verified []wire.Heartbeat) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, v := range verified {
		// A later report may have been counted meanwhile.
		if r, heard := rs.latest[v.Edge]; heard && r.ack != r.Position {
			r.ack = v.Position
			rs.latest[v.Edge] = r
		}
	}
	rs.announce()
}

// update returns the register's entries with what has been heard since they
// were written, and a channel that is closed when there is more.
func (rs *reports) update(register []changelog.Edge) ([]Status, <-chan struct{}) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	now := make([]Status, 0, len(register))
	for _, edge := range register {
		stored := storedStatus(edge)
		switch heard := rs.latest[stored.Edge]; {
		case heard.Leave:
		case heard.Live() || heard.at.After(stored.at):
			heard.ack = cmp.Or(heard.ack, stored.ack)
			now = append(now, heard)
		default:
			now = append(now, stored)
		}
	}
	return now, rs.news
}

// Locates reports whether edges can tell where visitors are. It is false only if every live edge says that it cannot.
func (reg *Registry) Locates() bool {
	reg.reports.mu.Lock()
	defer reg.reports.mu.Unlock()
	heard := false
	for _, r := range reg.reports.latest {
		if r.Live() && (r.HasGeoDB == nil || *r.HasGeoDB) {
			return true
		}
		heard = heard || r.Live()
	}
	return !heard
}

// hear takes a report. It never waits, because every edge's acknowledgements queue behind it.
func (reg *Registry) hear(msg *nats.Msg) {
	var r wire.Heartbeat
	if err := json.Unmarshal(msg.Data, &r); err != nil || r.Edge == "" {
		reg.log.Warn("an edge's Status cannot be read", "error", err)
		return
	}
	verified := reg.changes.IsVerified(r.Position)
	reg.reports.put(r, verified)
	if !verified || r.Lost.Epoch != "" {
		reg.unverified.Wake()
	}
	if r.Join || r.Leave {
		reg.membership.put(membershipRequest{r, msg})
	}
}
