package spool

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/edgelink/edgelink/internal/datadir"
	"github.com/edgelink/edgelink/internal/retrylog"
)

// The disk gets a test write every probeEvery, and on every poll while fewer than lowFreeBytes are free.
const (
	probeEvery   = time.Second
	lowFreeBytes = 1 << 20
)

// DiskFull reports whether the last test write failed, which means that log lines are being lost.
func (s *Spool) DiskFull() bool { return s.diskFull.Load() }

// checkDisk tests whether the log can be written, and counts the clicks lost while it cannot. nginx cannot report a
// failed write itself, because its error log is on the same disk.
func (s *Spool) checkDisk(ctx context.Context, retries *retrylog.Logger) {
	now := time.Now()
	if now.Sub(s.probed) > probeEvery || !datadir.HasRoom(s.cfg.Dir, lowFreeBytes, 1) {
		s.probed = now
		err := datadir.Probe(s.cfg.Dir)
		// Running out of file descriptors says nothing about the disk.
		if !errors.Is(err, syscall.EMFILE) {
			s.diskFull.Store(err != nil)
			retries.Record(ctx, err)
		}
	}
	if s.audit != nil {
		s.dropped.Add(s.audit.countLost(ctx, now.Unix(), s.DiskFull()))
	}
}
