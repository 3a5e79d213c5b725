package rollup

import (
	"fmt"
	"maps"
	"slices"

	"github.com/edgelink/edgelink/internal/packed"
	"github.com/edgelink/edgelink/internal/wire"
)

// A Count is a number of redirects, split into those of people and those of bots.
type Count struct {
	Clicks int64 `json:"clicks" doc:"Redirects of people."`
	Bots   int64 `json:"bots" doc:"Redirects of bots."`
}

// CountOf returns the count of a single click.
func CountOf(c *wire.Click) Count {
	if c.IsBot() {
		return Count{Bots: 1}
	}
	return Count{Clicks: 1}
}

// Plus returns the sum.
func (c Count) Plus(other Count) Count { return Count{c.Clicks + other.Clicks, c.Bots + other.Bots} }

// A Series holds counts by time.
type Series map[Minute]Count

// Add adds a count.
func (s Series) Add(at Minute, c Count) { s[at] = s[at].Plus(c) }

// Merge adds another series.
func (s Series) Merge(other Series) {
	for at, c := range other {
		s.Add(at, c)
	}
}

// Total returns the sum of all counts.
func (s Series) Total() Count { return s.Within(Always) }

// Within returns the sum of the counts in a span.
func (s Series) Within(span Span) (sum Count) {
	for at, c := range s {
		if span.Has(at) {
			sum = sum.Plus(c)
		}
	}
	return sum
}

// Clip drops the counts outside a span.
func (s Series) Clip(span Span) {
	maps.DeleteFunc(s, func(at Minute, _ Count) bool { return !span.Has(at) })
}

// encode writes each minute, relative to the one before, and its count.
func (s Series) encode() []byte {
	var (
		w    packed.Writer
		last Minute
	)
	w.Len(len(s))
	for _, at := range slices.Sorted(maps.Keys(s)) {
		w.Int(int64(at - last))
		w.Int(s[at].Clicks)
		w.Int(s[at].Bots)
		last = at
	}
	return w
}

// ScanSeries calls fn for each count in an encoded series. If the series is damaged, it does not call fn at all.
func ScanSeries(stored []byte, fn func(Minute, Count)) error {
	if err := scanSeries(stored, func(Minute, Count) {}); err != nil {
		return fmt.Errorf("read a series: %w", err)
	}
	return scanSeries(stored, fn)
}

func scanSeries(stored []byte, fn func(Minute, Count)) error {
	r := packed.NewReader(stored)
	var at Minute
	for range r.Len() {
		at += Minute(r.Int())
		fn(at, Count{r.Int(), r.Int()})
	}
	return r.Finish()
}
