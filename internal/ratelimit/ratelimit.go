// Package ratelimit is the one rate limiter of edges and control planes. They
// share their counts through Redis, and each keeps to the limits by itself when
// there is none or it does not answer.
package ratelimit

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/maypok86/otter/v2"
	"golang.org/x/time/rate"

	"github.com/edgelink/edgelink/internal/origin"
)

const (
	redisTimeout = 150 * time.Millisecond
	// Past maxBuckets, the least used are forgotten and so filled.
	maxBuckets = 50_000
)

// A Bucket holds a minute's worth of turns, and refills evenly.
type Bucket struct {
	// Name says what is counted, and for whom. Redis sees only its hash.
	Name      string
	PerMinute int
}

func (b Bucket) key() string {
	sum := sha256.Sum256([]byte(b.Name))
	return hex.EncodeToString(sum[:12])
}

// A Limiter is safe for concurrent use.
type Limiter struct {
	shared *redis_rate.Limiter
	local  *otter.Cache[string, *rate.Limiter]
}

// New returns a limiter. redis may be nil.
func New(redis *origin.Redis) *Limiter {
	l := &Limiter{local: otter.Must(&otter.Options[string, *rate.Limiter]{MaximumSize: maxBuckets})}
	if redis != nil {
		l.shared = redis_rate.NewLimiter(redis.Client())
	}
	return l
}

// Take takes a turn and returns zero, or else returns how long to wait for one.
func (l *Limiter) Take(ctx context.Context, b Bucket) time.Duration { return l.take(ctx, b, 1) }

// Refund puts back a turn that was taken for something that is not to count.
func (l *Limiter) Refund(ctx context.Context, b Bucket) { l.take(ctx, b, -1) }

func (l *Limiter) take(ctx context.Context, b Bucket, n int) time.Duration {
	key, refill := b.key(), time.Minute/time.Duration(b.PerMinute)
	local, _ := l.local.ComputeIfAbsent(key, func() (*rate.Limiter, bool) { return rate.NewLimiter(rate.Every(refill), b.PerMinute), false })
	if !local.AllowN(time.Now(), n) {
		return refill
	}
	if l.shared == nil {
		return 0
	}
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	if res, err := l.shared.AllowN(ctx, key, redis_rate.PerMinute(b.PerMinute), n); err == nil && res.RetryAfter > 0 {
		return res.RetryAfter
	}
	return 0
}
