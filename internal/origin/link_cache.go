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

// Redis is the cache that all edges share. A value is a record's sequence, a
// space and its JSON. Redis may lose or resurrect any value at any time, so a
// reader must judge the sequence.
type LinkCache struct{ redis *backend.Redis }

// NewLinkCache x.
func NewLinkCache(r *backend.Redis) *LinkCache { return &LinkCache{redis: r} }

// lifetime is 7 days, give or take half a day, so that a campaign's links do
// not all expire together.
func lifetime() time.Duration {
	const day = 24 * time.Hour
	return (7*day - day/2 + rand.N(day)).Truncate(time.Second)
}

// redisKey keeps the records of each version from the programs of the others.
func redisKey(epoch, name string) string {
	return "el:" + epoch + ":" + strconv.Itoa(wire.Version) + ":" + name
}

// Get returns the records that it finds, and renews their lifetimes. A value that cannot be read
// is a miss. In a cluster, some may be found beside an error.
func (r *LinkCache) Get(ctx context.Context, epoch string, keys ...link.Key) (map[link.Key]link.Record, error) {
	pipe := backend.ClientOf(r.redis).Pipeline()
	replies := make([]*redis.StringCmd, len(keys))
	for i, key := range keys {
		replies[i] = pipe.GetEx(ctx, redisKey(epoch, key.String()), lifetime())
	}
	_, _ = pipe.Exec(ctx) // each reply has its own error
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
				run(ctx, p, []string{redisKey(epoch, rec.Key.String())}, value, int64(lifetime().Seconds()))
			}
			return nil
		})
		return err
	}
	err := put(setIfNewer.EvalSha)
	if redis.HasErrorPrefix(err, "NOSCRIPT") { // a server that is new has never seen it
		err = put(setIfNewer.Eval)
	}
	if err != nil {
		return fmt.Errorf("write Redis: %w", err)
	}
	return nil
}

// Cursor returns the sequence up to which Redis has been given the change log.
// It lives in Redis so that a Redis that goes back in time takes it along.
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

// Head returns the position that was last given to [Redis.SetHead], or the zero position.
func (r *LinkCache) Head(ctx context.Context, epoch string) (head wire.Position, _ error) {
	text, err := backend.ClientOf(r.redis).Get(ctx, redisKey(epoch, "head")).Bytes()
	if err != nil && !errors.Is(err, redis.Nil) {
		return head, fmt.Errorf("read Redis: %w", err)
	}
	_ = json.Unmarshal(text, &head) // A value that cannot be read is a miss.
	return head, nil
}

// SetHead notes the head of the log before its changes are written to Redis. If the
// database then loses those changes, the note shows that Redis must not be used again.
func (r *LinkCache) SetHead(ctx context.Context, head wire.Position) error {
	if err := backend.ClientOf(r.redis).
		Set(ctx, redisKey(head.Epoch, "head"), plainjson.Encode(head), lifetime()).
		Err(); err != nil {
		return fmt.Errorf("write Redis: %w", err)
	}
	return nil
}

// SetCursor stores what [Redis.Cursor] returns.
func (r *LinkCache) SetCursor(ctx context.Context, epoch string, seq int64) error {
	if err := backend.ClientOf(r.redis).Set(ctx, redisKey(epoch, "cursor"), seq, lifetime()).Err(); err != nil {
		return fmt.Errorf("write Redis: %w", err)
	}
	return nil
}
