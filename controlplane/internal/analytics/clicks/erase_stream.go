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

// Redact replaces each message since a time that has erased text. It waits for the aggregator first, so that no batch
// with such text is still on its way to the database.
func (s *Stream) Redact(ctx context.Context, since time.Time, redact RedactFunc) error {
	if err := s.awaitBriefly(ctx, AggregatorName); err != nil {
		return err
	}
	stream, err := s.js.Stream(ctx, streamName)
	if err != nil {
		return fmt.Errorf("find the stream of clicks: %w", err)
	}
	last := stream.CachedInfo().State.LastSeq
	seq, err := firstSeqSince(ctx, stream, since.Add(-maxClockSkew))
	for ; err == nil && seq <= last; seq++ {
		var msg *jetstream.RawStreamMsg
		msg, err = nextMessage(ctx, stream, seq)
		if msg == nil {
			break
		}
		seq = msg.Sequence
		err = s.redactMessage(ctx, msg, redact)
	}
	return err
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

// nextMessage returns the first message from a sequence number on, or nil if there is none.
func nextMessage(ctx context.Context, stream jetstream.Stream, seq uint64) (*jetstream.RawStreamMsg, error) {
	msg, err := stream.GetMsg(ctx, seq, jetstream.WithGetMsgSubject(wire.ClicksSubject))
	if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, fmt.Errorf("read the stream of clicks: %w", err)
	}
	return msg, nil
}

// firstSeqSince finds by bisection the sequence number before which all messages are older than a time.
func firstSeqSince(ctx context.Context, stream jetstream.Stream, since time.Time) (uint64, error) {
	state := stream.CachedInfo().State
	low := max(state.FirstSeq, 1)
	for high := state.LastSeq + 1; low < high; {
		middle := low + (high-low)/2
		msg, err := nextMessage(ctx, stream, middle)
		if err != nil {
			return 0, err
		}
		if msg != nil && msg.Time.Before(since) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low, nil
}

func (s *Stream) redactMessage(ctx context.Context, msg *jetstream.RawStreamMsg, redact RedactFunc) error {
	batch, err := wire.DecodeClicks(msg.Data)
	if errors.Is(err, packed.ErrDamaged) { // The aggregator has put a copy into the quarantine.
		return s.deleteMessage(ctx, msg.Sequence)
	}
	if err != nil {
		return err
	}
	redacted, err := redact(ctx, Delivery{ClickBatch: batch})
	if err != nil || redacted[0].ClickBatch == batch {
		return err
	}
	return s.replace(ctx, msg.Sequence, redacted[0].Data)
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
