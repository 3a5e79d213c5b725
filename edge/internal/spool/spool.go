// Package spool owns the access log: its line, its files and their size, and
// the one reader of it. nginx writes it, or without nginx the agent does.
package spool

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/renameio/v2"

	"github.com/edgelink/edgelink/internal/trouble"
)

// Current is the symbolic link, in the spool's folder, to the file to write to.
const Current = "current"

const (
	readEvery    = 100 * time.Millisecond
	bufferBytes  = 256 << 10
	maxFileBytes = 64 << 20
	// linger is how long a file is still read after a rotation: each of nginx's
	// workers flushes to the old file in its own time.
	linger = 2 * time.Second
)

// A Spool is a folder of log files, named by their start and a random id.
type Spool struct {
	dir      string
	maxBytes int64
	log      *slog.Logger

	// tails is the files that may still grow. The last is the current one.
	tails []*tail
	buf   []byte

	// Lines that the agent itself writes wait here, for a tenth of a second.
	mu      sync.Mutex
	pending []byte
	out     *os.File

	lines, badLines, lostBytes atomic.Int64
}

// Open starts a new file in dir, whose files together are kept near maxBytes.
func Open(dir string, maxBytes int64, log *slog.Logger) (*Spool, error) {
	s := &Spool{dir: dir, maxBytes: maxBytes, log: log, buf: make([]byte, bufferBytes)}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := s.rotate(); err != nil {
		return nil, fmt.Errorf("start the access log: %w", err)
	}
	return s, nil
}

// Write logs a visit that the agent answered by itself.
func (s *Spool) Write(v Visit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending = v.appendTo(s.pending); len(s.pending) >= bufferBytes {
		s.flushLocked()
	}
}

func (s *Spool) flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flushLocked()
}

// flushLocked drops what a full disk does not take, as redirects must go on.
func (s *Spool) flushLocked() {
	if len(s.pending) > 0 {
		n, _ := s.out.Write(s.pending)
		s.lostBytes.Add(int64(len(s.pending) - n))
		s.pending = s.pending[:0]
	}
}

// Run reads the log until ctx ends, and gives count the key of each link that
// was visited; the key is only valid during the call. After a rotation it calls
// reopen, which must move any other writer to the new file.
func (s *Spool) Run(ctx context.Context, count func(key []byte), reopen func()) {
	report := trouble.New(s.log, "read and rotate the access log")
	for tick := time.Tick(readEvery); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-tick:
			s.flush()
			report.Note(ctx, errors.Join(s.read(count), s.tend(reopen)))
		}
	}
}

// Close writes the last lines.
func (s *Spool) Close() (err error) {
	s.flush()
	for _, t := range s.tails {
		err = errors.Join(err, t.file.Close())
	}
	return err
}

func (s *Spool) read(count func(key []byte)) (err error) {
	var lines, bad int64
	for _, t := range s.tails {
		err = errors.Join(err, t.read(s.buf, func(line []byte) {
			lines++
			if key, ok := linkKey(line); !ok {
				bad++
			} else if len(key) > 0 {
				count(key)
			}
		}))
	}
	s.lines.Add(lines)
	s.badLines.Add(bad)
	return err
}

func (s *Spool) fileBytes() int64 { return min(maxFileBytes, s.maxBytes/8) }

func (s *Spool) tend(reopen func()) error {
	if oldest := s.tails[0]; len(s.tails) > 1 && time.Since(oldest.retired) > linger {
		s.tails = s.tails[1:]
		if err := oldest.file.Close(); err != nil {
			return err
		}
	}
	if s.tails[len(s.tails)-1].offset < s.fileBytes() {
		return nil
	}
	defer reopen()
	return s.rotate()
}

// rotate makes room for a new file, and makes that the current one.
func (s *Spool) rotate() error {
	if err := s.trim(); err != nil {
		return err
	}
	name := fmt.Sprintf("%d-%s.log", time.Now().UnixMilli(), strings.ToLower(rand.Text()))
	file, err := os.OpenFile(filepath.Join(s.dir, name), os.O_CREATE|os.O_EXCL|os.O_RDWR|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	if err := renameio.Symlink(name, filepath.Join(s.dir, Current)); err != nil {
		return errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	if len(s.tails) > 0 {
		s.tails[len(s.tails)-1].retired = time.Now()
	}
	s.tails = append(s.tails, &tail{file: file})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.out = file
	return nil
}

// trim deletes the oldest files until one more fits. A file that is still being
// read stays readable through its descriptor.
func (s *Spool) trim() error {
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	room := s.maxBytes - s.fileBytes()
	for _, entry := range slices.Backward(entries) {
		info, err := entry.Info()
		if err != nil || filepath.Ext(entry.Name()) != ".log" {
			continue
		}
		if room -= info.Size(); room < 0 {
			if err := os.Remove(filepath.Join(s.dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

// Stats describes a spool. Counts are since its start.
type Stats struct {
	Lines    int64 `json:"log_lines"`
	BadLines int64 `json:"log_lines_unreadable"`
	// LostBytes counts what the agent itself could not write.
	LostBytes int64 `json:"log_bytes_lost"`
}

// Stats returns the spool's present figures.
func (s *Spool) Stats() Stats {
	return Stats{Lines: s.lines.Load(), BadLines: s.badLines.Load(), LostBytes: s.lostBytes.Load()}
}
