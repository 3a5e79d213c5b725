// Package packed is a compact binary encoding made of varints and strings. It is used for clicks
// and their rollups, which are too numerous for JSON.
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

// A Writer is a buffer to which its methods append encoded values.
type Writer []byte

// Int writes a signed varint.
func (w *Writer) Int(n int64) { *w = binary.AppendVarint(*w, n) }

// Len writes a length or an index.
func (w *Writer) Len(n int) { *w = binary.AppendUvarint(*w, uint64(n)) }

// Fixed64 writes a number in eight bytes. It suits hashes, which a varint would make longer.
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

// A Reader reads what a [Writer] wrote. Its error is sticky: after a failure all reads return zero values,
// so the caller needs to check [Reader.Err] only once, at the end.
type Reader struct {
	data   []byte
	at     int
	broken bool
	// text is a string copy of the chunk of data that ends at textEnd.
	text    string
	textEnd int
}

// textChunk is how far [Reader.Text] copies ahead, so that several strings share one allocation.
const textChunk = 1024

// NewReader returns a reader of data.
func NewReader(data []byte) *Reader { return &Reader{data: data} }

// Err returns [ErrDamaged] if the data was truncated or had a number out of range.
func (r *Reader) Err() error {
	if r.broken {
		return ErrDamaged
	}
	return nil
}

// Finish is like [Reader.Err], but also fails if any data is left unread.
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

// Len reads the number of the items that follow. Each item must take at least one byte, which bounds the number.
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

// Bytes reads what [Writer.Bytes] wrote. The result aliases the reader's data.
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
