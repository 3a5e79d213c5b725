// Package clicklimit is the edge's client for links with a click limit. An edge reserves no clicks in advance.
// It asks a control plane for the clicks that its waiting visitors need, batched into one request.
package clicklimit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"

	"github.com/edgelink/edgelink/edge/internal/bus"
	"github.com/edgelink/edgelink/edge/internal/roundtrip"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/retrylog"
	"github.com/edgelink/edgelink/internal/wire"
)

var errBusy = errors.New("too many visitors are waiting for a click")

// A Client takes clicks from the control planes. [Client.Run] must be running until the last Spend has returned.
type Client struct {
	bus       bus.Bus
	roundTrip *roundtrip.Estimator
	log       *slog.Logger
	// waiting bounds how many visitors may wait for a click. Any more are refused at once.
	waiting chan *request
}

type request struct {
	link    int64
	granted bool
	done    chan error
}

// New returns a Client that sends its requests over a bus. roundTrip may be nil.
func New(b bus.Bus, roundTrip *roundtrip.Estimator, log *slog.Logger) *Client {
	return &Client{bus: b, roundTrip: roundTrip, log: log, waiting: make(chan *request, wire.MaxClickGrant)}
}

// Spend uses up one of a link's clicks, and reports whether one was left. After an error the click may have been
// used up all the same. A request is never retried, so a fault can waste clicks but cannot exceed the limit.
func (c *Client) Spend(link int64) (granted bool, err error) {
	req := &request{link: link, done: make(chan error, 1)}
	select {
	case c.waiting <- req:
	default:
		return false, errBusy
	}
	err = <-req.done
	return req.granted, err
}

// Run sends requests until ctx ends. Visitors who arrive during one request share the next, so none waits for
// more than two round trips.
func (c *Client) Run(ctx context.Context) {
	retries := retrylog.New(c.log, "spend the clicks of limited links")
	loop.InBatches(ctx, c.waiting, func(ctx context.Context, batch []*request) {
		err := c.requestGrants(ctx, batch)
		for _, req := range batch {
			req.done <- err
		}
		retries.Record(ctx, err)
	})
}

// requestGrants asks for the clicks of one batch, and hands out those granted in order of arrival.
func (c *Client) requestGrants(ctx context.Context, batch []*request) error {
	wanted := wire.ClickGrant{}
	for _, req := range batch {
		wanted[req.link]++
	}
	ctx, cancel := c.roundTrip.WithTimeout(ctx, wire.ClickGrantTimeout)
	defer cancel()
	reply, err := c.bus.Request(ctx, wire.ClickGrantSubject, plainjson.Encode(wanted))
	if err != nil {
		return fmt.Errorf("ask a control plane: %w", err)
	}
	var granted wire.ClickGrant
	if err := json.Unmarshal(reply, &granted); err != nil {
		return errors.New("the control plane could not read the click count")
	}
	for _, req := range batch {
		req.granted = granted[req.link] > 0
		granted[req.link]--
	}
	return nil
}
