package clicks

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/wire"
)

func TestAScanWorksInSlicesGoesOnAfterAFailureAndRedactsOnlyMatches(t *testing.T) {
	const (
		stored = maxMessagesPerScan + 20
		erased = maxMessagesPerScan + 10
	)
	s := newTestStream(t, stored)
	idle := jetstream.ConsumerConfig{Durable: AggregatorName, DeliverPolicy: jetstream.DeliverNewPolicy}
	_, err := s.js.CreateConsumer(t.Context(), streamName, idle)
	require.NoError(t, err)
	var read, redacted int
	errDatabase := errors.New("the database is down")
	scan := Scan{
		Since: time.Now().Add(-time.Hour),
		Matches: func(_ context.Context, b *wire.ClickBatch) (bool, error) {
			read++
			return b.Links[0].ID == erased, nil
		},
		Redact: func(context.Context, ...Delivery) ([]Delivery, error) {
			redacted++
			if redacted == 1 {
				return nil, errDatabase
			}
			return []Delivery{{Data: batchOf(0)}}, nil
		},
	}
	// On a busy machine a read of the stream may time out. The scan then goes on, as it does in an erasure's next step.
	timeouts := 0
	step := func() (more bool, err error) {
		more, err = s.Redact(t.Context(), &scan)
		if errors.Is(err, context.DeadlineExceeded) && timeouts < 2 {
			timeouts++
			return true, nil
		}
		return more, err
	}
	finish := func() error {
		for {
			if more, err := step(); !more {
				return err
			}
		}
	}

	more, err := step()
	require.NoError(t, err)
	assert.True(t, more)
	require.ErrorIs(t, finish(), errDatabase)
	assert.EqualValues(t, erased-1, scan.Position)
	require.NoError(t, finish())
	require.NoError(t, finish(), "a finished scan can be repeated")

	assert.Equal(t, 2, redacted)
	assert.Equal(t, stored+2, read, "only the failed message is read twice, and its copy is read too")
}
