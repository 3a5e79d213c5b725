package registry

import (
	"cmp"
	"maps"
	"sync"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/changelog"
	"github.com/edgelink/edgelink/internal/wire"
)

// A statusTable holds the status of each edge in memory. Every control plane receives all heartbeats itself, so a
// receipt never waits for an acknowledgement to pass through the database.
type statusTable struct {
	mu     sync.Mutex
	latest map[string]Status
	// updated is closed and replaced whenever a status changes.
	updated chan struct{}
	// sweptAt is when the edges that have left or expired were last dropped.
	sweptAt time.Time
}

// record stores a heartbeat. Its position counts as an acknowledgement at once if it is verified to be in the log.
func (t *statusTable) record(h wire.Heartbeat, verified bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if h.Precedes(t.latest[h.Edge].Heartbeat) {
		return
	}
	next := t.latest[h.Edge].withHeartbeat(h)
	if verified {
		next.ack = h.Position
	}
	t.latest[h.Edge] = next
	if time.Since(t.sweptAt) > time.Hour {
		maps.DeleteFunc(t.latest, func(_ string, s Status) bool { return s.Leave || time.Since(s.seenAt) > s.MaxStale })
		t.sweptAt = time.Now()
	}
	t.notify()
}

// notify wakes all who wait for a status to change. The caller holds the mutex.
func (t *statusTable) notify() {
	close(t.updated)
	t.updated = make(chan struct{})
}

// unverified returns the heartbeats whose positions have yet to be checked against the log.
func (t *statusTable) unverified() (heartbeats []wire.Heartbeat) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.latest {
		reportsLoss := s.Live() && s.Lost.Epoch != ""
		if s.ack != s.Position || reportsLoss {
			heartbeats = append(heartbeats, s.Heartbeat)
		}
	}
	return heartbeats
}

// acknowledge counts the positions of verified heartbeats as acknowledgements.
func (t *statusTable) acknowledge(verified []wire.Heartbeat) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, h := range verified {
		// A later heartbeat may have been counted meanwhile, and must not be overwritten.
		if s, found := t.latest[h.Edge]; found && s.ack != s.Position {
			s.ack = h.Position
			t.latest[h.Edge] = s
		}
	}
	t.notify()
}

// merge returns the status of each registered edge, from its last heartbeat or else from its row in the database.
// An edge that is leaving is left out. The channel is closed when any status changes.
func (t *statusTable) merge(registered []changelog.Edge) ([]Status, <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	statuses := make([]Status, 0, len(registered))
	for _, edge := range registered {
		stored := storedStatus(edge)
		received := t.latest[edge.ID]
		switch {
		case received.Leave:
		case received.Live() || received.seenAt.After(stored.seenAt):
			received.ack = cmp.Or(received.ack, stored.ack)
			statuses = append(statuses, received)
		default:
			statuses = append(statuses, stored)
		}
	}
	return statuses, t.updated
}

// CanLocateVisitors reports whether edges can tell where visitors are. It is false only if there are live edges, and
// all of them say that they have no geolocation database.
func (reg *Registry) CanLocateVisitors() bool {
	reg.statuses.mu.Lock()
	defer reg.statuses.mu.Unlock()
	anyLive := false
	for _, s := range reg.statuses.latest {
		if !s.Live() {
			continue
		}
		if s.HasGeoDB == nil || *s.HasGeoDB {
			return true
		}
		anyLive = true
	}
	return !anyLive
}
