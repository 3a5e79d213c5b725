package joined

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/edgelink/edgelink/edge/internal/bus"
	"github.com/edgelink/edgelink/internal/gatewayapi"
)

const (
	// Published messages are sent side by side, so that an acknowledgement need not wait for the previous one's round
	// trip. When the queue is full, the oldest message is dropped, because a heartbeat replaces all earlier ones.
	concurrentMessages = 16
	maxQueuedMessages  = 4
	// publishTimeout does not follow the round trip, because these messages measure it.
	publishTimeout = 10 * time.Second
)

var errOutboxFull = errors.New("too many messages are waiting")

type message struct {
	subject string
	data    []byte
}

// Run sends the published messages and receives the subscribed ones, until ctx ends.
func (c *Client) Run(ctx context.Context) {
	var workers sync.WaitGroup
	for range concurrentMessages {
		workers.Go(func() { c.sendOutbox(ctx) })
	}
	workers.Go(func() { c.receive(ctx) })
	workers.Wait()
	// No heartbeat will show any more that the connection is back, and the edge's last clicks must still be tried.
	c.connected.Store(true)
}

// Publish implements [bus.Bus].
func (c *Client) Publish(subject string, data []byte) error {
	for range maxQueuedMessages {
		select {
		case c.outbox <- message{subject: subject, data: data}:
			return nil
		default:
		}
		select {
		case <-c.outbox:
		default:
		}
	}
	return errOutboxFull
}

func (c *Client) sendOutbox(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case m := <-c.outbox:
			c.publishNow(ctx, m)
		}
	}
}

func (c *Client) publishNow(ctx context.Context, m message) {
	attempt, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	start := time.Now()
	_, err := c.Request(attempt, m.subject, m.data)
	switch {
	case err == nil:
		c.RoundTrip.Observe(time.Since(start))
		c.connected.Store(true)
	case ctx.Err() == nil:
		c.cfg.Log.Debug("a message was not sent", "subject", m.subject, "error", err)
		c.connected.Store(false)
	}
}

// Request implements [bus.Bus].
func (c *Client) Request(ctx context.Context, subject string, data []byte) ([]byte, error) {
	return c.exchange(ctx, subject, false, data)
}

// Append implements [bus.Bus].
func (c *Client) Append(ctx context.Context, subject string, data []byte) error {
	_, err := c.exchange(ctx, subject, true, data)
	return err
}

func (c *Client) exchange(ctx context.Context, subject string, bulk bool, data []byte) ([]byte, error) {
	res, err := c.post(ctx, gatewayapi.MessagesPath+subject, bulk, data)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	return io.ReadAll(res.Body)
}

// Subscribe implements [bus.Bus].
func (c *Client) Subscribe(subject string, handle bus.Handler) error {
	c.handlers[subject] = handle
	return nil
}

// IsConnected implements [bus.Bus]. It reports whether the last published message has arrived.
func (c *Client) IsConnected() bool { return c.connected.Load() }
