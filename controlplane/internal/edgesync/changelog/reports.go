package changelog

import (
	"cmp"
	"encoding/json"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/edgelink/edgelink/internal/wire"
)

// silentAfter is how long after its last report an edge counts as silent.
const silentAfter = 4 * wire.HeartbeatInterval

// A report is what an edge last said, and when.
type report struct {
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

// then returns the report that follows this one.
func (r report) then(next wire.Heartbeat) report {
	switch now := time.Now(); {
	case next.TierCounts.Total() < r.TierCounts.Total(): // its agent has restarted
		return report{Heartbeat: next, at: now, ack: r.ack, sampled: now}
	case now.Sub(r.sampled) > recentSpan:
		return report{Heartbeat: next, at: now, ack: r.ack, older: r.newer, newer: next.TierCounts, sampled: now}
	default:
		r.Heartbeat = next
		r.at = now
		return r
	}
}

func (r report) live() bool { return time.Since(r.at) < silentAfter }

func (r report) covers(epoch string, seq int64) bool { return r.ack.Epoch == epoch && r.ack.Seq >= seq }

func (r report) acked(epoch string) int64 {
	if r.ack.Epoch != epoch {
		return 0
	}
	return r.ack.Seq
}

// reports is what this control plane has heard. Each hears every edge itself,
// so a receipt never waits for an acknowledgement to pass through the database.
type reports struct {
	mu     sync.Mutex
	latest map[string]report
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
		maps.DeleteFunc(rs.latest, func(_ string, r report) bool { return r.Leave || time.Since(r.at) > r.MaxStale })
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
		if r.ack != r.Position || r.live() && r.Lost.Epoch != "" {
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
func (rs *reports) update(register []report) ([]report, <-chan struct{}) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	now := make([]report, 0, len(register))
	for _, stored := range register {
		switch heard := rs.latest[stored.Edge]; {
		case heard.Leave:
		case heard.live() || heard.at.After(stored.at):
			heard.ack = cmp.Or(heard.ack, stored.ack)
			now = append(now, heard)
		default:
			now = append(now, stored)
		}
	}
	return now, rs.news
}

// Locates reports whether edges can tell where visitors are. It is false only if every live edge says that it cannot.
func (l *Log) Locates() bool {
	l.reports.mu.Lock()
	defer l.reports.mu.Unlock()
	heard := false
	for _, r := range l.reports.latest {
		if r.live() && (r.HasGeoDB == nil || *r.HasGeoDB) {
			return true
		}
		heard = heard || r.live()
	}
	return !heard
}

// hear takes a report. It never waits, because every edge's acknowledgements queue behind it.
func (l *Log) hear(msg *nats.Msg) {
	var r wire.Heartbeat
	if err := json.Unmarshal(msg.Data, &r); err != nil || r.Edge == "" {
		l.log.Warn("an edge's report cannot be read", "error", err)
		return
	}
	verified := l.history.has(r.Position)
	l.reports.put(r, verified)
	if !verified || r.Lost.Epoch != "" {
		l.unverified.Wake()
	}
	if r.Join || r.Leave {
		l.membership.put(membershipRequest{r, msg})
	}
}
