// Package tally sums up clicks: when they came, how many visitors made them, and
// how they break down. Tallies merge, so a small one can be added to a stored one
// and many stored ones to a report. Nothing here does I/O.
package tally

import (
	"fmt"

	"github.com/axiomhq/hyperloglog"

	"github.com/edgelink/edgelink/internal/packed"
	"github.com/edgelink/edgelink/internal/wire"
)

// precision gives visitors a standard error of 0.57%, so that 2% is rare indeed.
// A sketch takes up to four bytes a visitor, and at most 32 KiB.
const precision = 15

// A Tally is a sum of clicks. Only people count as visitors.
type Tally struct {
	Series   Series
	by       [len(dimensions)]breakdown
	visitors *hyperloglog.Sketch
}

// New returns an empty tally.
func New() *Tally {
	visitors, _ := hyperloglog.NewSketch(precision, true) // the precision is valid
	return &Tally{Series: Series{}, visitors: visitors}
}

// Add counts one of a batch's clicks, as made in the given minute.
func (t *Tally) Add(b *wire.ClickBatch, c *wire.Click, minute Minute) {
	t.Series.Add(minute, CountOf(c))
	if c.IsBot() {
		t.by[BotKind].add(b.Label(c, wire.Bot), 1)
		return
	}
	t.visitors.InsertHash(c.Visitor)
	for _, d := range Breakdowns {
		t.by[d].add(b.Label(c, dimensions[d].label), 1)
	}
}

// Merge adds another tally.
func (t *Tally) Merge(other *Tally) {
	t.Series.Merge(other.Series)
	for d, b := range other.by {
		for value, n := range b {
			t.by[d].add(value, n)
		}
	}
	_ = t.visitors.Merge(other.visitors) // all have one precision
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
		*t = *New()
		return false
	default:
		for d, b := range t.by {
			if t.by[d] = b.scaled(part.Clicks, max(1, whole.Clicks)); Dimension(d) == BotKind {
				t.by[d] = b.scaled(part.Bots, max(1, whole.Bots))
			}
		}
		return true
	}
}

// A Stored tally is in two parts, so that its series can be read alone. The
// details are a version, each dimension's values and counts, and the sketch.
type Stored struct{ Series, Details []byte }

const version = 1

// Store returns the tally's bytes, with at most [MaxValues] in each dimension.
func (t *Tally) Store() (Stored, error) {
	sketch, err := t.visitors.MarshalBinary()
	size := len(sketch) + 32
	for _, b := range t.by {
		size += 24 * min(len(b), MaxValues)
	}
	w := make(packed.Writer, 0, size)
	w.Int(version)
	w.Len(len(t.by))
	for _, b := range t.by {
		b.encode(&w)
	}
	w.Bytes(sketch)
	return Stored{Series: t.Series.encode(), Details: w}, err
}

// Absorb adds a stored tally. After an error, the tally is of no use.
func (t *Tally) Absorb(stored Stored) error {
	if err := t.Series.Absorb(stored.Series); err != nil {
		return err
	}
	r := packed.NewReader(stored.Details)
	if v := r.Int(); v != version {
		return fmt.Errorf("a tally has the unknown version %d", v)
	}
	for d := range r.Index(len(t.by) + 1) {
		t.by[d].absorb(r)
	}
	var visitors hyperloglog.Sketch
	if err := visitors.UnmarshalBinary(r.Bytes()); err != nil {
		return fmt.Errorf("read a tally: %w", err)
	}
	return t.visitors.Merge(&visitors)
}
