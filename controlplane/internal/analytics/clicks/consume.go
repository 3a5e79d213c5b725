package clicks

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/edgelink/edgelink/controlplane/internal/db"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/retrylog"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// maxFetch is how many messages, each below 1 MiB, a consumer takes at once.
	maxFetch = 64
	// A consumer pauses for ten times as long as it has worked, but no longer than maxPause. So the more clicks there
	// are, the more of them share each write.
	maxPause   = 1500 * time.Millisecond
	retryPause = 250 * time.Millisecond
	// reopenEvery bounds how long a consumer keeps an epoch that an outdated control plane has given it.
	reopenEvery = time.Minute
)

// A Delivery is a decoded batch together with its encoded form.
type Delivery struct {
	*wire.ClickBatch
	Data []byte
}

// A Consumer gets every batch at least once. Control planes that run the same consumer share its work.
type Consumer struct {
	// Name is the durable consumer's name in JetStream. Task describes the consumer in log messages.
	Name, Task string
	// MinPause is the least time between two calls of Handle, unless the first got as many batches as a fetch can
	// bring.
	MinPause time.Duration
	// DB is the database that holds the quarantine.
	DB *db.DB
	// Handle is retried with the same batches until it succeeds. After an error for which [quarantine.IsPoison] is
	// true, it is called with fewer batches, or none, to find the batch at fault.
	Handle func(context.Context, []Delivery) error
	// Idempotent is true if Handle ignores a click that it has seen. Only such a consumer gets the copies with which an
	// erasure replaces batches.
	Idempotent bool
	// Redact, if set, makes the consumer replace each handled batch that has erased text. One consumer sets it.
	Redact RedactFunc
}

// Consume runs a consumer until ctx ends.
func (s *Stream) Consume(ctx context.Context, c Consumer) {
	retries := retrylog.New(s.log, c.Task)
	for ok := true; ok; ok = loop.Sleep(ctx, retryPause) {
		retries.Record(ctx, s.consume(ctx, c, retries))
	}
}

func (s *Stream) openConsumer(ctx context.Context, name, epoch string) (jetstream.Consumer, error) {
	s.setupMu.Lock()
	defer s.setupMu.Unlock()
	stream, err := s.ensure(ctx)
	if err != nil {
		return nil, err
	}
	// In a new epoch the aggregator starts over, so that a restored database gets all that the stream still holds.
	// The aggregator then counts only the clicks that the database lacks.
	old, err := stream.Consumer(ctx, name)
	if err == nil && name == AggregatorName && old.CachedInfo().Config.Description != epoch {
		if err := stream.DeleteConsumer(ctx, name); err != nil {
			return nil, fmt.Errorf("delete the consumer of an earlier epoch: %w", err)
		}
	}
	// Batches that wait for an upgrade stay unacknowledged, and must not use up a limit that would stop the others.
	cfg := jetstream.ConsumerConfig{Durable: name, Description: epoch, MaxAckPending: -1}
	source, err := stream.CreateOrUpdateConsumer(ctx, cfg)
	if err != nil {
		return nil, fmt.Errorf("set up the consumer: %w", err)
	}
	return source, nil
}

// consume delivers messages until the epoch changes, a fetch fails, or it is time to reopen the consumer.
func (s *Stream) consume(ctx context.Context, c Consumer, retries *retrylog.Logger) error {
	epoch := s.cfg.Epoch()
	source, err := s.openConsumer(ctx, c.Name, epoch)
	if err != nil {
		return err
	}
	for opened := time.Now(); ctx.Err() == nil && s.cfg.Epoch() == epoch && time.Since(opened) < reopenEvery; {
		messages, err := fetch(ctx, source)
		retries.Record(ctx, err)
		if len(messages) > 0 {
			s.deliver(ctx, c, messages, retries)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fetch returns the messages that are waiting. If there are none, it waits a moment for one.
func fetch(ctx context.Context, source jetstream.Consumer) ([]jetstream.Msg, error) {
	messages, err := collect(source.FetchNoWait(maxFetch))
	if len(messages) > 0 || err != nil {
		return messages, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	messages, err = collect(source.Fetch(1, jetstream.FetchContext(ctx)))
	if ctx.Err() != nil {
		return messages, nil
	}
	return messages, err
}

func collect(batch jetstream.MessageBatch, err error) (messages []jetstream.Msg, _ error) {
	if err != nil {
		return nil, err
	}
	for msg := range batch.Messages() {
		messages = append(messages, msg)
	}
	return messages, batch.Error()
}
