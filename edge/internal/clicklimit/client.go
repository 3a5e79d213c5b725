// Package clicklimit gets visitors the clicks of limited links. An edge keeps none in
// hand: it asks a control plane for those that are wanted now, all in one message.
package clicklimit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"

	"github.com/nats-io/nats.go"

	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/retrylog"
	"github.com/edgelink/edgelink/internal/wire"
)

// Past maxWaiting visitors, the next is refused at once.
const maxWaiting = 16_384

var errBusy = errors.New("too many visitors are waiting for a click")

// A Spender works while [Spender.Run] runs, which must outlast its callers.
type Spender struct {
	nats    *nats.Conn
	log     *slog.Logger
	waiting chan *wish
}

type wish struct {
	link    int64
	granted bool
	done    chan error
}

// New returns a spender.
func New(nc *nats.Conn, log *slog.Logger) *Spender {
	return &Spender{nats: nc, log: log, waiting: make(chan *wish, maxWaiting)}
}

// Spend takes one of a link's clicks, and reports whether there was one. After an
// error the click may be spent all the same: it is never asked for again, so a
// fault can waste clicks and cannot add any.
func (s *Spender) Spend(link int64) (granted bool, err error) {
	w := &wish{link: link, done: make(chan error, 1)}
	select {
	case s.waiting <- w:
	default:
		return false, errBusy
	}
	err = <-w.done
	return w.granted, err
}

// Run asks until ctx ends. Visitors who come during one message share the next, so
// none waits for more than two.
func (s *Spender) Run(ctx context.Context) {
	report := retrylog.New(s.log, "spend the clicks of limited links")
	loop.InBatches(ctx, s.waiting, func(ctx context.Context, wishes []*wish) {
		err := s.ask(ctx, wishes)
		for _, w := range wishes {
			w.done <- err
		}
		report.Record(ctx, err)
	})
}

func (s *Spender) ask(ctx context.Context, wishes []*wish) error {
	wanted := wire.ClickGrant{}
	for _, w := range wishes {
		wanted[w.link]++
	}
	ctx, cancel := context.WithTimeout(ctx, wire.ClickGrantTimeout)
	defer cancel()
	reply, err := s.nats.RequestWithContext(ctx, wire.ClickGrantSubject, plainjson.Encode(wanted))
	if err != nil {
		return fmt.Errorf("ask a control plane: %w", err)
	}
	var granted wire.ClickGrant
	if json.Unmarshal(reply.Data, &granted) != nil {
		return errors.New("the control plane could not reach the count")
	}
	for _, w := range wishes {
		w.granted = granted[w.link] > 0
		granted[w.link]--
	}
	return nil
}
