package hot

import (
	"context"
)

// Compact replaces the journal with a snapshot, which has no earlier record of any link. It reports whether the old
// journal is gone.
func (s *Set) Compact(ctx context.Context) bool {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	s.disk.close()
	s.disk.stale = true
	return s.syncDisk(ctx, delta{})
}
