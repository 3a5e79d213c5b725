// Package ratelimit is the one rate limiter of edges and control planes. They
// share their counts through Redis, and each keeps to the limits by itself when
// there is none or it does not answer.
package ratelimit

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/maypok86/otter/v2"
	"golang.org/x/time/rate"

	"github.com/edgelink/edgelink/internal/backend"
	"github.com/edgelink/edgelink/internal/cache"
)

const (
	redisTimeout = 150 * time.Millisecond
	// After a failure, Redis is left alone for so long.
	redisRest = time.Second
	// Past maxBuckets, the least used are forgotten and so filled.
	maxBuckets = 50_000
)

// A Bucket holds a minute's or else a day's worth of turns, and refills evenly.
type Bucket struct {
	// Name says what is counted, and for whom. Redis sees only its hash.
	Name              string
	PerMinute, PerDay int
}

func (b Bucket) limit() redis_rate.Limit {
	if b.PerDay > 0 {
		return redis_rate.Limit{Rate: b.PerDay, Burst: b.PerDay, Period: 24 * time.Hour}
	}
	return redis_rate.PerMinute(b.PerMinute)
}

// key gives a bucket whose size is changed a fresh start.
func (b Bucket) key() string {
	sum := sha256.Sum256([]byte(strconv.Itoa(b.PerMinute-b.PerDay) + " " + b.Name))
	return hex.EncodeToString(sum[:12])
}

// A Limiter is safe for concurrent use.
type Limiter struct {
	shared *backend.Redis
	local  cache.Of[string, *rate.Limiter]
	// failed is when Redis last did, in Unix nanoseconds.
	failed atomic.Int64
}

// New returns a limiter. redis may be nil.
func New(redis *backend.Redis) *Limiter {
	return &Limiter{shared: redis, local: otter.Must(&otter.Options[string, *rate.Limiter]{MaximumSize: maxBuckets})}
}

// TakeAll takes n turns from each bucket or, if one has too few, from none. Then it
// returns that bucket, and how long to wait for them.
func (l *Limiter) TakeAll(ctx context.Context, n int, buckets ...Bucket) (short Bucket, wait time.Duration) {
	for i, b := range buckets {
		if wait := l.take(ctx, b, n); wait > 0 {
			l.Refund(ctx, n, buckets[:i]...)
			return b, wait
		}
	}
	return Bucket{}, 0
}

// Refund puts back turns that were taken for something that is not to count.
func (l *Limiter) Refund(ctx context.Context, n int, buckets ...Bucket) {
	for _, b := range buckets {
		l.take(ctx, b, -n)
	}
}

func (l *Limiter) take(ctx context.Context, b Bucket, n int) time.Duration {
	limit := b.limit()
	key := b.key()
	now := time.Now()
	refill := limit.Period / time.Duration(limit.Rate)
	local, _ := l.local.ComputeIfAbsent(
		key,
		func() (*rate.Limiter, bool) { return rate.NewLimiter(rate.Every(refill), limit.Burst), false },
	)
	if !local.AllowN(now, n) {
		return max(1, time.Duration((float64(n)-local.TokensAt(now))*float64(refill)))
	}
	if l.shared == nil || now.UnixNano()-l.failed.Load() < int64(redisRest) {
		return 0
	}
	// Hanging up must not be a way past Redis.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), redisTimeout)
	defer cancel()
	res, err := redis_rate.NewLimiter(backend.ClientOf(l.shared)).AllowN(ctx, key, limit, n)
	if err != nil {
		l.failed.Store(time.Now().UnixNano())
	} else if res.RetryAfter > 0 {
		local.AllowN(now, -n)
		return res.RetryAfter
	}
	return 0
}
