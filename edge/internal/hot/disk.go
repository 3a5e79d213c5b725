package hot

import (
	"context"
	"time"

	"github.com/edgelink/edgelink/internal/trouble"
)

// diskCopy is what the set knows about its file.
type diskCopy struct {
	journal
	// removed is true while there is no file, because writing it failed.
	removed bool
	tried   time.Time
	// currentAt is the time that the file has for when the edge was current.
	currentAt time.Time
	report    *trouble.Reporter
}

// toDisk reports whether a restart can no longer bring back what was before the
// step: the file has the step or, on a disk that takes no writes, is gone.
func (s *Set) toDisk(ctx context.Context, st step) bool {
	d := &s.disk
	currentAt := s.cfg.Resolver.CurrentAt()
	idle := d.file != nil && st.empty() && currentAt.Sub(d.currentAt).Abs() < s.cfg.SaveEvery
	if s.at.Epoch == "" || idle || (d.removed && time.Since(d.tried) < s.cfg.SaveEvery) {
		return true
	}

	write := d.append
	if d.file == nil || d.bloated() {
		st, write = s.whole(), d.rewrite
	}
	st.Epoch, st.Seq, st.CurrentAt = s.at.Epoch, s.at.Seq, currentAt
	err := write(st)
	d.tried, d.currentAt = time.Now(), currentAt
	d.report.Note(ctx, err)
	d.removed = err != nil && d.remove() == nil
	return err == nil || d.removed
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
