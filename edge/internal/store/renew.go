package store

import "time"

// One step of a sweep reads at most sweepCells, and renews at most maxRenewals entries, because a takedown may be
// waiting for it.
const (
	sweepCells  cell = 1 << 20 / cellBytes
	maxRenewals      = 1000
)

// A sweep finds the entries whose prepared answers have ended, as when a link starts or expires.
type sweep struct {
	// at is where the sweep continues, or zero if none is under way.
	at cell
	// nextEnd is the earliest end among the answers that have been written or passed since the last sweep began.
	nextEnd time.Time
}

func (w *sweep) note(until time.Time) {
	if !until.IsZero() && (w.nextEnd.IsZero() || until.Before(w.nextEnd)) {
		w.nextEnd = until
	}
}

// RenewAnswers takes the next step of preparing the answers again that have ended. It leaves out the hot links. Lua
// leaves an ended answer to the agent, so this is needed for speed and not for correctness.
func (s *Store) RenewAnswers(now time.Time) {
	t := s.table
	if t == nil {
		return
	}
	if t.sweep.at == 0 && !t.sweep.nextEnd.IsZero() && now.After(t.sweep.nextEnd) {
		t.sweep = sweep{at: firstCell}
	}
	if t.sweep.at == 0 {
		return
	}
	for _, e := range t.findEnded(now) {
		if rec, err := e.record(); err == nil {
			s.Put(rec)
		}
	}
}

// findEnded advances the sweep by one step.
func (t *table) findEnded(now time.Time) (ended []entry) {
	from := t.sweep.at
	to := min(from+sweepCells, t.space.end)
	cells := make([]byte, (to - from).offset())
	if _, err := t.file.ReadAt(cells, from.offset()); err != nil {
		t.damaged.Store(true)
	}
	at := t.space.nextEntry(from)
	for ; at < to && len(ended) < maxRenewals; at = t.space.nextEntry(at + 1) {
		// The first cell has the fields that decide, and only an entry that is due is verified.
		head := entry(cells[(at - from).offset():])
		switch until := head.until(); {
		case until.IsZero() || head.isHot():
		case until.After(now):
			t.sweep.note(until)
		default:
			if e, ok := t.read(at); ok {
				ended = append(ended, e)
			}
		}
	}
	t.sweep.at = at
	if at == t.space.end {
		t.sweep.at = 0
	}
	return ended
}
