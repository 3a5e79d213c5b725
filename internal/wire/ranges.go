package wire

import (
	"cmp"
	"slices"
)

// A Range is the bytes of an access log from one offset up to another.
type Range struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// Ranges is a part of an access log: sorted ranges with gaps between them. Once
// everything has arrived, in whatever order, it is a single one.
type Ranges []Range

// FirstUncovered returns the first offset, from the given one on, that is in no range.
func (rs Ranges) FirstUncovered(offset int64) int64 {
	i, found := slices.BinarySearchFunc(
		rs,
		offset,
		func(r Range, offset int64) int { return cmp.Compare(r.From, offset) },
	)
	if !found {
		i--
	}
	if i < 0 {
		return offset
	}
	return max(offset, rs[i].To)
}

// AddBatch returns the ranges together with that of a batch, and the batch without
// the clicks that were in a range before. If there were none, it is the same one.
func (rs Ranges) AddBatch(b *ClickBatch) (Ranges, *ClickBatch) {
	seen := func(c Click) bool { return rs.FirstUncovered(c.Offset) > c.Offset }
	if slices.ContainsFunc(b.Clicks, seen) {
		b = new(*b)
		b.Clicks = slices.DeleteFunc(slices.Clone(b.Clicks), seen)
	}
	return rs.Add(b.Range), b
}

// Add returns the ranges together with one more.
func (rs Ranges) Add(r Range) Ranges {
	if r.From == r.To {
		return rs
	}
	var before, after Ranges
	for _, old := range rs {
		switch {
		case old.To < r.From:
			before = append(before, old)
		case old.From > r.To:
			after = append(after, old)
		default:
			r = Range{min(r.From, old.From), max(r.To, old.To)}
		}
	}
	return slices.Concat(before, Ranges{r}, after)
}
