// Package ratelimit is the token-bucket rate limiter of edges and control planes. Processes share their
// buckets through Redis. If there is no Redis or it does not answer, each process enforces the limits on its own.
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
	// redisBackoff is how long Redis is skipped after a failure.
	redisBackoff = time.Second
	// Beyond maxBuckets, the least used local buckets are evicted, which refills them.
	maxBuckets = 50_000
)

// A Bucket is a token bucket that refills at a steady rate. Its size is PerDay if that is set, and otherwise PerMinute.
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

// key returns the bucket's storage key. It depends on the size, so a bucket whose limit is changed starts full.
func (b Bucket) key() string {
	sum := sha256.Sum256([]byte(strconv.Itoa(b.PerMinute-b.PerDay) + " " + b.Name))
	return hex.EncodeToString(sum[:12])
}

// A Limiter is safe for concurrent use.
type Limiter struct {
	shared *backend.Redis
	local  cache.Of[string, *rate.Limiter]
	// lastFailure is the time of Redis's last failure, in Unix nanoseconds.
	lastFailure atomic.Int64
}

// New returns a limiter. redis may be nil.
func New(redis *backend.Redis) *Limiter {
	return &Limiter{shared: redis, local: otter.Must(&otter.Options[string, *rate.Limiter]{MaximumSize: maxBuckets})}
}

// TakeAll takes n tokens from every bucket. If a bucket has too few, it takes none, and returns
// that bucket and how long to wait for its tokens.
func (l *Limiter) TakeAll(ctx context.Context, n int, buckets ...Bucket) (short Bucket, wait time.Duration) {
	for i, b := range buckets {
		if wait := l.take(ctx, b, n); wait > 0 {
			l.Refund(ctx, n, buckets[:i]...)
			return b, wait
		}
	}
	return Bucket{}, 0
}

// Refund returns n tokens to each bucket, for an action that should not count after all.
func (l *Limiter) Refund(ctx context.Context, n int, buckets ...Bucket) {
	for _, b := range buckets {
		l.take(ctx, b, -n)
	}
}

// take takes n tokens from the local bucket, and then from the shared one. It returns zero on success,
// and otherwise how long to wait. A negative n returns tokens.
func (l *Limiter) take(ctx context.Context, b Bucket, n int) time.Duration {
	limit := b.limit()
	key := b.key()
	now := time.Now()
	refill := limit.Period / time.Duration(limit.Rate)
	newBucket := func() (*rate.Limiter, bool) { return rate.NewLimiter(rate.Every(refill), limit.Burst), false }
	local, _ := l.local.ComputeIfAbsent(key, newBucket)
	if !local.AllowN(now, n) {
		return max(1, time.Duration((float64(n)-local.TokensAt(now))*float64(refill)))
	}
	if l.shared == nil || now.UnixNano()-l.lastFailure.Load() < int64(redisBackoff) {
		return 0
	}
	// Ignore cancellation, so that a client cannot bypass the shared limit by disconnecting.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), redisTimeout)
	defer cancel()
	res, err := redis_rate.NewLimiter(backend.ClientOf(l.shared)).AllowN(ctx, key, limit, n)
	if err != nil {
		l.lastFailure.Store(time.Now().UnixNano())
	} else if res.RetryAfter > 0 {
		local.AllowN(now, -n)
		return res.RetryAfter
	}
	return 0
}
