// Package clicks owns single clicks: the stream in JetStream that holds them for
// a while, its readers, and the copy to ClickHouse.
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

// A Stream is the clicks that edges have shipped. It may lose them, or have them
// twice.
type Stream struct {
	js  jetstream.JetStream
	log *slog.Logger
	cfg StreamConfig
	// setUp is held to make the stream or a consumer. NATS has a data race between
	// updating the one and adding the other.
	setUp sync.Mutex
}

// StreamConfig is the settings of the stream.
type StreamConfig struct {
	// Epoch returns the database's epoch, which changes when the database has lost commits.
	Epoch func() string
	// Past these, the oldest clicks go.
	MaxAge   time.Duration
	MaxBytes int64
	// Replicas is zero to leave them as they are.
	Replicas int
}

// NewStream returns the stream. It is made by its consumers, whenever it is missing.
func NewStream(nc *nats.Conn, cfg StreamConfig, log *slog.Logger) (*Stream, error) {
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(2*time.Second))
	return &Stream{js: js, log: log, cfg: cfg}, err
}

// PublishCounted shows the stream's readers a batch that is counted already. They may miss it.
func (s *Stream) PublishCounted(ctx context.Context, batch []byte) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if _, err := s.js.Publish(ctx, wire.ClicksSubject, batch); err != nil {
		s.log.Warn("clicks from a CDN's log are counted, but not among the single clicks", "error", err)
	}
}

// AggregatorName is that of the consumer that counts.
const AggregatorName = "aggregator"

// StreamState is how the stream stands.
type StreamState struct {
	Replicas int
	// Waiting is the batches that are not yet counted.
	Waiting int
}

// State asks NATS.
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
	return StreamState{stream.CachedInfo().Config.Replicas, int(info.NumPending) + info.NumAckPending}, nil
}

// AwaitCounted returns when the aggregator of this epoch has dealt with all that the stream holds now.
func (s *Stream) AwaitCounted(ctx context.Context) error {
	stream, err := s.js.Stream(ctx, streamName)
	if err != nil {
		return fmt.Errorf("find the stream of clicks: %w", err)
	}
	last := stream.CachedInfo().State.LastSeq
	for ok := true; ok; ok = loop.Sleep(ctx, 100*time.Millisecond) {
		aggregator, err := stream.Consumer(ctx, AggregatorName)
		if err != nil {
			return fmt.Errorf("find the consumer that counts clicks: %w", err)
		}
		info := aggregator.CachedInfo()
		idle := info.NumPending == 0 && info.NumAckPending == 0
		if info.Config.Description == s.cfg.Epoch() && (idle || info.AckFloor.Stream >= last) {
			return nil
		}
	}
	return ctx.Err()
}

// ensure keeps whatever else an operator has set on the stream.
func (s *Stream) ensure(ctx context.Context) (jetstream.Stream, error) {
	cfg := jetstream.StreamConfig{Name: streamName, Subjects: []string{wire.ClicksSubject}, Duplicates: time.Second}
	stream, err := s.js.Stream(ctx, streamName)
	if err == nil {
		cfg = stream.CachedInfo().Config
	} else if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, fmt.Errorf("find the stream of clicks, for which NATS must run with JetStream: %w", err)
	}
	if replicas := cmp.Or(
		s.cfg.Replicas,
		cfg.Replicas,
	); cfg.MaxAge != s.cfg.MaxAge || cfg.MaxBytes != s.cfg.MaxBytes ||
		cfg.Replicas != replicas {
		cfg.MaxAge = s.cfg.MaxAge
		cfg.MaxBytes = s.cfg.MaxBytes
		cfg.Replicas = replicas
		if stream, err = s.js.CreateOrUpdateStream(ctx, cfg); err != nil {
			return nil, fmt.Errorf("set up the stream of clicks with %d MiB: %w", s.cfg.MaxBytes>>20, err)
		}
	}
	return stream, nil
}
