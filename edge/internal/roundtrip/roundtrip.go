// Package roundtrip makes an edge's timeouts follow its distance from the origin.
package roundtrip

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// A call on a new connection takes about four round trips: for TCP, for TLS, for the request, and for slow start.
	roundTripsPerCall = 4
	// maxAllowance keeps a visitor's wait below nginx's timeout for the agent.
	maxAllowance = 6 * time.Second
	// smoothing is the weight of the past against one new sample, as in TCP (RFC 6298).
	smoothing = 8
)

// An Estimator smooths the measured times of round trips. It is safe for concurrent use. A nil Estimator stands for an
// origin that is close by.
type Estimator struct{ smoothed atomic.Int64 }

// Observe adds one measurement. Of two concurrent calls, one may be lost.
func (e *Estimator) Observe(sample time.Duration) {
	if old := e.Get(); old > 0 {
		sample = old + (sample-old)/smoothing
	}
	e.smoothed.Store(int64(sample))
}

// Get returns the smoothed time, or zero before the first measurement.
func (e *Estimator) Get() time.Duration {
	if e == nil {
		return 0
	}
	return time.Duration(e.smoothed.Load())
}

// Timeout returns the timeout of a call that the origin itself may take the given time for.
func (e *Estimator) Timeout(atOrigin time.Duration) time.Duration {
	return atOrigin + min(roundTripsPerCall*e.Get(), maxAllowance)
}

// WithTimeout is [context.WithTimeout] with [Estimator.Timeout].
func (e *Estimator) WithTimeout(ctx context.Context, atOrigin time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, e.Timeout(atOrigin))
}
