package wire

import (
	"cmp"
	"slices"
)

// A Range is the half-open byte range [From, To) of an access log.
type Range struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// Ranges is a set of bytes of an access log, as sorted ranges with gaps between them. Once all batches
// have arrived, in any order, the set is a single range.
type Ranges []Range

// FirstUncovered returns the first offset at or after the given one that no range covers.
func (rs Ranges) FirstUncovered(offset int64) int64 {
	compareStart := func(r Range, offset int64) int { return cmp.Compare(r.From, offset) }
	i, found := slices.BinarySearchFunc(rs, offset, compareStart)
	if !found {
		i--
	}
	if i < 0 {
		return offset
	}
	return max(offset, rs[i].To)
}

// AddBatch deduplicates a batch. It returns the set with the batch's range added, and a copy of the batch without
// the clicks that the set already covered. If there are no such clicks, it returns b itself.
func (rs Ranges) AddBatch(b *ClickBatch) (Ranges, *ClickBatch) {
	seen := func(c Click) bool { return rs.FirstUncovered(c.Offset) > c.Offset }
	if slices.ContainsFunc(b.Clicks, seen) {
		b = new(*b)
		b.Clicks = slices.DeleteFunc(slices.Clone(b.Clicks), seen)
	}
	return rs.Add(b.Range), b
}

// Add returns the union of the set and r. It does not modify rs.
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
