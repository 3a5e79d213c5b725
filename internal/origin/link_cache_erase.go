package origin

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/link"
)

// keysPerScan is how many of Redis's keys one round trip looks through.
const keysPerScan = 1000

// EraseFromOtherEpochs deletes the erased links' records that other epochs have left in Redis. Nothing reads or
// replaces such records, so they would stay until they expire.
func (r *LinkCache) EraseFromOtherEpochs(ctx context.Context, epoch string, isErased func(link.Record) bool) error {
	erase := func(ctx context.Context, node redis.Cmdable) error {
		for cursor := uint64(0); ; {
			keys, next, err := node.Scan(ctx, cursor, redisKey("*", "*/*"), keysPerScan).Result()
			if err != nil {
				return err
			}
			keys = slices.DeleteFunc(keys, func(key string) bool { return strings.HasPrefix(key, redisKey(epoch, "")) })
			if err := deleteErased(ctx, node, keys, isErased); err != nil || next == 0 {
				return err
			}
			cursor = next
		}
	}
	client := backend.ClientOf(r.redis)
	if cluster, ok := client.(*redis.ClusterClient); ok {
		return cluster.ForEachMaster(
			ctx,
			func(ctx context.Context, node *redis.Client) error { return erase(ctx, node) },
		)
	}
	return erase(ctx, client)
}

func deleteErased(ctx context.Context, node redis.Cmdable, keys []string, isErased func(link.Record) bool) error {
	pipe := node.Pipeline()
	replies := make([]*redis.StringCmd, len(keys))
	for i, key := range keys {
		replies[i] = pipe.Get(ctx, key)
	}
	_, _ = pipe.Exec(ctx) // Each reply carries its own error.
	for i, reply := range replies {
		if err := reply.Err(); err != nil && !errors.Is(err, redis.Nil) {
			return err
		}
		var rec link.Record
		_, body, _ := strings.Cut(reply.Val(), " ")
		if json.Unmarshal([]byte(body), &rec) == nil && isErased(rec) {
			pipe.Del(ctx, keys[i])
		}
	}
	_, err := pipe.Exec(ctx)
	return err
}
