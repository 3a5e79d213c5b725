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
	// A consumer rests ten times as long as it worked, but no longer than maxRest.
	// The more clicks there are, the more of them then share each write.
	maxRest   = 1500 * time.Millisecond
	retryRest = 250 * time.Millisecond
	// reopenEvery bounds how long a consumer keeps an epoch that an outdated control plane has given it.
	reopenEvery = time.Minute
)

// A Delivery is a batch and its bytes.
type Delivery struct {
	*wire.ClickBatch
	Data []byte
}

// A Consumer gets every batch at least once. Control planes that run the same
// one share its work.
type Consumer struct {
	// Name is its name in JetStream, and Task what the log calls it.
	Name, Task string
	// MinPause is the least time between two calls of Handle that were not full.
	MinPause time.Duration
	// DB has the quarantine.
	DB *db.DB
	// Handle is called again with the same batches until it succeeds. After an error that
	// [quarantine.IsPoison], it gets fewer of them or none, to find the one at fault.
	Handle func(context.Context, []Delivery) error
}

// Consume runs a consumer until ctx ends.
func (s *Stream) Consume(ctx context.Context, c Consumer) {
	report := retrylog.New(s.log, c.Task)
	for ok := true; ok; ok = loop.Sleep(ctx, retryRest) {
		report.Record(ctx, s.consume(ctx, c, report))
	}
}

func (s *Stream) openConsumer(ctx context.Context, name, epoch string) (jetstream.Consumer, error) {
	s.setUp.Lock()
	defer s.setUp.Unlock()
	stream, err := s.ensure(ctx)
	if err != nil {
		return nil, err
	}
	// A restored database gets all that the stream still holds, and takes what it lacks.
	if old, err := stream.Consumer(
		ctx,
		name,
	); err == nil && name == AggregatorName &&
		old.CachedInfo().Config.Description != epoch {
		if err := stream.DeleteConsumer(ctx, name); err != nil {
			return nil, fmt.Errorf("start counting afresh: %w", err)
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

func (s *Stream) consume(ctx context.Context, c Consumer, report *retrylog.Logger) error {
	epoch := s.cfg.Epoch()
	source, err := s.openConsumer(ctx, c.Name, epoch)
	if err != nil {
		return err
	}
	for opened := time.Now(); ctx.Err() == nil && s.cfg.Epoch() == epoch && time.Since(opened) < reopenEvery; {
		messages, err := fetch(ctx, source)
		report.Record(ctx, err)
		if len(messages) > 0 {
			s.deliver(ctx, c, messages, report)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fetch returns the messages that are waiting, or else waits a moment for one.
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
