package health

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/jobs"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// probeTimeout is shorter than a health check or a scrape waits.
	probeTimeout = 1500 * time.Millisecond
	// probeEvery bounds the writes that callers of /readyz, who need no key, can cause.
	probeEvery = time.Second
)

// probeRow is a row that only the write probe uses, so in MySQL the probe waits for no other work.
const probeRow jobs.Checkpoint[int64] = "write probe"

// A writeProbe remembers whether the database took the last trial write.
type writeProbe struct {
	mu  sync.Mutex
	at  time.Time
	err error
}

// Ready returns why the control plane cannot take writes, in words that anybody may read, or nil.
func (w *Monitor) Ready(ctx context.Context) error {
	if w.DB.PingContext(ctx) != nil {
		return errors.New("the database does not answer")
	}
	if w.probeWrite(ctx) != nil {
		return errors.New(wire.DatabaseNotWritable)
	}
	return nil
}

// probeWrite returns the outcome of a recent trial write.
func (w *Monitor) probeWrite(ctx context.Context) error {
	p := &w.writes
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.at) > probeEvery {
		// The outcome is shared, so a caller who hangs up must not spoil it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeTimeout)
		defer cancel()
		p.err = w.DB.ProbeWrite(ctx, func(ctx context.Context) error {
			return probeRow.Set(ctx, w.DB, time.Now().UnixMilli())
		})
		p.at = time.Now()
	}
	return p.err
}
