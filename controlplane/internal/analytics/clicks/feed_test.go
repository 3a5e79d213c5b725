package clicks

import (
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/wire"
)

// newTestStream returns a stream on a NATS server in this process. Its message n is batchOf(n), up to a number.
func newTestStream(t *testing.T, messages int64) *Stream {
	srv, err := server.NewServer(
		&server.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir()},
	)
	require.NoError(t, err)
	srv.Start()
	t.Cleanup(srv.Shutdown)
	nc, err := nats.Connect("", nats.InProcessServer(srv))
	require.NoError(t, err)
	t.Cleanup(nc.Close)
	cfg := StreamConfig{Epoch: func() string { return "" }, MaxAge: time.Hour, MaxBytes: 16 << 20}
	s, err := NewStream(nc, cfg, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	_, err = s.ensure(t.Context())
	require.NoError(t, err)
	for n := range messages {
		_, err := s.js.Publish(t.Context(), wire.ClicksSubject, batchOf(n+1))
		require.NoError(t, err)
	}
	return s
}

// batchOf returns an encoded batch that has one link.
func batchOf(linkID int64) []byte {
	batch := wire.ClickBatch{LogID: "log", Links: []wire.ClickedLink{{ID: linkID, Target: "https://example.com/"}}}
	return batch.Encode()
}

func TestAReaderOfThePastGetsABatchThatAnErasureHasMovedButNoNewOne(t *testing.T) {
	const stored = 50
	s := newTestStream(t, stored)
	r := &Reader{feed: &Feed{stream: s}}
	require.NoError(t, r.connect(t.Context(), ReadRequest{Past: true}))

	s.PublishCounted(t.Context(), batchOf(stored+1))
	require.NoError(t, s.replace(t.Context(), 40, batchOf(40)))

	var read []int64
	for r.More() {
		data, err := r.receive(t.Context())
		require.NoError(t, err)
		if batch, err := wire.DecodeClicks(data); err == nil {
			read = append(read, batch.Links[0].ID)
		}
	}
	assert.Len(t, read, stored)
	assert.Contains(t, read, int64(40))
}
