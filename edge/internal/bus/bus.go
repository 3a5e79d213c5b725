// Package bus declares how an edge exchanges messages with the control planes, and implements that on NATS. Package
// joined implements it over HTTPS. Package wire has the subjects.
package bus

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A Bus is safe for concurrent use.
type Bus interface {
	// Publish sends a message at most once, and does not wait until it has arrived.
	Publish(subject string, data []byte) error
	// Request sends a message at most once, and returns the reply of one control plane.
	Request(ctx context.Context, subject string, data []byte) ([]byte, error)
	// Append returns once JetStream has a message.
	Append(ctx context.Context, subject string, data []byte) error
	// Subscribe has a subject's messages handled one at a time. It must be called before the edge's workers start.
	Subscribe(subject string, handle Handler) error
	// IsConnected reports whether a message is likely to arrive.
	IsConnected() bool
}

// A Handler takes a message, and returns the reply or nil.
type Handler func(data []byte) (reply []byte)

// NATS is a [Bus] on a direct connection.
type NATS struct {
	*nats.Conn
	stream jetstream.JetStream
}

// NewNATS returns a bus that uses the connection.
func NewNATS(nc *nats.Conn) (*NATS, error) {
	stream, err := jetstream.New(nc)
	return &NATS{Conn: nc, stream: stream}, err
}

// Request implements [Bus].
func (n *NATS) Request(ctx context.Context, subject string, data []byte) ([]byte, error) {
	reply, err := n.RequestWithContext(ctx, subject, data)
	if err != nil {
		return nil, err
	}
	return reply.Data, nil
}

// Append implements [Bus].
func (n *NATS) Append(ctx context.Context, subject string, data []byte) error {
	_, err := n.stream.Publish(ctx, subject, data)
	return err
}

// Subscribe implements [Bus].
func (n *NATS) Subscribe(subject string, handle Handler) error {
	_, err := n.Conn.Subscribe(subject, func(msg *nats.Msg) {
		if reply := handle(msg.Data); reply != nil {
			_ = msg.Respond(reply) // The sender treats a lost reply as it treats a lost request.
		}
	})
	return err
}
