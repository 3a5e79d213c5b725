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
	// probeTimeout is shorter than the usual timeout of a health check or a scrape.
	probeTimeout = 1500 * time.Millisecond
	// probeEvery bounds the writes that callers of /readyz, who need no key, can cause.
	probeEvery = time.Second
)

// probeRow is written only by the write probe, so that in MySQL the probe waits for no other work.
const probeRow jobs.Checkpoint[int64] = "write probe"

// A writeProbe caches whether the database accepted the last trial write.
type writeProbe struct {
	mu  sync.Mutex
	at  time.Time
	err error
}

// Ready returns nil if the control plane can accept writes. Its errors contain no details, because anybody may read
// them.
func (m *Monitor) Ready(ctx context.Context) error {
	if m.DB.PingContext(ctx) != nil {
		return errors.New("the database does not answer")
	}
	if m.probeWrite(ctx) != nil {
		return errors.New(wire.DatabaseNotWritable)
	}
	return nil
}

// probeWrite returns the outcome of a recent trial write.
func (m *Monitor) probeWrite(ctx context.Context) error {
	p := &m.writes
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.at) > probeEvery {
		// The outcome is shared, so a caller that disconnects must not cancel the probe.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeTimeout)
		defer cancel()
		p.err = m.DB.ProbeWrite(ctx, func(ctx context.Context) error {
			return probeRow.Set(ctx, m.DB, time.Now().UnixMilli())
		})
		p.at = time.Now()
	}
	return p.err
}
