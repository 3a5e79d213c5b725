package rollup

import (
	"github.com/edgelink/edgelink/internal/packed"
	"github.com/edgelink/edgelink/internal/wire"
)

// An Interner gives each dimension value a number, so that its rollups can add up counts in slices
// instead of in maps of strings, which is several times quicker. It grows with every new value,
// and is meant for one task on one goroutine.
type Interner struct {
	terms   []term
	numbers [len(dimensions)]map[string]uint32
	// sums and decrements are scratch space, indexed by term. They are all zero between uses.
	sums, decrements []int64
	scratch          packed.Writer
	// pendingCounts and pendingDecrements hold a stored rollup's values until all of it is known to be readable.
	pendingCounts, pendingDecrements []entry
}

// A term is a value of a dimension.
type term struct {
	dimension Dimension
	value     string
}

// An entry is a count for the term with the given number.
type entry struct {
	term uint32
	n    int64
}

// NewInterner returns an interner in which the empty value of each dimension d has the number d.
func NewInterner() *Interner {
	in := new(Interner)
	for d := range in.numbers {
		in.numbers[d] = map[string]uint32{}
		// The empty value is shown as its placeholder, so the two share a number.
		in.numbers[d][dimensions[d].placeholder] = in.intern(Dimension(d), "")
	}
	return in
}

// intern returns the number of a dimension's value, and assigns one if the value is new.
func (in *Interner) intern(d Dimension, value string) uint32 {
	n, ok := in.numbers[d][value]
	if !ok {
		n = uint32(len(in.terms))
		in.numbers[d][value] = n
		in.terms = append(in.terms, term{d, value})
		in.sums = append(in.sums, 0)
		in.decrements = append(in.decrements, 0)
	}
	return n
}

// sum merges the entries of each term into one, in place.
func (in *Interner) sum(entries []entry) []entry {
	distinct := entries[:0]
	for _, e := range entries {
		if in.sums[e.term] == 0 {
			distinct = append(distinct, e)
		}
		in.sums[e.term] += e.n
	}
	for i, e := range distinct {
		distinct[i].n = in.sums[e.term]
		in.sums[e.term] = 0
	}
	return distinct
}

// A Batch is a batch of clicks, with a cache of the numbers that its strings have in an interner.
type Batch struct {
	*wire.ClickBatch
	interner *Interner
	terms    []cachedTerm
	// targets caches the number of each link's target, and is zero until the target is interned.
	targets []uint32
}

// A cachedTerm is a string's number in the dimension in which the string was last seen.
type cachedTerm struct {
	dimension Dimension
	term      uint32
}

// Prepare prepares a batch of clicks to be added to the interner's rollups.
func (in *Interner) Prepare(batch *wire.ClickBatch) *Batch {
	return &Batch{
		ClickBatch: batch,
		interner:   in,
		terms:      make([]cachedTerm, len(batch.Strings)),
		targets:    make([]uint32, len(batch.Links)),
	}
}

// intern returns the number of a click's value in a dimension.
func (b *Batch) intern(c *wire.Click, d Dimension) uint32 {
	if d == Target {
		if b.targets[c.Link] == 0 {
			b.targets[c.Link] = b.interner.intern(d, targetOf(b.ClickBatch, c))
		}
		return b.targets[c.Link]
	}
	if compute := dimensions[d].compute; compute != nil {
		return b.interner.intern(d, compute(b.ClickBatch, c))
	}
	stringIndex := c.Dimensions[dimensions[d].field]
	if stringIndex == 0 {
		return uint32(d)
	}
	if b.terms[stringIndex].dimension != d {
		b.terms[stringIndex] = cachedTerm{d, b.interner.intern(d, b.Strings[stringIndex])}
	}
	return b.terms[stringIndex].term
}
