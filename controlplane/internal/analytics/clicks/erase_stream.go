package clicks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/edgelink/edgelink/internal/packed"
	"github.com/edgelink/edgelink/internal/sqlscan"
	"github.com/edgelink/edgelink/internal/wire"
)

// replacesHeader marks a message as the redacted copy of an earlier one. A stream cannot change a message, so the copy
// goes to the stream's end. Readers that cannot tell a click that they have seen from a new one skip such copies.
const replacesHeader = "Edgelink-Replaces"

// A RedactFunc is [OwnerCache.Redact] on some database.
type RedactFunc func(context.Context, ...Delivery) ([]Delivery, error)

// RedactFunc returns [OwnerCache.Redact] on a database.
func (c *OwnerCache) RedactFunc(q sqlscan.Querier) RedactFunc {
	return func(ctx context.Context, deliveries ...Delivery) ([]Delivery, error) {
		return c.Redact(ctx, q, deliveries...)
	}
}

// A call of [Stream.Redact] ends after this many messages or this much time, so that other erasures get their turn.
const (
	maxMessagesPerScan = 1000
	maxScanTime        = 2 * time.Second
)

// A Scan is one erasure's pass over the stream.
type Scan struct {
	// Since is a time before which the erasure's subject had no clicks.
	Since time.Time
	// Position is the sequence number of the last message that is done, or zero at the start.
	Position uint64
	// Matches reports whether a batch has text of the subject. Only such a batch is given to Redact.
	Matches func(context.Context, *wire.ClickBatch) (bool, error)
	Redact  RedactFunc
}

// Redact replaces the next messages that have erased text, and reports whether more remain to be read. It advances the
// scan's position, also if it fails. A scan begins by waiting for the aggregator, so that no batch with such text is
// still on its way to the database.
func (s *Stream) Redact(ctx context.Context, scan *Scan) (more bool, _ error) {
	if scan.Position == 0 {
		if err := s.awaitBriefly(ctx, AggregatorName); err != nil {
			return false, err
		}
	}
	consumer, err := s.js.OrderedConsumer(ctx, streamName, scan.consumerConfig())
	if err != nil {
		return false, fmt.Errorf("read the stream of clicks: %w", err)
	}
	if consumer.CachedInfo().NumPending == 0 {
		return false, nil
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(16))
	if err != nil {
		return false, fmt.Errorf("read the stream of clicks: %w", err)
	}
	defer messages.Stop()
	start := time.Now()
	for n := 0; n < maxMessagesPerScan && time.Since(start) < maxScanTime; n++ {
		msg, meta, err := nextStored(ctx, messages)
		if err != nil {
			return false, fmt.Errorf("read the stream of clicks: %w", err)
		}
		if err := s.redactMessage(ctx, scan, meta.Sequence.Stream, msg.Data()); err != nil {
			return false, err
		}
		scan.Position = meta.Sequence.Stream
		if meta.NumPending == 0 {
			return false, nil
		}
	}
	return true, nil
}

// consumerConfig describes a consumer of the messages that the scan has yet to read.
func (scan *Scan) consumerConfig() jetstream.OrderedConsumerConfig {
	cfg := jetstream.OrderedConsumerConfig{MaxResetAttempts: 3, InactiveThreshold: 5 * time.Second}
	switch {
	case scan.Position > 0:
		cfg.DeliverPolicy = jetstream.DeliverByStartSequencePolicy
		cfg.OptStartSeq = scan.Position + 1
	case !scan.Since.IsZero():
		cfg.DeliverPolicy = jetstream.DeliverByStartTimePolicy
		cfg.OptStartTime = new(scan.Since.Add(-maxClockSkew))
	}
	return cfg
}

// awaitBriefly waits for a consumer to catch up, but not for long, so that one that is stuck holds up no other erasure.
func (s *Stream) awaitBriefly(ctx context.Context, consumer string) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	if err := s.awaitHandled(ctx, consumer); err != nil {
		return fmt.Errorf("wait for the consumer %s to catch up: %w", consumer, err)
	}
	return nil
}

func (s *Stream) redactMessage(ctx context.Context, scan *Scan, seq uint64, data []byte) error {
	batch, err := wire.DecodeClicks(data)
	if errors.Is(err, packed.ErrDamaged) {
		// The aggregator must have put a copy into the quarantine before the message is deleted.
		if err := s.awaitBriefly(ctx, AggregatorName); err != nil {
			return err
		}
		return s.deleteMessage(ctx, seq)
	}
	if err != nil {
		return err
	}
	if matches, err := scan.Matches(ctx, batch); err != nil || !matches {
		return err
	}
	redacted, err := scan.Redact(ctx, Delivery{ClickBatch: batch})
	if err != nil || redacted[0].ClickBatch == batch {
		return err
	}
	return s.replace(ctx, seq, redacted[0].Data)
}

// replace publishes the redacted copy of a message before it deletes the original, so that no click is lost.
func (s *Stream) replace(ctx context.Context, seq uint64, data []byte) error {
	header := nats.Header{replacesHeader: {strconv.FormatUint(seq, 10)}}
	if _, err := s.js.PublishMsg(ctx, &nats.Msg{Subject: wire.ClicksSubject, Header: header, Data: data}); err != nil {
		return fmt.Errorf("publish redacted clicks: %w", err)
	}
	return s.deleteMessage(ctx, seq)
}

// deleteMessage makes NATS overwrite a message on its disk. A message that is gone already is no error.
func (s *Stream) deleteMessage(ctx context.Context, seq uint64) error {
	stream, err := s.js.Stream(ctx, streamName)
	if err != nil {
		return fmt.Errorf("find the stream of clicks: %w", err)
	}
	deleteErr := stream.SecureDeleteMsg(ctx, seq)
	if deleteErr == nil {
		return nil
	}
	if _, err := stream.GetMsg(ctx, seq); errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil
	}
	return fmt.Errorf("delete erased clicks from the stream: %w", deleteErr)
}

// replaceErased replaces the handled messages that have erased text, which are clicks that have arrived after their
// link's erasure. If that fails, the messages are deferred, so that counting goes on and they are delivered again.
func (s *Stream) replaceErased(ctx context.Context, redact RedactFunc, messages []*message) error {
	handled := slices.DeleteFunc(slices.Clone(messages), func(m *message) bool { return m.err != nil })
	deliveries := make([]Delivery, len(handled))
	for i, m := range handled {
		deliveries[i] = m.Delivery
	}
	redacted, err := redact(ctx, deliveries...)
	if err != nil {
		return err
	}
	for i, m := range handled {
		if redacted[i].ClickBatch == m.ClickBatch {
			continue
		}
		meta, err := m.source.Metadata()
		if err == nil {
			err = s.replace(ctx, meta.Sequence.Stream, redacted[i].Data)
		}
		if err != nil {
			s.log.Warn("clicks of an erased link stay in the stream, retrying", "error", err)
			m.deferred = true
		}
	}
	return nil
}
