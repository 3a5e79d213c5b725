package tally

import (
	"errors"
	"fmt"

	"github.com/axiomhq/hyperloglog"
	"github.com/klauspost/compress/s2"

	"github.com/edgelink/edgelink/internal/packed"
)

// A Stored tally is in two parts, so that its series can be read alone. The
// details are a version, each dimension's values with their count and wear as an
// S2 block, and the sketch.
type Stored struct{ Series, Details []byte }

const version = 1

// Store returns the tally's bytes, with at most [MaxValues] in each dimension.
//
// Which values stay is decided as by Misra and Gries: each fold wears down those
// that it keeps by the weight of the best that it drops. So a newcomer that keeps
// coming gets in, however few clicks it brings at a time.
func (t *Tally) Store() (Stored, error) {
	by, values := t.breakdowns(), t.book.scratch[:0]
	values.Len(len(by))
	for _, e := range t.worn {
		t.book.wear[e.term] += e.n
	}
	for d, entries := range by {
		var cut int64
		if len(entries) > MaxValues {
			entries, cut = t.book.top(Dimension(d), entries, MaxValues)
		}
		values.Len(len(entries))
		for _, e := range entries {
			values.Text(t.book.terms[e.term].value)
			values.Int(e.n)
			values.Int(t.book.wear[e.term] + cut)
		}
	}
	for _, e := range t.worn {
		t.book.wear[e.term] = 0
	}
	t.book.scratch = values

	sketch, err := t.visitors.MarshalBinary()
	compressed := s2.Encode(nil, values)
	details := make(packed.Writer, 0, len(compressed)+len(sketch)+8)
	details.Int(version)
	details.Bytes(compressed)
	details.Bytes(sketch)
	return Stored{Series: t.Series.encode(), Details: details}, err
}

// Absorb adds a stored tally. After an error, the tally is of no use.
func (t *Tally) Absorb(stored Stored) error {
	details := packed.NewReader(stored.Details)
	if v := details.Int(); v != version {
		return fmt.Errorf("a tally has the unknown version %d", v)
	}
	err := errors.Join(t.Series.Absorb(stored.Series), t.absorbValues(details.Bytes()), t.absorbVisitors(details.Bytes()))
	if err != nil {
		return fmt.Errorf("read a tally: %w", err)
	}
	return nil
}

func (t *Tally) absorbValues(compressed []byte) (err error) {
	b := t.book
	if b.scratch, err = s2.Decode(b.scratch, compressed); err != nil {
		return err
	}
	values := packed.NewReader(b.scratch)
	for d := range Dimension(values.Index(len(dimensions) + 1)) {
		n := values.Len()
		t.makeRoom(n)
		for range n {
			value := values.Bytes()
			term, ok := b.numbers[d][string(value)] // which copies nothing
			if !ok {
				term = b.number(d, string(value))
			}
			t.entries = append(t.entries, entry{term, values.Int()})
			if wear := values.Int(); wear > 0 {
				t.worn = append(t.worn, entry{term, wear})
			}
		}
	}
	return values.Err()
}

func (t *Tally) absorbVisitors(sketch []byte) error {
	visitors := new(hyperloglog.Sketch)
	if err := visitors.UnmarshalBinary(sketch); err != nil {
		return err
	}
	return t.visitors.Merge(visitors)
}
