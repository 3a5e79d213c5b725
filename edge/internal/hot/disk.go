package hot

import (
	"context"
	"time"

	"github.com/edgelink/edgelink/internal/retrylog"
)

// diskCopy is what the set knows about its file.
type diskCopy struct {
	journal
	// outdated is true if the file has records, domains or bans that the set no longer has.
	outdated bool
	// failedAt is when the last write failed, and zero if it succeeded.
	failedAt time.Time
	// currentAt is the time that the file has for when the edge was current.
	currentAt time.Time
	report    *retrylog.Logger
}

// toDisk reports whether a restart can no longer bring back what was before the step. On a
// disk that takes no writes, the file is kept for as long as it is right, and then deleted.
func (s *Set) toDisk(ctx context.Context, st step) bool {
	d := &s.disk
	at := s.cfg.Resolver.Mark()
	currentAt := s.cfg.Resolver.CurrentAt()
	if at.Epoch == "" {
		return true
	}
	d.outdated = d.outdated || !st.empty()
	idle := d.file != nil && !d.outdated && currentAt.Sub(d.currentAt).Abs() < s.cfg.SaveEvery
	if !idle && time.Since(d.failedAt) >= s.cfg.SaveEvery {
		write := d.append
		if d.file == nil || d.bloated() {
			st = s.whole()
			write = d.rewrite
		}
		st.Position = at.Position
		st.Lost = at.Lost()
		st.CurrentAt = currentAt
		d.noteWrite(ctx, write(st), currentAt)
	}
	if d.outdated && d.remove() == nil {
		d.outdated = false
	}
	return !d.outdated
}

func (d *diskCopy) noteWrite(ctx context.Context, err error, currentAt time.Time) {
	d.report.Record(ctx, err)
	if err != nil {
		d.failedAt = time.Now()
		d.close() // The last line may be cut short, so nothing can be appended.
		return
	}
	d.failedAt = time.Time{}
	d.currentAt = currentAt
	d.outdated = false
}

// Close saves the set a last time or, if keep is false, deletes its file.
func (s *Set) Close(ctx context.Context, keep bool) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if !keep {
		return s.disk.remove()
	}
	s.disk.currentAt = time.Time{}
	s.toDisk(ctx, step{})
	s.disk.close()
	return nil
}
