// Package clicks owns single clicks: the stream in JetStream that holds them for
// a while, its readers, the copy to ClickHouse, and the settings by which edges
// tell visitors apart.
package clicks

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/trouble"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	streamName = "EDGELINK_CLICKS"
	// maxFetch is how many messages, each below 1 MiB, a consumer takes at once.
	maxFetch = 64
	// A consumer rests ten times as long as it worked, but no longer than maxRest.
	// The more clicks there are, the more of them then share each write.
	maxRest   = 1500 * time.Millisecond
	retryRest = 250 * time.Millisecond
)

// A Stream is the clicks that edges have shipped. It may lose them, or have them
// twice.
type Stream struct {
	js  jetstream.JetStream
	log *slog.Logger
	// Past these, the oldest clicks go.
	maxAge   time.Duration
	maxBytes int64
	// setUp is held to make the stream or a consumer. NATS has a data race between
	// updating the one and adding the other.
	setUp sync.Mutex
}

// NewStream returns the stream. It is made by its consumers, whenever it is missing.
func NewStream(nc *nats.Conn, maxAge time.Duration, maxBytes int64, log *slog.Logger) (*Stream, error) {
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(2*time.Second))
	return &Stream{js: js, log: log, maxAge: maxAge, maxBytes: maxBytes}, err
}

// ensure keeps whatever else an operator has set on the stream, such as replicas.
func (s *Stream) ensure(ctx context.Context) (jetstream.Stream, error) {
	cfg := jetstream.StreamConfig{Name: streamName, Subjects: []string{wire.ClicksSubject}, Duplicates: time.Second}
	stream, err := s.js.Stream(ctx, streamName)
	if err == nil {
		cfg = stream.CachedInfo().Config
	} else if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, fmt.Errorf("find the stream of clicks, for which NATS must run with JetStream: %w", err)
	}
	if cfg.MaxAge != s.maxAge || cfg.MaxBytes != s.maxBytes {
		cfg.MaxAge, cfg.MaxBytes = s.maxAge, s.maxBytes
		if stream, err = s.js.CreateOrUpdateStream(ctx, cfg); err != nil {
			return nil, fmt.Errorf("set up the stream of clicks with %d MiB: %w", s.maxBytes>>20, err)
		}
	}
	return stream, nil
}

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
	// MinRest is the least time between two calls of Handle that were not full.
	MinRest time.Duration
	// Handle is called again with the same batches until it succeeds.
	Handle func(context.Context, []Delivery) error
}

// Consume runs a consumer until ctx ends.
func (s *Stream) Consume(ctx context.Context, c Consumer) {
	report := trouble.New(s.log, c.Task)
	for ok := true; ok; ok = jobs.Pause(ctx, retryRest) {
		report.Note(ctx, s.consume(ctx, c, report))
	}
}

func (s *Stream) open(ctx context.Context, name string) (jetstream.Consumer, error) {
	s.setUp.Lock()
	defer s.setUp.Unlock()
	stream, err := s.ensure(ctx)
	if err != nil {
		return nil, err
	}
	source, err := stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{Durable: name})
	if err != nil {
		return nil, fmt.Errorf("set up the consumer: %w", err)
	}
	return source, nil
}

func (s *Stream) consume(ctx context.Context, c Consumer, report *trouble.Reporter) error {
	source, err := s.open(ctx, c.Name)
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		messages, err := fetch(ctx, source)
		if report.Note(ctx, err); len(messages) > 0 {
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
	if messages, err = collect(source.Fetch(1, jetstream.FetchContext(ctx))); ctx.Err() != nil {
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

func (s *Stream) deliver(ctx context.Context, c Consumer, messages []jetstream.Msg, report *trouble.Reporter) {
	start := time.Now()
	var deliveries []Delivery
	for _, msg := range messages {
		if batch, err := wire.DecodeClicks(msg.Data()); err != nil { // its edge keeps the clicks
			s.log.Warn("passing over a message in the stream of clicks", "error", err)
		} else {
			deliveries = append(deliveries, Delivery{batch, msg.Data()})
		}
	}
	for {
		err := c.Handle(ctx, deliveries)
		if report.Note(ctx, err); err == nil {
			break
		}
		if !jobs.Pause(ctx, max(retryRest, c.MinRest)) {
			for _, msg := range messages {
				_ = msg.Nak() // or else they come again a little later
			}
			return
		}
	}
	for _, msg := range messages {
		_ = msg.Ack() // or else they come again, which does no harm
	}
	if len(messages) < maxFetch {
		jobs.Pause(ctx, max(c.MinRest, min(10*time.Since(start), maxRest)))
	}
}
