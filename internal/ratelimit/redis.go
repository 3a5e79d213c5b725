package ratelimit

import (
	"context"
	"time"

	"github.com/go-redis/redis_rate/v10"

	"github.com/edgelink/edgelink/internal/backend"
)

const redisTimeout = 150 * time.Millisecond

type redisBuckets struct{ redis *backend.Redis }

// InRedis returns the buckets that a Redis holds, or nil if redis is nil.
func InRedis(redis *backend.Redis) Shared {
	if redis == nil {
		return nil
	}
	return redisBuckets{redis}
}

func (r redisBuckets) Take(ctx context.Context, n int, buckets []Bucket) (short Bucket, wait time.Duration, _ error) {
	for i, b := range buckets {
		wait, err := r.takeFrom(ctx, b, n)
		if err != nil {
			return Bucket{}, 0, err
		}
		if wait > 0 && n > 0 {
			_, _, _ = r.Take(ctx, -n, buckets[:i]) // Tokens that cannot be returned come back with time.
			return b, wait, nil
		}
	}
	return Bucket{}, 0, nil
}

func (r redisBuckets) takeFrom(ctx context.Context, b Bucket, n int) (wait time.Duration, _ error) {
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	res, err := redis_rate.NewLimiter(backend.ClientOf(r.redis)).AllowN(ctx, b.key(), b.limit(), n)
	if err != nil {
		return 0, err
	}
	return res.RetryAfter, nil
}
