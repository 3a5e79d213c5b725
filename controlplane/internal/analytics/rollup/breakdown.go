package rollup

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/edgelink/edgelink/internal/wire"
)

const (
	// MaxValues is how many distinct values of a dimension a stored rollup keeps.
	MaxValues = 250
	// Other is the value that stands for all the rest.
	Other = "other"
)

// A Share is one value of a dimension, with its number of clicks.
type Share struct {
	Value  string `json:"value"`
	Within string `json:"within,omitempty" doc:"The larger areas that a region or a city is in."`
	Count  int64  `json:"clicks"`
}

// breakdowns returns one entry for each value, by dimension.
func (r *Rollup) breakdowns() (by [len(dimensions)][]entry) {
	r.compact()
	var sizes [len(by)]int
	for _, e := range r.entries {
		sizes[r.interner.terms[e.term].dimension]++
	}
	buffer := make([]entry, len(r.entries))
	for d, size := range sizes {
		by[d] = buffer[:0:size]
		buffer = buffer[size:]
	}
	for _, e := range r.entries {
		d := r.interner.terms[e.term].dimension
		by[d] = append(by[d], e)
	}
	return by
}

// top returns the n values of a breakdown with the highest weight, followed by the sum of the rest as
// [Other]. It also returns the highest weight among that rest. A value's weight is its count minus its
// Misra-Gries decrement. It reorders the entries.
func (in *Interner) top(d Dimension, entries []entry, n int) (_ []entry, cut int64) {
	rest := entry{term: in.intern(d, Other)}
	i := slices.IndexFunc(entries, func(e entry) bool { return e.term == rest.term })
	if i >= 0 {
		rest = entries[i]
		entries = slices.Delete(entries, i, i+1)
	}
	weight := func(e entry) int64 { return e.n - in.decrements[e.term] }
	slices.SortFunc(entries, func(x, y entry) int {
		if order := cmp.Or(cmp.Compare(weight(y), weight(x)), cmp.Compare(y.n, x.n)); order != 0 {
			return order
		}
		return cmp.Compare(in.terms[x.term].value, in.terms[y.term].value)
	})
	n = min(n, len(entries))
	for _, e := range entries[n:] {
		rest.n += e.n
		cut = max(cut, weight(e))
	}
	entries = entries[:n]
	if rest.n > 0 {
		entries = append(entries, rest)
	}
	return entries, cut
}

// scale shrinks the breakdowns by the ratio of part to whole. It rounds the running
// sum, not each count, so that the counts add up to the part.
func (r *Rollup) scale(part, whole Count) {
	by := r.breakdowns()
	r.entries = nil
	r.decrements = nil
	r.compacted = 0
	for d, entries := range by {
		numerator := part.Clicks
		denominator := whole.Clicks
		if Dimension(d) == BotKind {
			numerator = part.Bots
			denominator = whole.Bots
		}
		var sum, given int64
		entries, _ = r.interner.top(Dimension(d), entries, len(entries))
		for _, e := range entries {
			sum += e.n
			due := int64(math.Round(float64(sum) / float64(denominator) * float64(numerator)))
			if due > given {
				r.entries = append(r.entries, entry{e.term, due - given})
				given = due
			}
		}
	}
}

// Shares returns the most frequent values of a dimension, in the form in which users see them.
func (r *Rollup) Shares(d Dimension, limit int) []Share {
	shares := []Share{}
	entries, _ := r.interner.top(d, r.breakdowns()[d], limit)
	for _, e := range entries {
		name, within := wire.SplitGeo(r.interner.terms[e.term].value)
		shares = append(shares, Share{Value: cmp.Or(name, dimensions[d].placeholder), Within: within, Count: e.n})
	}
	return shares
}

// DropPerLinkBreakdowns drops the breakdowns that only the rollups of single links keep.
func (r *Rollup) DropPerLinkBreakdowns() {
	r.compact()
	r.entries = slices.DeleteFunc(r.entries, func(e entry) bool { return r.interner.terms[e.term].dimension.PerLink() })
	r.compacted = len(r.entries)
}

// AttributeToLink attributes clicks that the rollup already counts to a link, for finding the top links.
func (r *Rollup) AttributeToLink(id, clicks int64) {
	if clicks > 0 {
		r.entries = append(r.entries, entry{r.interner.intern(link, strconv.FormatInt(id, 10)), clicks})
	}
}

// LinkClicks returns the clicks that the rollup has attributed to each link that it has kept.
func (r *Rollup) LinkClicks() map[int64]int64 {
	clicks := map[int64]int64{}
	for _, s := range r.Shares(link, math.MaxInt) {
		if id, err := strconv.ParseInt(s.Value, 10, 64); err == nil {
			clicks[id] = s.Count
		}
	}
	return clicks
}

// TopLinks returns the ids of the links that the rollup has kept, those with the most clicks first.
func (r *Rollup) TopLinks() (ids []int64) {
	for _, s := range r.Shares(link, math.MaxInt) {
		if id, err := strconv.ParseInt(s.Value, 10, 64); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}
