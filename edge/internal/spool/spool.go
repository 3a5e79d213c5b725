// Package spool owns the access log: its line, its files and their size, and
// the one reader of it. nginx writes it, or without nginx the agent does.
package spool

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edgelink/edgelink/internal/datadir"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/retrylog"
)

// Current is the symbolic link, in the spool's folder, to the file to write to.
const Current = "current"

const tendEvery = 100 * time.Millisecond

// Config is the settings of a spool.
type Config struct {
	Dir string
	// MaxBytes is the size of all files together, past which the oldest go.
	MaxBytes int64
	Headers  Headers
	Log      *slog.Logger
}

// A Spool is a folder of log files, which stay until their clicks are counted.
type Spool struct {
	cfg    Config
	log    string
	writer writer

	mu    sync.Mutex
	files []*File

	// These belong to Run.
	current         *File
	opened, rotated time.Time
	inherited       int64
	buf             []byte
	probed          time.Time

	// audit is nil unless nginx writes the log.
	audit *audit

	lines, dropped atomic.Int64
	diskFull       atomic.Bool
}

// Open takes over the files of earlier agents, and starts a new log.
func Open(cfg Config) (_ *Spool, err error) {
	s := &Spool{cfg: cfg, opened: time.Now(), buf: make([]byte, BufferBytes)}
	if err := datadir.MakePrivate(cfg.Dir); err != nil {
		return nil, err
	}
	if s.files, err = listFiles(cfg.Dir); err != nil {
		return nil, err
	}
	for _, f := range s.files {
		if err := f.measure(); err != nil {
			return nil, err
		}
		f.retired, f.ranked = s.opened, f.Base+Span
		s.inherited += f.size.Load()
	}
	s.log = fmt.Sprintf("%d-%s", s.opened.Unix(), strings.ToLower(rand.Text()[:16]))
	if err := s.start(newFile(cfg.Dir, s.log, 0)); err != nil {
		return nil, fmt.Errorf("start the access log: %w", err)
	}
	return s, nil
}

// Log returns the id of the log that this agent has started.
func (s *Spool) Log() string { return s.log }

// Files returns the files, oldest first.
func (s *Spool) Files() []*File {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.files)
}

// Remove deletes a finished file.
func (s *Spool) Remove(f *File) error {
	if err := os.Remove(f.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files = slices.DeleteFunc(s.files, func(other *File) bool { return other == f })
	return nil
}

// Run tends the files until ctx ends, and gives count each line with the key of its
// link, if any; both are only valid during the call. After a rotation it calls
// reopen, which must move any other writer to the new file.
func (s *Spool) Run(ctx context.Context, count func(line, key []byte), reopen func()) {
	report := retrylog.New(s.cfg.Log, "read and rotate the access log")
	disk := retrylog.New(s.cfg.Log, "write the access log, without which clicks are lost")
	loop.Every(ctx, tendEvery, func(ctx context.Context) {
		report.Record(ctx, s.tend(count, reopen))
		s.watchDisk(ctx, disk)
	})
}

// Finish ends the log, once its writers have stopped and [Spool.Run] has returned.
func (s *Spool) Finish() (err error) {
	s.writer.moveTo(nil)
	for _, f := range s.Files() {
		f.retired = time.Time{}
		err = errors.Join(err, f.settle())
	}
	return err
}

// Close lets go of the current file.
func (s *Spool) Close() { s.writer.moveTo(nil) }

func (s *Spool) tend(count func(line, key []byte), reopen func()) (err error) {
	s.writer.flush()
	for _, f := range s.Files() {
		if !f.Finished() {
			err = errors.Join(err, s.follow(f, count))
		}
	}
	return errors.Join(err, s.trim(), s.rotate(reopen))
}

// follow takes in what has been written to a file.
func (s *Spool) follow(f *File, count func(line, key []byte)) (err error) {
	if f == s.current {
		err = f.measure()
	} else {
		err = f.settle()
	}
	if errors.Is(err, fs.ErrNotExist) {
		s.cfg.Log.Warn("a file of the access log was deleted before its clicks were counted", "file", f.path)
		return s.Remove(f)
	}
	if err != nil || f.ranked >= f.End() {
		return err
	}
	var lines int64
	f.ranked, err = f.Read(f.ranked, s.buf, func(_ int64, line []byte) bool {
		key := linkKey(line)
		count(line, key)
		if s.audit != nil && len(key) > 0 {
			s.audit.noteLogged(line)
		}
		lines++
		return true
	})
	s.lines.Add(lines)
	return err
}

// Stats describes a spool. Counts are since its start.
type Stats struct {
	Lines int64 `json:"log_lines"`
	// LostBytes counts what the agent itself could not write.
	LostBytes int64 `json:"log_bytes_lost"`
}

// Stats returns the spool's present figures.
func (s *Spool) Stats() Stats { return Stats{Lines: s.lines.Load(), LostBytes: s.writer.lost.Load()} }

// Dropped returns how many clicks the cap and a full disk have cost.
func (s *Spool) Dropped() int64 { return s.dropped.Load() + s.writer.lostClicks.Load() }
