// Package rollup aggregates clicks into rollups. A rollup has a time series, a HyperLogLog sketch of the
// visitors, and the most frequent values of each dimension. Rollups merge, so a small one can be added to
// a stored one, and many stored ones make a report. The package does no I/O.
package rollup

import (
	"slices"

	"github.com/axiomhq/hyperloglog"

	"github.com/edgelink/edgelink/internal/wire"
)

// precision is the HyperLogLog precision. Its standard error is 0.57%, so an error of 2% is very rare.
// A sketch takes up to four bytes a visitor, and at most 32 KiB.
const precision = 15

// A Rollup is an aggregate of clicks. Only people count as visitors.
type Rollup struct {
	Series   Series
	interner *Interner
	// entries may hold a term many times. Its first compacted elements hold each term once.
	entries   []entry
	compacted int
	// decrements holds the Misra-Gries decrements that earlier encodings have taken from the values' weights.
	decrements []entry
	visitors   *hyperloglog.Sketch
}

// New returns an empty rollup.
func (in *Interner) New() *Rollup {
	visitors, _ := hyperloglog.NewSketch(precision, true) // The precision is valid.
	return &Rollup{Series: Series{}, interner: in, visitors: visitors}
}

// Add counts a click as made in the given minute. The batch must come from the rollup's interner.
func (r *Rollup) Add(b *Batch, c *wire.Click, minute Minute) {
	r.Series.Add(minute, CountOf(c))
	r.makeRoom(len(Breakdowns))
	if c.IsBot() {
		r.entries = append(r.entries, entry{b.intern(c, BotKind), 1})
		return
	}
	r.visitors.InsertHash(c.Visitor)
	for _, d := range Breakdowns {
		r.entries = append(r.entries, entry{b.intern(c, d), 1})
	}
}

// Merge adds another rollup, which must have the same interner.
func (r *Rollup) Merge(other *Rollup) {
	r.Series.Merge(other.Series)
	other.compact()
	r.makeRoom(len(other.entries))
	r.entries = append(r.entries, other.entries...)
	r.decrements = append(r.decrements, other.decrements...)
	_ = r.visitors.Merge(other.visitors) // All sketches have the same precision.
}

// makeRoom ensures capacity for n more entries. It compacts first, and grows only if that frees too little.
func (r *Rollup) makeRoom(n int) {
	if len(r.entries)+n > cap(r.entries) {
		r.compact()
		r.entries = slices.Grow(r.entries, max(n, len(r.entries)))
	}
}

func (r *Rollup) compact() {
	if r.compacted != len(r.entries) {
		r.entries = r.interner.sum(r.entries)
		r.decrements = r.interner.sum(r.decrements)
		r.compacted = len(r.entries)
	}
}

// Visitors estimates the number of different people.
func (r *Rollup) Visitors() int64 { return min(int64(r.visitors.Estimate()), r.Series.Total().Clicks) }

// Collapse moves all clicks to one minute.
func (r *Rollup) Collapse(to Minute) { r.Series = Series{to: r.Series.Total()} }

// Clip keeps the clicks of a span, and reports whether it dropped some clicks but not all. In that case
// the series is still exact, but the breakdowns are scaled in proportion, and all visitors stay.
func (r *Rollup) Clip(span Span) (cut bool) {
	whole := r.Series.Total()
	r.Series.Clip(span)
	switch part := r.Series.Total(); part {
	case whole:
		return false
	case Count{}:
		*r = *r.interner.New()
		return false
	default:
		r.scale(part, whole)
		return true
	}
}
