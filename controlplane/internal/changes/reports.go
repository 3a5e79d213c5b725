package changes

import (
	"context"
	"encoding/json"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/edgelink/edgelink/internal/wire"
)

// silentAfter is how long after its last report an edge counts as silent.
const silentAfter = 4 * wire.ReportEvery

// A report is what an edge last said, and when.
type report struct {
	wire.Report
	at time.Time
	// older and newer are its answers at earlier times, one to two and up to one
	// recentSpan ago.
	older, newer wire.Answers
	sampled      time.Time
}

const recentSpan = 5 * time.Minute

// then returns the report that follows this one.
func (r report) then(next wire.Report) report {
	switch now := time.Now(); {
	case next.Answers.Total() < r.Answers.Total(): // its agent has restarted
		return report{Report: next, at: now, sampled: now}
	case now.Sub(r.sampled) > recentSpan:
		return report{Report: next, at: now, older: r.newer, newer: next.Answers, sampled: now}
	default:
		r.Report, r.at = next, now
		return r
	}
}

func (r report) live() bool { return time.Since(r.at) < silentAfter }

func (r report) covers(epoch string, seq int64) bool { return r.Epoch == epoch && r.Seq >= seq }

func (r report) acked(epoch string) int64 {
	if r.Epoch != epoch {
		return 0
	}
	return r.Seq
}

// reports is what this control plane has heard. Each hears every edge itself,
// so a receipt never waits for an acknowledgement to pass through the database.
type reports struct {
	mu     sync.Mutex
	latest map[string]report
	news   chan struct{} // closed and replaced on every report
	swept  time.Time
}

func (rs *reports) put(r wire.Report) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.latest[r.Edge] = rs.latest[r.Edge].then(r)
	if time.Since(rs.swept) > time.Hour {
		maps.DeleteFunc(rs.latest, func(_ string, r report) bool { return r.Leave || time.Since(r.at) > r.MaxStale })
		rs.swept = time.Now()
	}
	close(rs.news)
	rs.news = make(chan struct{})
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
			now = append(now, heard)
		default:
			now = append(now, stored)
		}
	}
	return now, rs.news
}

func (l *Log) hear(msg *nats.Msg) {
	var r wire.Report
	if err := json.Unmarshal(msg.Data, &r); err != nil || r.Edge == "" {
		l.log.Warn("an edge's report cannot be read", "error", err)
		return
	}
	l.reports.put(r)

	var err error
	switch ctx := context.Background(); {
	case r.Leave:
		err = l.locked(ctx, func(ctx context.Context, tx *Tx) error { return tx.Deregister(ctx, r.Edge) })
		if err == nil && msg.Reply != "" {
			err = msg.Respond(nil)
		}
	case r.Join:
		err = l.register(ctx, r)
	}
	if err != nil {
		l.log.Warn("the register of edges was not updated", "edge", r.Name, "error", err)
	}
}
