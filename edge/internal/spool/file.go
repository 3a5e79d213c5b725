package spool

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"
)

// Span is the size of the range of log offsets that is reserved for each file. The last batch of a finished file is
// shipped as reaching the end of that range, so that there is no gap before the next file.
const Span = 1 << 40

// BufferBytes is the size of a buffer for [File.Read].
const BufferBytes = 256 << 10

// maxLineBytes is longer than the line of any request: a request's headers have at most 68 KiB, nginx escapes a
// control byte as six bytes, and the operator's settings can put one header into six fields.
const maxLineBytes = 4 << 20

// A File is one segment of a log. An agent begins a new log each time it starts.
type File struct {
	// Log is the log's id. Base is the log offset of the file's first byte.
	Log  string
	Base int64
	// Shipped is the log offset up to which the file's clicks have been sent.
	Shipped atomic.Int64

	path     string
	size     atomic.Int64
	finished atomic.Bool
	// Only the goroutine of [Spool.Run] uses the remaining fields.

	// rotatedAt is when the writers were told to switch to the next file.
	rotatedAt time.Time
	// tailed is the log offset up to which lines have been passed to the callback of [Spool.Run].
	tailed int64
}

// fileName matches a log id and a segment number. Names sort by age, because a log id starts with a timestamp.
var fileName = regexp.MustCompile(`^(\d+-[a-z0-9]+)\.(\d{7})\.log$`)

func newFile(dir, log string, number int64) *File {
	return &File{
		Log:    log,
		Base:   number * Span,
		path:   filepath.Join(dir, fmt.Sprintf("%s.%07d.log", log, number)),
		tailed: number * Span,
	}
}

func listFiles(dir string) (files []*File, _ error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		m := fileName.FindStringSubmatch(entry.Name())
		if m == nil {
			continue
		}
		number, _ := strconv.ParseInt(m[2], 10, 64)
		files = append(files, newFile(dir, m[1], number))
	}
	return files, err
}

// End returns the log offset of the end of the file, as of the last time its size was read.
func (f *File) End() int64 { return f.Base + f.size.Load() }

// Finished reports whether the file will never grow again.
func (f *File) Finished() bool { return f.finished.Load() }

func (f *File) updateSize() error {
	info, err := os.Stat(f.path)
	if err == nil {
		f.size.Store(info.Size())
	}
	return err
}

// Read calls fn with each line from the given log offset on, until fn returns false or no complete line is left.
// It reads into buf, and returns the offset after the last line passed to fn. A line is passed without a final
// newline if it was truncated, is the unterminated end of a finished file, or is longer than maxLineBytes.
func (f *File) Read(offset int64, buf []byte, fn func(offset int64, line []byte) bool) (int64, error) {
	finished := f.Finished()
	file, err := os.Open(f.path)
	if err != nil {
		return offset, err
	}
	defer file.Close()
	for {
		n, err := file.ReadAt(buf, offset-f.Base)
		if err != nil && !errors.Is(err, io.EOF) {
			return offset, err
		}
		last := n < len(buf)
		end := bytes.LastIndexByte(buf[:n], '\n') + 1
		if !last && end == 0 && len(buf) < maxLineBytes {
			buf = make([]byte, 2*len(buf))
			continue
		}
		if (last && finished) || (!last && end == 0) {
			end = n
		}
		for line := range splitLines(buf[:end]) {
			more := fn(offset, line)
			offset += int64(len(line))
			if !more {
				return offset, nil
			}
		}
		if last {
			return offset, nil
		}
	}
}

// splitLines is like [bytes.Lines], but also separates a truncated line from the line that was appended to it.
func splitLines(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for line := range bytes.Lines(text) {
			cut := fragmentLength(line)
			if cut > 0 && !yield(line[:cut]) {
				return
			}
			if !yield(line[cut:]) {
				return
			}
		}
	}
}

// closeGrace is how long writers get to close a rotated file on systems that cannot tell whether it is still open.
// Each nginx worker flushes its buffer to the file independently.
const closeGrace = 5 * time.Second

// finishIfClosed updates the size of a rotated file, and marks it as finished once all its writers have closed it.
func (f *File) finishIfClosed() error {
	open, err := hasWriters(f.path)
	if err != nil {
		open = time.Since(f.rotatedAt) < closeGrace
	}
	if err := f.updateSize(); err != nil {
		return err
	}
	f.finished.Store(!open)
	return nil
}
