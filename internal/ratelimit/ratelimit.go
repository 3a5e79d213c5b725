// Package ratelimit is the token-bucket rate limiter of edges and control planes. Processes share their
// buckets through Redis, and a joined edge through a control plane. If that does not answer, each process enforces the
// limits on its own.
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

	"github.com/edgelink/edgelink/internal/cache"
)

const (
	// sharedBackoff is how long the shared buckets are skipped after a failure.
	sharedBackoff = time.Second
	// Beyond maxBuckets, the least used local buckets are evicted, which refills them.
	maxBuckets = 50_000
)

// A Bucket is a token bucket that refills at a steady rate. Its size is PerDay if that is set, and otherwise PerMinute.
type Bucket struct {
	// Name says what is counted, and for whom. Redis sees only its hash.
	Name      string `json:"name"`
	PerMinute int    `json:"per_minute,omitempty"`
	PerDay    int    `json:"per_day,omitempty"`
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

// Shared holds the buckets that several processes share.
type Shared interface {
	// Take takes n tokens from every bucket, or returns them if n is negative. If a bucket has too few, it takes none,
	// and returns that bucket and how long to wait for its tokens.
	Take(ctx context.Context, n int, buckets []Bucket) (short Bucket, wait time.Duration, _ error)
}

// A Limiter is safe for concurrent use.
type Limiter struct {
	shared Shared
	local  cache.Of[string, *rate.Limiter]
	// lastFailure is when the shared buckets last failed, in Unix nanoseconds.
	lastFailure atomic.Int64
}

// New returns a limiter. shared may be nil.
func New(shared Shared) *Limiter {
	return &Limiter{shared: shared, local: otter.Must(&otter.Options[string, *rate.Limiter]{MaximumSize: maxBuckets})}
}

// TakeAll takes n tokens from every bucket, first locally and then from the shared ones. If a bucket has too few, it
// takes none, and returns that bucket and how long to wait for its tokens.
func (l *Limiter) TakeAll(ctx context.Context, n int, buckets ...Bucket) (short Bucket, wait time.Duration) {
	for i, b := range buckets {
		if wait := l.takeLocal(b, n); wait > 0 {
			l.refundLocal(n, buckets[:i])
			return b, wait
		}
	}
	short, wait = l.takeShared(ctx, n, buckets)
	if wait > 0 {
		l.refundLocal(n, buckets)
	}
	return short, wait
}

// Refund returns n tokens to each bucket, for an action that should not count after all.
func (l *Limiter) Refund(ctx context.Context, n int, buckets ...Bucket) {
	l.refundLocal(n, buckets)
	l.takeShared(ctx, -n, buckets)
}

func (l *Limiter) refundLocal(n int, buckets []Bucket) {
	for _, b := range buckets {
		l.takeLocal(b, -n)
	}
}

// takeLocal returns zero on success, and otherwise how long to wait. A negative n returns tokens.
func (l *Limiter) takeLocal(b Bucket, n int) time.Duration {
	limit := b.limit()
	now := time.Now()
	refill := limit.Period / time.Duration(limit.Rate)
	newBucket := func() (*rate.Limiter, bool) { return rate.NewLimiter(rate.Every(refill), limit.Burst), false }
	local, _ := l.local.ComputeIfAbsent(b.key(), newBucket)
	if local.AllowN(now, n) {
		return 0
	}
	return max(1, time.Duration((float64(n)-local.TokensAt(now))*float64(refill)))
}

func (l *Limiter) takeShared(ctx context.Context, n int, buckets []Bucket) (short Bucket, wait time.Duration) {
	if l.shared == nil || len(buckets) == 0 || time.Now().UnixNano()-l.lastFailure.Load() < int64(sharedBackoff) {
		return Bucket{}, 0
	}
	// Ignore cancellation, so that a client cannot bypass the shared limit by disconnecting.
	short, wait, err := l.shared.Take(context.WithoutCancel(ctx), n, buckets)
	if err != nil {
		l.lastFailure.Store(time.Now().UnixNano())
		return Bucket{}, 0
	}
	return short, wait
}
