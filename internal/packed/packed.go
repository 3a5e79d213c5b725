// Package packed writes and reads runs of varints and strings. It is for clicks
// and their tallies, which are too many for JSON.
package packed

import (
	"encoding/binary"
	"errors"
)

var (
	// ErrDamaged is wrapped by the error for data that no release can read.
	ErrDamaged = errors.New("the data is damaged")
	// ErrNewer is wrapped by the error for data that a later release has written. Such data must be left as it is.
	ErrNewer = errors.New("the data has the format of a later release; upgrade this program")
)

// A Writer is the bytes written so far.
type Writer []byte

// Int writes a number in as few bytes as its size allows.
func (w *Writer) Int(n int64) { *w = binary.AppendVarint(*w, n) }

// Len writes a length or an index.
func (w *Writer) Len(n int) { *w = binary.AppendUvarint(*w, uint64(n)) }

// Fixed64 writes a number that has no small values.
func (w *Writer) Fixed64(n uint64) { *w = binary.LittleEndian.AppendUint64(*w, n) }

// Text writes a string after its length.
func (w *Writer) Text(s string) {
	w.Len(len(s))
	*w = append(*w, s...)
}

// Bytes writes bytes after their length.
func (w *Writer) Bytes(b []byte) {
	w.Len(len(b))
	*w = append(*w, b...)
}

// A Reader reads what a [Writer] wrote. After a fault it returns zeros, so that
// its user need only ask for [Reader.Err] at the end.
type Reader struct {
	data   []byte
	at     int
	broken bool
	// text is a copy of some of the data before textEnd.
	text    string
	textEnd int
}

// textChunk is how far a reader copies ahead, to spare allocations.
const textChunk = 1024

// NewReader returns a reader of data.
func NewReader(data []byte) *Reader { return &Reader{data: data} }

// Err reports whether the data was cut short or had a number out of range.
func (r *Reader) Err() error {
	if r.broken {
		return ErrDamaged
	}
	return nil
}

// Finish is [Reader.Err] for a reader that must have read all of its data.
func (r *Reader) Finish() error {
	if r.at != len(r.data) {
		return ErrDamaged
	}
	return r.Err()
}

func (r *Reader) fail() {
	r.at = len(r.data)
	r.broken = true
}

// Int reads what [Writer.Int] wrote.
func (r *Reader) Int() int64 {
	n, size := binary.Varint(r.data[r.at:])
	if size <= 0 {
		r.fail()
		return 0
	}
	r.at += size
	return n
}

// Index reads what [Writer.Len] wrote, which must be below the limit.
func (r *Reader) Index(limit int) int {
	n, size := binary.Uvarint(r.data[r.at:])
	if size <= 0 || n >= uint64(limit) {
		r.fail()
		return 0
	}
	r.at += size
	return int(n)
}

// Len reads the number of things that follow, each of a byte or more.
func (r *Reader) Len() int { return r.Index(len(r.data) - r.at) }

// Fixed64 reads what [Writer.Fixed64] wrote.
func (r *Reader) Fixed64() uint64 {
	if len(r.data)-r.at < 8 {
		r.fail()
		return 0
	}
	r.at += 8
	return binary.LittleEndian.Uint64(r.data[r.at-8:])
}

// Bytes reads what [Writer.Bytes] wrote, as a part of the data.
func (r *Reader) Bytes() []byte {
	n := r.Len()
	if n > len(r.data)-r.at {
		r.fail()
		return nil
	}
	r.at += n
	return r.data[r.at-n : r.at]
}

// Text reads what [Writer.Text] wrote. Neighbouring strings share their memory.
func (r *Reader) Text() string {
	n := len(r.Bytes())
	if r.at > r.textEnd {
		r.textEnd = min(len(r.data), r.at+textChunk)
		r.text = string(r.data[r.at-n : r.textEnd])
	}
	return r.text[len(r.text)-(r.textEnd-r.at)-n:][:n]
}
