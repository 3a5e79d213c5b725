package spool

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/edgelink/edgelink/internal/datadir"
	"github.com/edgelink/edgelink/internal/retrylog"
)

// The disk is given a trial write every probeEvery, and at each turn while it has less than littleRoom free.
const (
	probeEvery = time.Second
	littleRoom = 1 << 20
)

// DiskFull reports whether the last trial write failed, so that lines are being lost.
func (s *Spool) DiskFull() bool { return s.diskFull.Load() }

// watchDisk finds out whether the log can be written. nginx tells nobody when it cannot: its complaint would
// go to the same disk.
func (s *Spool) watchDisk(ctx context.Context, report *retrylog.Logger) {
	now := time.Now()
	if now.Sub(s.probed) > probeEvery || !datadir.HasRoom(s.cfg.Dir, littleRoom, 1) {
		s.probed = now
		// Being out of descriptors says nothing about the disk.
		if err := datadir.Probe(s.cfg.Dir); !errors.Is(err, syscall.EMFILE) {
			s.diskFull.Store(err != nil)
			report.Record(ctx, err)
		}
	}
	if s.audit != nil {
		s.dropped.Add(s.audit.settle(ctx, now.Unix(), s.DiskFull()))
	}
}
