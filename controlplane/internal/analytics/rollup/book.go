package rollup

import (
	"github.com/edgelink/edgelink/internal/packed"
	"github.com/edgelink/edgelink/internal/wire"
)

// A Book numbers the values that its tallies count, so that they can add up
// numbers in slices instead of strings in maps, which is several times quicker.
// It grows with every new value, and is meant for one task on one goroutine.
type Book struct {
	terms   []term
	numbers [len(dimensions)]map[string]uint32
	// sums and wear are scratch room for each term, and all zero between uses.
	sums, wear []int64
	scratch    packed.Writer
	// counts and wears hold the values of a stored tally until all of it is found readable.
	counts, wears []entry
}

// A term is a value of a dimension.
type term struct {
	dimension Dimension
	value     string
}

// An entry is a count of the term with a number.
type entry struct {
	term uint32
	n    int64
}

// NewBook returns a book in which each dimension's number is that of its empty value.
func NewBook() *Book {
	b := new(Book)
	for d := range b.numbers {
		b.numbers[d] = map[string]uint32{}
		b.numbers[d][dimensions[d].blank] = b.number(Dimension(d), "") // they read the same
	}
	return b
}

func (b *Book) number(d Dimension, value string) uint32 {
	n, ok := b.numbers[d][value]
	if !ok {
		n = uint32(len(b.terms))
		b.numbers[d][value], b.terms = n, append(b.terms, term{d, value})
		b.sums, b.wear = append(b.sums, 0), append(b.wear, 0)
	}
	return n
}

// sum leaves one entry for each term, in place.
func (b *Book) sum(entries []entry) []entry {
	distinct := entries[:0]
	for _, e := range entries {
		if b.sums[e.term] == 0 {
			distinct = append(distinct, e)
		}
		b.sums[e.term] += e.n
	}
	for i, e := range distinct {
		distinct[i].n = b.sums[e.term]
		b.sums[e.term] = 0
	}
	return distinct
}

// A Page is a batch of clicks, with the numbers that its words have in a book.
type Page struct {
	*wire.ClickBatch
	book  *Book
	known []numbered
	// targets has the number of each link's target, or zero.
	targets []uint32
}

// numbered is a word's number in the dimension in which it was last met.
type numbered struct {
	dimension Dimension
	term      uint32
}

// Open returns a page from which the book's tallies can add clicks.
func (b *Book) Open(batch *wire.ClickBatch) *Page {
	return &Page{
		ClickBatch: batch,
		book:       b,
		known:      make([]numbered, len(batch.Strings)),
		targets:    make([]uint32, len(batch.Links)),
	}
}

func (p *Page) number(c *wire.Click, d Dimension) uint32 {
	if d == Target {
		if p.targets[c.Link] == 0 {
			p.targets[c.Link] = p.book.number(d, p.Links[c.Link].Target)
		}
		return p.targets[c.Link]
	}
	word := c.Dimensions[dimensions[d].label]
	if word == 0 {
		return uint32(d)
	}
	if p.known[word].dimension != d {
		p.known[word] = numbered{d, p.book.number(d, p.Strings[word])}
	}
	return p.known[word].term
}
