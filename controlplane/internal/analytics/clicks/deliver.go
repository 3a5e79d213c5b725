package clicks

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/controlplane/internal/jobs/quarantine"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/packed"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/retrylog"
	"github.com/edgelink/edgelink/internal/wire"
)

// maxKept is how many batches, each below 1 MiB, the quarantine takes. Further bad ones wait in the stream.
const maxKept = 200

var badBatches = quarantine.Queue{Name: "click batches", MaxWait: time.Minute}

// ErrUpgradeNeeded answers a request that would need clicks or tallies of a newer format.
var ErrUpgradeNeeded error = problem.New(http.StatusServiceUnavailable, "upgrade_needed",
	"some clicks are stored in the format of a later release; upgrade this control plane")

// A message is one of the stream, and what has come of it.
type message struct {
	Delivery
	source jetstream.Msg
	// fault is why it cannot be read or handled.
	fault error
	// waits is true if it is to stay in the stream, and come again later.
	waits bool
}

func (s *Stream) deliver(ctx context.Context, c Consumer, fetched []jetstream.Msg, report *retrylog.Logger) {
	start := time.Now()
	messages := make([]*message, len(fetched))
	for i, msg := range fetched {
		batch, err := wire.DecodeClicks(msg.Data())
		messages[i] = &message{Delivery: Delivery{batch, msg.Data()}, source: msg, fault: err}
	}
	for {
		err := c.handle(ctx, messages)
		if err == nil {
			err = c.setAside(ctx, messages)
		}
		report.Record(ctx, err)
		if err == nil {
			break
		}
		if !loop.Sleep(ctx, max(retryRest, c.MinPause)) {
			for _, msg := range fetched {
				_ = msg.Nak() // or else they come again a little later
			}
			return
		}
	}
	for _, m := range messages {
		m.settle()
	}
	if len(messages) < maxFetch {
		loop.Sleep(ctx, max(c.MinPause, min(10*time.Since(start), maxRest)))
	}
}

// handle gives the consumer the readable messages, and notes the fault of any that it can never take.
func (c Consumer) handle(ctx context.Context, messages []*message) error {
	var sound []*message
	for _, m := range messages {
		if m.fault == nil {
			sound = append(sound, m)
		}
	}
	work := func(some []*message) error {
		deliveries := make([]Delivery, len(some))
		for i, m := range some {
			deliveries[i] = m.Delivery
		}
		return c.Handle(ctx, deliveries)
	}
	return quarantine.Isolate(sound, work, func(m *message, cause error) error {
		// The batch is to blame only if the consumer works without it.
		if err := loop.Recover(func() error { return work(nil) }); err != nil {
			return err
		}
		m.fault = cause
		return nil
	})
}

// setAside copies the bad messages to the quarantine. Those of a newer format wait for an upgrade instead.
func (c Consumer) setAside(ctx context.Context, messages []*message) error {
	var whyWaiting error
	for _, m := range messages {
		if m.fault == nil {
			continue
		}
		kept, err := c.keep(ctx, m)
		if err != nil {
			return err
		}
		if !kept {
			m.waits, whyWaiting = true, m.fault
		}
	}
	if whyWaiting == nil {
		return nil
	}
	_, err := badBatches.Postpone(ctx, c.DB, c.Name+": those that wait in the stream", whyWaiting)
	return err
}

func (c Consumer) keep(ctx context.Context, m *message) (kept bool, _ error) {
	if errors.Is(m.fault, packed.ErrNewer) {
		return false, nil
	}
	others, err := badBatches.Kept(ctx, c.DB, "")
	if err != nil || len(others) >= maxKept {
		return false, err
	}
	// All consumers fail on a message that cannot be read, and share one copy of it.
	key := fmt.Sprintf("unreadable %x", db.Digest(m.Data))
	if m.ClickBatch != nil {
		key = fmt.Sprintf("%s %q %d-%d", c.Name, m.LogID, m.From, m.To)
	}
	return true, badBatches.Keep(ctx, c.DB, key, m.fault, m.Data)
}

// settle tells the stream. If that does not hear it, the message comes again, which does no harm.
func (m *message) settle() {
	if !m.waits {
		_ = m.source.Ack()
		return
	}
	wait := badBatches.MaxWait
	if meta, err := m.source.Metadata(); err == nil {
		wait = min(wait, time.Second<<min(meta.NumDelivered, 10))
	}
	_ = m.source.NakWithDelay(wait)
}
