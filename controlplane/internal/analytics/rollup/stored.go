package rollup

import (
	"fmt"

	"github.com/axiomhq/hyperloglog"
	"github.com/klauspost/compress/s2"

	"github.com/edgelink/edgelink/internal/packed"
)

// Stored is an encoded rollup. It has two parts, so that the series can be read alone. The details are
// a version, an S2-compressed block of each dimension's values with their counts and decrements, and the sketch.
//
// A new dimension needs no new version, as the block says how many it has. Every version keeps the format of the
// series, and begins its details with those three parts. That is how a newer rollup is told from a damaged one.
type Stored struct{ Series, Details []byte }

const (
	version = 1
	// maxValuesBytes is far above what [MaxValues] of the longest values in each dimension come to.
	maxValuesBytes = 64 << 20
)

// Encode encodes the rollup, keeping at most [MaxValues] in each dimension.
//
// The Misra-Gries heavy hitters algorithm decides which values stay: each truncation decrements the weights
// of the values that it keeps by the highest weight that it drops. So a new value that keeps coming gets in
// eventually, however few clicks it brings at a time.
func (r *Rollup) Encode() (Stored, error) {
	by := r.breakdowns()
	values := r.interner.scratch[:0]
	values.Len(len(by))
	for _, e := range r.decrements {
		r.interner.decrements[e.term] += e.n
	}
	for d, entries := range by {
		var cut int64
		if len(entries) > MaxValues {
			entries, cut = r.interner.top(Dimension(d), entries, MaxValues)
		}
		values.Len(len(entries))
		for _, e := range entries {
			values.Text(r.interner.terms[e.term].value)
			values.Int(e.n)
			values.Int(r.interner.decrements[e.term] + cut)
		}
	}
	for _, e := range r.decrements {
		r.interner.decrements[e.term] = 0
	}
	r.interner.scratch = values

	sketch, err := r.visitors.MarshalBinary()
	compressed := s2.Encode(nil, values)
	details := make(packed.Writer, 0, len(compressed)+len(sketch)+8)
	details.Int(version)
	details.Bytes(compressed)
	details.Bytes(sketch)
	return Stored{Series: r.Series.encode(), Details: details}, err
}

// MergeStored adds a stored rollup. An error wraps [packed.ErrNewer] or [packed.ErrDamaged], and leaves r unchanged.
func (r *Rollup) MergeStored(stored Stored) error {
	if err := r.mergeStored(stored); err != nil {
		return fmt.Errorf("read a rollup: %w", err)
	}
	return nil
}

func (r *Rollup) mergeStored(stored Stored) error {
	in := r.interner
	details := packed.NewReader(stored.Details)
	storedVersion := details.Int()
	compressed := details.Bytes()
	sketch := details.Bytes()
	if details.Err() != nil || storedVersion < 1 {
		return packed.ErrDamaged
	}
	if err := in.decompress(compressed); err != nil {
		return err
	}
	if storedVersion > version {
		return fmt.Errorf("it has version %d: %w", storedVersion, packed.ErrNewer)
	}
	storedDimensions, err := in.readValues()
	if err != nil {
		return err
	}
	visitors, err := readVisitors(sketch)
	if err != nil {
		return err
	}
	// The series is the last part that can fail, and the first that changes the rollup.
	var clicks int64
	err = ScanSeries(stored.Series, func(at Minute, c Count) {
		r.Series.Add(at, c)
		clicks += c.Clicks
	})
	if err != nil {
		return err
	}
	// Each breakdown must add up to the clicks, even one that was added after the rollup was stored.
	for _, d := range Breakdowns {
		if int(d) >= storedDimensions && clicks > 0 {
			in.pendingCounts = append(in.pendingCounts, entry{in.intern(d, ""), clicks})
		}
	}
	r.makeRoom(len(in.pendingCounts))
	r.entries = append(r.entries, in.pendingCounts...)
	r.decrements = append(r.decrements, in.pendingDecrements...)
	return r.visitors.Merge(visitors)
}

// decompress decompresses a block of values into the interner's scratch buffer.
func (in *Interner) decompress(compressed []byte) error {
	size, err := s2.DecodedLen(compressed)
	if err != nil || size > maxValuesBytes {
		return packed.ErrDamaged
	}
	in.scratch, err = s2.Decode(in.scratch, compressed)
	if err != nil {
		return fmt.Errorf("%w: %w", packed.ErrDamaged, err)
	}
	return nil
}

// readValues parses the scratch buffer into the pending counts and decrements. It returns the number of dimensions.
func (in *Interner) readValues() (stored int, _ error) {
	values := packed.NewReader(in.scratch)
	in.pendingCounts = in.pendingCounts[:0]
	in.pendingDecrements = in.pendingDecrements[:0]
	stored = values.Len()
	if stored > len(dimensions) {
		return 0, fmt.Errorf("it has %d dimensions: %w", stored, packed.ErrNewer)
	}
	for d := range Dimension(stored) {
		for range values.Len() {
			value := values.Bytes()
			term, ok := in.numbers[d][string(value)] // This lookup does not allocate.
			if !ok {
				term = in.intern(d, string(value))
			}
			in.pendingCounts = append(in.pendingCounts, entry{term, values.Int()})
			if decrement := values.Int(); decrement > 0 {
				in.pendingDecrements = append(in.pendingDecrements, entry{term, decrement})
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
	if sketch[1] != precision { // The library does not expose a sketch's precision.
		return nil, packed.ErrDamaged
	}
	return visitors, nil
}
