// Package clicks owns single clicks: the JetStream stream that holds them for a while, its durable consumers, the feed
// from which users read it, and the copy to ClickHouse.
package clicks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/wire"
)

const streamName = "EDGELINK_CLICKS"

// A Stream holds the click batches that edges have shipped. It may lose a batch, or hold one twice.
type Stream struct {
	js  jetstream.JetStream
	log *slog.Logger
	cfg StreamConfig
	// setupMu is held while the stream or a consumer is set up. NATS has a data race between updating a stream and
	// adding a consumer to it.
	setupMu sync.Mutex
}

// StreamConfig holds the settings of the stream.
type StreamConfig struct {
	// Epoch returns the database's epoch, which changes when the database has lost commits.
	Epoch func() string
	// Past MaxAge or MaxBytes, the stream drops its oldest clicks.
	MaxAge   time.Duration
	MaxBytes int64
	// Replicas is zero to leave the stream's number of replicas unchanged.
	Replicas int
}

// NewStream returns the stream. Its consumers and readers create it in NATS whenever it is missing.
func NewStream(nc *nats.Conn, cfg StreamConfig, log *slog.Logger) (*Stream, error) {
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(2*time.Second))
	return &Stream{js: js, log: log, cfg: cfg}, err
}

// PublishCounted publishes a batch that is already counted, for the stream's other readers. It is best effort: a
// failure is only logged.
func (s *Stream) PublishCounted(ctx context.Context, batch []byte) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if _, err := s.js.Publish(ctx, wire.ClicksSubject, batch); err != nil {
		s.log.Warn("clicks from a CDN's log were counted, but could not be published as single clicks", "error", err)
	}
}

// AggregatorName is the name of the consumer that counts clicks.
const AggregatorName = "aggregator"

// StreamState is the stream's replication and backlog.
type StreamState struct {
	Replicas int
	// Waiting is the number of batches that are not yet counted.
	Waiting int
}

// State asks NATS for the stream's state.
func (s *Stream) State(ctx context.Context) (StreamState, error) {
	stream, err := s.js.Stream(ctx, streamName)
	if err != nil {
		return StreamState{}, err
	}
	aggregator, err := stream.Consumer(ctx, AggregatorName)
	if err != nil {
		return StreamState{}, err
	}
	info := aggregator.CachedInfo()
	return StreamState{
		Replicas: stream.CachedInfo().Config.Replicas,
		Waiting:  int(info.NumPending) + info.NumAckPending,
	}, nil
}

// AwaitCounted waits until the aggregator of this epoch has handled all the batches that the stream holds now.
func (s *Stream) AwaitCounted(ctx context.Context) error { return s.awaitHandled(ctx, AggregatorName) }

// awaitHandled waits until a consumer of this epoch has handled all the batches that the stream holds now.
func (s *Stream) awaitHandled(ctx context.Context, name string) error {
	stream, err := s.js.Stream(ctx, streamName)
	if err != nil {
		return fmt.Errorf("find the stream of clicks: %w", err)
	}
	last := stream.CachedInfo().State.LastSeq
	for ok := true; ok; ok = loop.Sleep(ctx, 100*time.Millisecond) {
		consumer, err := stream.Consumer(ctx, name)
		if err != nil {
			return fmt.Errorf("find the consumer %s: %w", name, err)
		}
		info := consumer.CachedInfo()
		idle := info.NumPending == 0 && info.NumAckPending == 0
		if info.Config.Description == s.cfg.Epoch() && (idle || info.AckFloor.Stream >= last) {
			return nil
		}
	}
	return ctx.Err()
}

// ensure creates the stream, or updates its limits. It keeps any other settings that an operator has made.
func (s *Stream) ensure(ctx context.Context) (jetstream.Stream, error) {
	cfg := jetstream.StreamConfig{Name: streamName, Subjects: []string{wire.ClicksSubject}, Duplicates: time.Second}
	stream, err := s.js.Stream(ctx, streamName)
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, fmt.Errorf("find the stream of clicks, for which NATS must run with JetStream: %w", err)
	}
	if err == nil {
		cfg = stream.CachedInfo().Config
	}
	replicas := cmp.Or(s.cfg.Replicas, cfg.Replicas)
	if cfg.MaxAge == s.cfg.MaxAge && cfg.MaxBytes == s.cfg.MaxBytes && cfg.Replicas == replicas {
		return stream, nil
	}
	cfg.MaxAge = s.cfg.MaxAge
	cfg.MaxBytes = s.cfg.MaxBytes
	cfg.Replicas = replicas
	stream, err = s.js.CreateOrUpdateStream(ctx, cfg)
	if err != nil {
		return nil, fmt.Errorf("set up the stream of clicks with %d MiB: %w", s.cfg.MaxBytes>>20, err)
	}
	return stream, nil
}
