package gateway

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/edgelink/edgelink/controlplane/internal/edgesync/jointokens"
	"github.com/edgelink/edgelink/internal/gatewayapi"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// maxQueuedEvents is how many events may wait for a slow edge. It reads any that are dropped from the log.
	maxQueuedEvents = 256
	// maxStreamsPerEdge leaves room for streams whose connections have died unnoticed.
	maxStreamsPerEdge = 16
	writeTimeout      = 10 * time.Second
)

// A broadcaster passes each event to the streams of all edges.
type broadcaster struct {
	// done is closed when the control plane stops.
	done <-chan struct{}

	mu     sync.Mutex
	queues map[*eventQueue]struct{}
}

// An eventQueue holds the encoded events of one stream.
type eventQueue struct {
	edge   string
	events chan []byte
}

func (b *broadcaster) add(edge string) (*eventQueue, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	streams := 0
	for q := range b.queues {
		if q.edge == edge {
			streams++
		}
	}
	if streams >= maxStreamsPerEdge {
		return nil, problem.TooManyRequests(time.Second, "too_many_streams", "this edge has too many open streams")
	}
	q := &eventQueue{edge: edge, events: make(chan []byte, maxQueuedEvents)}
	b.queues[q] = struct{}{}
	return q, nil
}

func (b *broadcaster) remove(q *eventQueue) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.queues, q)
}

func (b *broadcaster) isIdle() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.queues) == 0
}

func (b *broadcaster) send(event gatewayapi.Event) {
	encoded := encodeEvent(event)
	b.mu.Lock()
	defer b.mu.Unlock()
	for q := range b.queues {
		select {
		case q.events <- encoded:
		default:
		}
	}
}

func encodeEvent(event gatewayapi.Event) []byte {
	return fmt.Appendf(nil, "data: %s\n\n", plainjson.Encode(event))
}

// subscribe relays to the streams what an edge on NATS would receive.
func (g *Gateway) subscribe() error {
	_, err := g.cfg.NATS.Subscribe(wire.ChangesSubject, func(msg *nats.Msg) {
		if g.events.isIdle() {
			return
		}
		// An edge reads a batch that is skipped here from the log, and then reports why it cannot be decoded.
		if batch, err := wire.DecodeBatch(msg.Data); err == nil {
			g.events.send(gatewayapi.Event{Subject: msg.Subject, Data: encodeForEdges(batch)})
		}
	})
	if err != nil {
		return fmt.Errorf("listen for changes: %w", err)
	}
	_, err = g.cfg.NATS.Subscribe(wire.InspectSubject, func(msg *nats.Msg) {
		g.events.send(gatewayapi.Event{Subject: msg.Subject, Data: msg.Data, ReplyTo: msg.Reply})
	})
	return err
}

// streamEvents sends events until the edge leaves or is revoked, or this control plane can no longer hear of changes.
func (g *Gateway) streamEvents(w http.ResponseWriter, r *http.Request, edge jointokens.JoinedEdge) error {
	if !g.cfg.NATS.IsConnected() {
		return nats.ErrDisconnected
	}
	queue, err := g.events.add(edge.ID)
	if err != nil {
		return err
	}
	defer g.events.remove(queue)
	response := http.NewResponseController(w)
	if err := response.SetReadDeadline(time.Time{}); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	write := func(event []byte) bool {
		if response.SetWriteDeadline(time.Now().Add(writeTimeout)) != nil {
			return false
		}
		_, err := w.Write(event)
		return err == nil && response.Flush() == nil
	}

	keepAlive := encodeEvent(gatewayapi.Event{})
	tick := time.Tick(gatewayapi.KeepAliveEvery)
	for open := write(keepAlive); open; {
		select {
		case <-r.Context().Done():
			return nil
		case <-g.events.done:
			return nil
		case event := <-queue.events:
			open = write(event)
		case <-tick:
			_, err := g.authenticate(r.Context(), edge.ID)
			open = err == nil && g.cfg.NATS.IsConnected() && write(keepAlive)
		}
	}
	return nil
}
