package spool

import (
	"bytes"
	"errors"
	"io"
	"os"
	"time"
)

// A tail reads a file's lines as they are appended.
type tail struct {
	file *os.File
	// offset is the end of the last whole line that was read.
	offset int64
	// retired is when the writers were told to move on to another file.
	retired time.Time
}

// read hands each new whole line to fn, through buf. A line that fills buf, which
// no writer produces, comes in pieces.
func (t *tail) read(buf []byte, fn func(line []byte)) error {
	for {
		n, err := t.file.ReadAt(buf, t.offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		end := bytes.LastIndexByte(buf[:n], '\n') + 1
		if end == 0 && n == len(buf) {
			end = n
		}
		for line := range bytes.Lines(buf[:end]) {
			fn(line)
		}
		t.offset += int64(end)
		if n < len(buf) {
			return nil
		}
	}
}
