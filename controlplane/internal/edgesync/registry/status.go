package registry

import (
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// silentAfter is how long after its last heartbeat an edge counts as silent.
	silentAfter = 4 * wire.HeartbeatInterval
	// sampleEvery is how often an edge's tier counts are sampled.
	sampleEvery = 5 * time.Minute
)

// A Status is an edge's last heartbeat, with the time at which it arrived.
type Status struct {
	wire.Heartbeat
	seenAt time.Time
	// ack is the edge's last position that has been found in the log. Only this position counts for a receipt.
	ack wire.Position
	// olderSample and newerSample are the last two samples of the edge's tier counts. Subtracting the older sample
	// gives the counts of the last five to ten minutes.
	olderSample, newerSample wire.TierCounts
	sampledAt                time.Time
}

// storedStatus returns the status of an edge as the database knows it.
func storedStatus(e changelog.Edge) Status {
	last := wire.Heartbeat{Edge: e.ID, Name: e.Name, MaxStale: e.MaxStale, Features: e.Features}
	return Status{Heartbeat: last, seenAt: e.SeenAt, ack: e.Ack}
}

// withHeartbeat returns the status after another heartbeat. It leaves the acknowledgement as it is.
func (s Status) withHeartbeat(next wire.Heartbeat) Status {
	now := time.Now()
	agentRestarted := next.TierCounts.Total() < s.TierCounts.Total()
	switch {
	case agentRestarted:
		s.olderSample = wire.TierCounts{}
		s.newerSample = wire.TierCounts{}
		s.sampledAt = now
	case now.Sub(s.sampledAt) > sampleEvery:
		s.olderSample = s.newerSample
		s.newerSample = next.TierCounts
		s.sampledAt = now
	}
	s.Heartbeat = next
	s.seenAt = now
	return s
}

// Live reports whether the edge has sent a heartbeat recently.
func (s Status) Live() bool { return time.Since(s.seenAt) < silentAfter }

// HasApplied reports whether the edge has acknowledged the change seq of an epoch.
func (s Status) HasApplied(epoch string, seq int64) bool {
	return s.ack.Epoch == epoch && s.ack.Seq >= seq
}

// ackedSeq returns the last change of an epoch that the edge has acknowledged, or zero.
func (s Status) ackedSeq(epoch string) int64 {
	if s.ack.Epoch != epoch {
		return 0
	}
	return s.ack.Seq
}
