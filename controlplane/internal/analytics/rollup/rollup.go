// Package rollup sums up clicks: when they came, how many visitors made them, and
// how they break down. Tallies merge, so a small one can be added to a stored one
// and many stored ones to a report. Nothing here does I/O.
package rollup

import (
	"slices"

	"github.com/axiomhq/hyperloglog"

	"github.com/edgelink/edgelink/internal/wire"
)

// precision gives visitors a standard error of 0.57%, so that 2% is rare indeed.
// A sketch takes up to four bytes a visitor, and at most 32 KiB.
const precision = 15

// A Tally is a sum of clicks. Only people count as visitors.
type Tally struct {
	Series Series
	book   *Book
	// entries may have a term many times, but the first compacted have each once.
	entries   []entry
	compacted int
	// worn is what earlier folds have taken from the weight of values.
	worn     []entry
	visitors *hyperloglog.Sketch
}

// New returns an empty tally.
func (b *Book) New() *Tally {
	visitors, _ := hyperloglog.NewSketch(precision, true) // the precision is valid
	return &Tally{Series: Series{}, book: b, visitors: visitors}
}

// Add counts a click on a page of the tally's book, as made in the given minute.
func (t *Tally) Add(p *Page, c *wire.Click, minute Minute) {
	t.Series.Add(minute, CountOf(c))
	t.makeRoom(len(Breakdowns))
	if c.IsBot() {
		t.entries = append(t.entries, entry{p.number(c, BotKind), 1})
		return
	}
	t.visitors.InsertHash(c.Visitor)
	for _, d := range Breakdowns {
		t.entries = append(t.entries, entry{p.number(c, d), 1})
	}
}

// Merge adds another tally of the same book.
func (t *Tally) Merge(other *Tally) {
	t.Series.Merge(other.Series)
	other.compact()
	t.makeRoom(len(other.entries))
	t.entries, t.worn = append(t.entries, other.entries...), append(t.worn, other.worn...)
	_ = t.visitors.Merge(other.visitors) // all have one precision
}

// makeRoom compacts a tally in place of growing it, as long as that frees much.
func (t *Tally) makeRoom(n int) {
	if len(t.entries)+n > cap(t.entries) {
		t.compact()
		t.entries = slices.Grow(t.entries, max(n, len(t.entries)))
	}
}

func (t *Tally) compact() {
	if t.compacted != len(t.entries) {
		t.entries, t.worn = t.book.sum(t.entries), t.book.sum(t.worn)
		t.compacted = len(t.entries)
	}
}

// Visitors estimates the number of different people.
func (t *Tally) Visitors() int64 { return min(int64(t.visitors.Estimate()), t.Series.Total().Clicks) }

// Collapse moves all clicks to one minute.
func (t *Tally) Collapse(to Minute) { t.Series = Series{to: t.Series.Total()} }

// Clip keeps the clicks of a span, and reports whether that cut through the
// tally. The series is then still exact, but the breakdowns are only in
// proportion, and all visitors stay.
func (t *Tally) Clip(span Span) (cut bool) {
	whole := t.Series.Total()
	t.Series.Clip(span)
	switch part := t.Series.Total(); part {
	case whole:
		return false
	case Count{}:
		*t = *t.book.New()
		return false
	default:
		t.scale(part, whole)
		return true
	}
}
