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

// maxQuarantined is how many batches, each below 1 MiB, the quarantine takes. Further bad batches wait in the stream.
const maxQuarantined = 200

var badBatches = quarantine.Queue{Name: "click batches", MaxWait: time.Minute}

// ErrUpgradeNeeded answers a request that would need clicks or rollups of a newer format.
var ErrUpgradeNeeded error = problem.New(http.StatusServiceUnavailable, "upgrade_needed",
	"some clicks are stored in the format of a later release; upgrade this control plane")

// A message is a message from the stream, with the outcome of its delivery.
type message struct {
	Delivery
	source jetstream.Msg
	// isCopy is true for the redacted copy of an earlier message.
	isCopy bool
	// err is why the message cannot be decoded or handled.
	err error
	// deferred is true if the message is to stay in the stream, and be redelivered later.
	deferred bool
}

// deliver retries messages until each is handled, quarantined or deferred. It then acknowledges them, and pauses.
func (s *Stream) deliver(ctx context.Context, c Consumer, fetched []jetstream.Msg, retries *retrylog.Logger) {
	start := time.Now()
	messages := make([]*message, len(fetched))
	for i, msg := range fetched {
		batch, err := wire.DecodeClicks(msg.Data())
		messages[i] = &message{Delivery: Delivery{ClickBatch: batch, Data: msg.Data()}, source: msg, err: err}
		messages[i].isCopy = msg.Headers().Get(replacesHeader) != ""
	}
	for {
		err := c.handle(ctx, messages)
		if err == nil {
			err = c.quarantineFailed(ctx, messages)
		}
		if err == nil && c.Redact != nil {
			err = s.replaceErased(ctx, c.Redact, messages)
		}
		retries.Record(ctx, err)
		if err == nil {
			break
		}
		if !loop.Sleep(ctx, max(retryPause, c.MinPause)) {
			for _, msg := range fetched {
				_ = msg.Nak() // If this fails, the message is only redelivered a little later.
			}
			return
		}
	}
	for _, m := range messages {
		m.acknowledge()
	}
	if len(messages) < maxFetch {
		loop.Sleep(ctx, max(c.MinPause, min(10*time.Since(start), maxPause)))
	}
}

// handle gives the consumer the readable messages. It records the error of any poison message, which is one that the
// consumer can never handle.
func (c Consumer) handle(ctx context.Context, messages []*message) error {
	var readable []*message
	for _, m := range messages {
		if m.err == nil && (c.Idempotent || !m.isCopy) {
			readable = append(readable, m)
		}
	}
	work := func(some []*message) error {
		deliveries := make([]Delivery, len(some))
		for i, m := range some {
			deliveries[i] = m.Delivery
		}
		return c.Handle(ctx, deliveries)
	}
	return quarantine.Isolate(readable, work, func(m *message, cause error) error {
		// The batch is to blame only if the consumer works without it.
		if err := loop.Recover(func() error { return work(nil) }); err != nil {
			return err
		}
		m.err = cause
		return nil
	})
}

// quarantineFailed copies the failed messages to the quarantine, and defers those that the quarantine does not take.
func (c Consumer) quarantineFailed(ctx context.Context, messages []*message) error {
	var deferralCause error
	for _, m := range messages {
		if m.err == nil {
			continue
		}
		kept, err := c.quarantine(ctx, m)
		if err != nil {
			return err
		}
		if !kept {
			m.deferred = true
			deferralCause = m.err
		}
	}
	if deferralCause == nil {
		return nil
	}
	_, err := badBatches.Postpone(ctx, c.DB, c.Name+": those that wait in the stream", deferralCause)
	return err
}

// quarantine copies a message to the quarantine, unless the quarantine is full, or the message has a newer format and
// must wait for an upgrade.
func (c Consumer) quarantine(ctx context.Context, m *message) (kept bool, _ error) {
	if errors.Is(m.err, packed.ErrNewer) {
		return false, nil
	}
	others, err := badBatches.Kept(ctx, c.DB, "")
	if err != nil || len(others) >= maxQuarantined {
		return false, err
	}
	// All consumers fail on a message that cannot be read, and share one copy of it.
	key := fmt.Sprintf("unreadable %x", db.Digest(m.Data))
	if m.ClickBatch != nil {
		key = fmt.Sprintf("%s %q %d-%d", c.Name, m.LogID, m.From, m.To)
	}
	return true, badBatches.Keep(ctx, c.DB, key, m.err, m.Data)
}

// acknowledge tells the stream that a message is done, or asks for its redelivery with exponential backoff. If the
// stream does not get the answer, it redelivers the message, which does no harm.
func (m *message) acknowledge() {
	if !m.deferred {
		_ = m.source.Ack()
		return
	}
	wait := badBatches.MaxWait
	if meta, err := m.source.Metadata(); err == nil {
		wait = min(wait, time.Second<<min(meta.NumDelivered, 10))
	}
	_ = m.source.NakWithDelay(wait)
}
