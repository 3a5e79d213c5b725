package origin_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/origin"
	"github.com/edgelink/edgelink/internal/testbed"
)

func TestRedisKeepsTheNewestRecordInAnyOrderOfWrites(t *testing.T) {
	bed, err := testbed.Open(t.TempDir(), "")
	require.NoError(t, err)
	defer bed.Close()
	server, err := bed.StartRedis(t.Context())
	require.NoError(t, err)
	redis, err := backend.RedisConfig{URL: server.URL}.Open(10 * time.Second)
	require.NoError(t, err)
	defer redis.Close()

	cache := origin.NewLinkCache(redis)

	key := link.Key{Domain: 1, Code: "活动"}
	made := link.Record{Key: key, Seq: 9, ID: 9, URL: "https://example.com/?a&b"}
	deleted := link.Record{Key: key, Seq: 10}
	again := link.Record{Key: key, Seq: 1 << 40, ID: 1 << 40, URL: "https://example.com/again"}
	steps := [][2]link.Record{{made, made}, {deleted, deleted}, {made, deleted}, {again, again}, {deleted, again}}
	for _, step := range steps {
		require.NoError(t, cache.Put(t.Context(), "one", step[:1]))
		found, err := cache.Get(t.Context(), "one", link.Key{Domain: 1, Code: "other"}, key)
		require.NoError(t, err)
		assert.Equal(t, map[link.Key]link.Record{key: step[1]}, found)
	}

	found, err := cache.Get(t.Context(), "another", key)
	require.NoError(t, err)
	assert.Empty(t, found, "epochs are apart")
}
