package origin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/plainjson"
	"github.com/edgelink/edgelink/internal/wire"
)

// A LinkCache is the cache of link records in Redis, which all edges share. A value is the record's
// sequence number, a space and the record's JSON. Redis may lose a value or bring back an old one
// at any time, so a reader must check that a record's sequence number is recent enough.
type LinkCache struct{ redis *backend.Redis }

// NewLinkCache returns the link cache in the given Redis.
func NewLinkCache(r *backend.Redis) *LinkCache { return &LinkCache{redis: r} }

// jitteredTTL returns a TTL of 7 days with half a day of jitter either way, so that a campaign's links
// do not all expire together.
func jitteredTTL() time.Duration {
	const day = 24 * time.Hour
	return (7*day - day/2 + rand.N(day)).Truncate(time.Second)
}

// redisKey returns a key that includes the epoch and the format version, so that programs of different
// versions never read each other's records.
func redisKey(epoch, name string) string {
	return "el:" + epoch + ":" + strconv.Itoa(wire.Version) + ":" + name
}

// Get returns the records that it finds, and renews their TTLs. A value that cannot be decoded is a miss.
// With Redis Cluster, Get may return some records together with an error.
func (r *LinkCache) Get(ctx context.Context, epoch string, keys ...link.Key) (map[link.Key]link.Record, error) {
	pipe := backend.ClientOf(r.redis).Pipeline()
	replies := make([]*redis.StringCmd, len(keys))
	for i, key := range keys {
		replies[i] = pipe.GetEx(ctx, redisKey(epoch, key.String()), jitteredTTL())
	}
	_, _ = pipe.Exec(ctx) // Each reply carries its own error.
	found := make(map[link.Key]link.Record, len(keys))
	var failure error
	for i, reply := range replies {
		var rec link.Record
		_, body, _ := strings.Cut(reply.Val(), " ")
		if err := reply.Err(); err != nil && !errors.Is(err, redis.Nil) {
			failure = fmt.Errorf("read Redis: %w", err)
		} else if json.Unmarshal([]byte(body), &rec) == nil && rec.Key == keys[i] {
			found[rec.Key] = rec
		}
	}
	return found, failure
}

var setIfNewer = redis.NewScript(`
local held = tonumber(string.match(redis.call('GET', KEYS[1]) or '', '^%d+'))
if not held or held <= tonumber(string.match(ARGV[1], '^%d+')) then
  redis.call('SET', KEYS[1], ARGV[1], 'EX', ARGV[2])
end
return 0`)

// Put stores each record unless Redis holds a newer one. A deletion is stored
// like any record, so that a slow writer cannot bring the link back.
func (r *LinkCache) Put(ctx context.Context, epoch string, records []link.Record) error {
	put := func(run func(context.Context, redis.Scripter, []string, ...any) *redis.Cmd) error {
		_, err := backend.ClientOf(r.redis).Pipelined(ctx, func(p redis.Pipeliner) error {
			for _, rec := range records {
				value := strconv.FormatInt(rec.Seq, 10) + " " + string(plainjson.Encode(rec))
				run(ctx, p, []string{redisKey(epoch, rec.Key.String())}, value, int64(jitteredTTL().Seconds()))
			}
			return nil
		})
		return err
	}
	err := put(setIfNewer.EvalSha)
	if redis.HasErrorPrefix(err, "NOSCRIPT") { // A newly started server does not have the script yet.
		err = put(setIfNewer.Eval)
	}
	if err != nil {
		return fmt.Errorf("write Redis: %w", err)
	}
	return nil
}

// Cursor returns the sequence number up to which the change log has been written to Redis. The cursor is
// stored in Redis itself, so that if Redis reverts to an earlier state, the cursor reverts with it.
func (r *LinkCache) Cursor(ctx context.Context, epoch string) (seq int64, found bool, err error) {
	seq, err = backend.ClientOf(r.redis).Get(ctx, redisKey(epoch, "cursor")).Int64()
	if errors.Is(err, redis.Nil) {
		return 0, false, nil
	}
	if err != nil {
		return 0, false, fmt.Errorf("read Redis: %w", err)
	}
	return seq, true, nil
}

// Head returns the position that was last given to [LinkCache.SetHead], or the zero position.
func (r *LinkCache) Head(ctx context.Context, epoch string) (head wire.Position, _ error) {
	text, err := backend.ClientOf(r.redis).Get(ctx, redisKey(epoch, "head")).Bytes()
	if err != nil && !errors.Is(err, redis.Nil) {
		return head, fmt.Errorf("read Redis: %w", err)
	}
	_ = json.Unmarshal(text, &head) // A value that cannot be read is a miss.
	return head, nil
}

// SetHead records the head of the log before its changes are written to Redis. If the database later
// loses those changes, the recorded head shows that this epoch's records in Redis must not be used again.
func (r *LinkCache) SetHead(ctx context.Context, head wire.Position) error {
	key := redisKey(head.Epoch, "head")
	err := backend.ClientOf(r.redis).Set(ctx, key, plainjson.Encode(head), jitteredTTL()).Err()
	if err != nil {
		return fmt.Errorf("write Redis: %w", err)
	}
	return nil
}

// SetCursor stores what [LinkCache.Cursor] returns.
func (r *LinkCache) SetCursor(ctx context.Context, epoch string, seq int64) error {
	if err := backend.ClientOf(r.redis).Set(ctx, redisKey(epoch, "cursor"), seq, jitteredTTL()).Err(); err != nil {
		return fmt.Errorf("write Redis: %w", err)
	}
	return nil
}
