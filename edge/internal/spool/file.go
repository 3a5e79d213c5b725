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

// Span is how many offsets of its log each file has to itself. The clicks of a
// finished file are shipped as all of them, which leaves no gap before the next.
const Span = 1 << 40

// BufferBytes is the size of a buffer for [File.Read].
const BufferBytes = 256 << 10

// maxLineBytes is more than any request makes. Its headers have at most 68 KiB, nginx escapes a control byte as
// six bytes, and the operator's settings can put one header into six fields.
const maxLineBytes = 4 << 20

// A File is a part of a log. Each start of an agent begins a new log.
type File struct {
	// Log is the log's id, and Base the offset in it at which the file starts.
	Log  string
	Base int64
	// Shipped is the offset up to which its clicks have left the edge.
	Shipped atomic.Int64

	path     string
	size     atomic.Int64
	finished atomic.Bool
	// retired is when the writers were told to move on, and ranked is how far
	// ranking has read. Both belong to [Spool.Run].
	retired time.Time
	ranked  int64
}

// Names sort by age: a log's id starts with its time.
var fileName = regexp.MustCompile(`^(\d+-[a-z0-9]+)\.(\d{7})\.log$`)

func newFile(dir, log string, number int64) *File {
	return &File{
		Log:    log,
		Base:   number * Span,
		path:   filepath.Join(dir, fmt.Sprintf("%s.%07d.log", log, number)),
		ranked: number * Span,
	}
}

func listFiles(dir string) (files []*File, _ error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if m := fileName.FindStringSubmatch(entry.Name()); m != nil {
			number, _ := strconv.ParseInt(m[2], 10, 64)
			files = append(files, newFile(dir, m[1], number))
		}
	}
	return files, err
}

// End returns the offset that the file has been seen to reach.
func (f *File) End() int64 { return f.Base + f.size.Load() }

// Finished reports whether the file will never grow again.
func (f *File) Finished() bool { return f.finished.Load() }

func (f *File) measure() error {
	info, err := os.Stat(f.path)
	if err == nil {
		f.size.Store(info.Size())
	}
	return err
}

// Read hands fn each line from the given offset on, through buf, until fn returns
// false or no whole line is left. It returns the offset after the last line
// handed. A line comes unfinished if it was cut short, ends a finished file, or has more than maxLineBytes.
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

// splitLines is [bytes.Lines], but also parts a line that was cut short from the one that it has run into.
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

// linger is how long writers are given to leave a file where the system cannot
// say whether they have. Each of nginx's workers flushes to it in its own time.
const linger = 5 * time.Second

// settle marks a retired file as finished once its writers have left.
func (f *File) settle() error {
	open, err := hasWriters(f.path)
	if err != nil {
		open = time.Since(f.retired) < linger
	}
	if err := f.measure(); err != nil {
		return err
	}
	f.finished.Store(!open)
	return nil
}
