package hot

import (
	"context"
	"time"

	"github.com/edgelink/edgelink/internal/retrylog"
)

// diskCopy tracks the state of the set's journal file.
type diskCopy struct {
	journal
	// stale is true if the file lacks a change to the set's records, domains or bans.
	stale bool
	// failedAt is when the last write failed, and zero if it succeeded.
	failedAt time.Time
	// currentAt is the resolver's CurrentAt as it was last written to the file.
	currentAt time.Time
	failures  *retrylog.Logger
}

// syncDisk writes a delta to the journal, and reports whether a restart can no longer restore the state from before the
// delta. If the disk rejects writes, the file is kept for as long as it is accurate, and is then deleted.
func (s *Set) syncDisk(ctx context.Context, change delta) bool {
	d := &s.disk
	at := s.cfg.Resolver.Mark()
	currentAt := s.cfg.Resolver.CurrentAt()
	if at.Epoch == "" {
		return true
	}
	d.stale = d.stale || !change.empty()
	idle := d.file != nil && !d.stale && currentAt.Sub(d.currentAt).Abs() < s.cfg.SaveEvery
	if !idle && time.Since(d.failedAt) >= s.cfg.SaveEvery {
		write := d.append
		if d.file == nil || d.needsCompaction() {
			change = s.snapshot()
			write = d.rewrite
		}
		change.Position = at.Position
		change.Lost = at.Lost()
		change.CurrentAt = currentAt
		d.recordWrite(ctx, write(change), currentAt)
	}
	if d.stale && d.remove() == nil {
		d.stale = false
	}
	return !d.stale
}

func (d *diskCopy) recordWrite(ctx context.Context, err error, currentAt time.Time) {
	d.failures.Record(ctx, err)
	if err != nil {
		d.failedAt = time.Now()
		d.close() // The last line may be truncated, so nothing can be appended to it.
		return
	}
	d.failedAt = time.Time{}
	d.currentAt = currentAt
	d.stale = false
}

// Close saves the set a last time or, if keep is false, deletes its file.
func (s *Set) Close(ctx context.Context, keep bool) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if !keep {
		return s.disk.remove()
	}
	s.disk.currentAt = time.Time{}
	s.syncDisk(ctx, delta{})
	s.disk.close()
	return nil
}
