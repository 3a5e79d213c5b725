package rollup

import (
	"fmt"

	"github.com/axiomhq/hyperloglog"
	"github.com/klauspost/compress/s2"

	"github.com/edgelink/edgelink/internal/packed"
)

// A Stored tally is in two parts, so that its series can be read alone. The
// details are a version, each dimension's values with their count and wear as an
// S2 block, and the sketch.
//
// A new dimension needs no new version, as the block says how many it has. Every version keeps the format of the
// series, and begins its details with those three parts. That is how a newer tally is told from a damaged one.
type Stored struct{ Series, Details []byte }

const (
	version = 1
	// maxValuesBytes is far above what [MaxValues] of the longest values in each dimension come to.
	maxValuesBytes = 64 << 20
)

// Store returns the tally's bytes, with at most [MaxValues] in each dimension.
//
// Which values stay is decided as by Misra and Gries: each fold wears down those
// that it keeps by the weight of the best that it drops. So a newcomer that keeps
// coming gets in, however few clicks it brings at a time.
func (t *Tally) Store() (Stored, error) {
	by := t.breakdowns()
	values := t.book.scratch[:0]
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

// Absorb adds a stored tally. Any error wraps [packed.ErrNewer] or [packed.ErrDamaged], and leaves the tally as it was.
func (t *Tally) Absorb(stored Stored) error {
	if err := t.absorb(stored); err != nil {
		return fmt.Errorf("read a tally: %w", err)
	}
	return nil
}

func (t *Tally) absorb(stored Stored) error {
	b := t.book
	details := packed.NewReader(stored.Details)
	storedVersion := details.Int()
	compressed := details.Bytes()
	sketch := details.Bytes()
	if details.Err() != nil || storedVersion < 1 {
		return packed.ErrDamaged
	}
	if err := b.unpack(compressed); err != nil {
		return err
	}
	if storedVersion > version {
		return fmt.Errorf("it has version %d: %w", storedVersion, packed.ErrNewer)
	}
	storedDimensions, err := b.readValues()
	if err != nil {
		return err
	}
	visitors, err := readVisitors(sketch)
	if err != nil {
		return err
	}
	// The series is the last part that can fail, and the first that changes the tally.
	var clicks int64
	err = Scan(stored.Series, func(at Minute, c Count) {
		t.Series.Add(at, c)
		clicks += c.Clicks
	})
	if err != nil {
		return err
	}
	// Each breakdown adds up to the clicks, also one that is newer than the stored tally.
	for _, d := range Breakdowns {
		if int(d) >= storedDimensions && clicks > 0 {
			b.counts = append(b.counts, entry{b.number(d, ""), clicks})
		}
	}
	t.makeRoom(len(b.counts))
	t.entries = append(t.entries, b.counts...)
	t.worn = append(t.worn, b.wears...)
	return t.visitors.Merge(visitors)
}

// unpack leaves a block of values in the book's scratch room.
func (b *Book) unpack(compressed []byte) (err error) {
	if size, err := s2.DecodedLen(compressed); err != nil || size > maxValuesBytes {
		return packed.ErrDamaged
	}
	if b.scratch, err = s2.Decode(b.scratch, compressed); err != nil {
		return fmt.Errorf("%w: %w", packed.ErrDamaged, err)
	}
	return nil
}

// readValues fills the book's counts and wears from its scratch room, and returns the number of dimensions.
func (b *Book) readValues() (stored int, _ error) {
	values := packed.NewReader(b.scratch)
	b.counts, b.wears = b.counts[:0], b.wears[:0]
	stored = values.Len()
	if stored > len(dimensions) {
		return 0, fmt.Errorf("it has %d dimensions: %w", stored, packed.ErrNewer)
	}
	for d := range Dimension(stored) {
		for range values.Len() {
			value := values.Bytes()
			term, ok := b.numbers[d][string(value)] // which copies nothing
			if !ok {
				term = b.number(d, string(value))
			}
			b.counts = append(b.counts, entry{term, values.Int()})
			if wear := values.Int(); wear > 0 {
				b.wears = append(b.wears, entry{term, wear})
			}
		}
	}
	return stored, values.Finish()
}

func readVisitors(sketch []byte) (*hyperloglog.Sketch, error) {
	visitors := new(hyperloglog.Sketch)
	if err := visitors.UnmarshalBinary(sketch); err != nil {
		return nil, fmt.Errorf("%w: %w", packed.ErrDamaged, err)
	}
	if sketch[1] != precision { // The library has no other way to ask.
		return nil, packed.ErrDamaged
	}
	return visitors, nil
}
