// Package spool owns an edge's access log, which is also its on-disk queue of clicks: the line format, the segment
// files, their rotation and size limit, and the code that reads them. nginx writes the log. On an edge without nginx,
// the agent writes it.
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

// Current is the name of the symlink, in the spool's directory, that points to the file being written.
const Current = "current"

const pollEvery = 100 * time.Millisecond

// Config holds the settings of a spool.
type Config struct {
	Dir string
	// MaxBytes limits the total size of the files. Above it, the oldest files are dropped.
	MaxBytes int64
	Headers  Headers
	Log      *slog.Logger
}

// A Spool is a directory of log files. Each file is kept until its clicks are counted in the database.
type Spool struct {
	cfg    Config
	logID  string
	writer writer

	mu    sync.Mutex
	files []*File

	// Only the goroutine of Run uses the fields of this group.
	current *File
	// opened, rotated and probed are the times of Open, of the last rotation and of the last test write.
	opened, rotated, probed time.Time
	// inherited is the total size of the files that earlier agents left.
	inherited int64
	buf       []byte

	// audit is nil unless nginx writes the log.
	audit *audit

	lines, dropped atomic.Int64
	diskFull       atomic.Bool
	// rotationWanted makes the next poll start a new file.
	rotationWanted atomic.Bool
}

// Open adopts the files that earlier agents left, and starts a new log.
func Open(cfg Config) (_ *Spool, err error) {
	s := &Spool{cfg: cfg, opened: time.Now(), buf: make([]byte, BufferBytes)}
	if err := datadir.MakePrivate(cfg.Dir); err != nil {
		return nil, err
	}
	s.files, err = listFiles(cfg.Dir)
	if err != nil {
		return nil, err
	}
	for _, f := range s.files {
		if err := f.updateSize(); err != nil {
			return nil, err
		}
		f.rotatedAt = s.opened
		f.tailed = f.Base + Span // an earlier agent's lines are shipped, but are not passed to the callback of Run
		s.inherited += f.size.Load()
	}
	s.logID = fmt.Sprintf("%d-%s", s.opened.Unix(), strings.ToLower(rand.Text()[:16]))
	if err := s.startFile(newFile(cfg.Dir, s.logID, 0)); err != nil {
		return nil, fmt.Errorf("start the access log: %w", err)
	}
	return s, nil
}

// Log returns the id of the log that this agent has started.
func (s *Spool) Log() string { return s.logID }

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

// Run tails, rotates and trims the files until ctx ends. It calls count with each new line and its outcome. Both are
// valid only during the call. After a rotation Run calls reopen, which must switch any other writer to the new file.
func (s *Spool) Run(ctx context.Context, count func(line []byte, o Outcome), reopen func()) {
	retries := retrylog.New(s.cfg.Log, "read and rotate the access log")
	disk := retrylog.New(s.cfg.Log, "write the access log (clicks are lost while this fails)")
	loop.Every(ctx, pollEvery, func(ctx context.Context) {
		retries.Record(ctx, s.poll(count, reopen))
		s.checkDisk(ctx, disk)
	})
}

// Finish marks the files as finished, so that they can be shipped to their ends. Call it after the log's writers
// have stopped and [Spool.Run] has returned.
func (s *Spool) Finish() (err error) {
	s.writer.switchTo(nil)
	for _, f := range s.Files() {
		f.rotatedAt = time.Time{}
		err = errors.Join(err, f.finishIfClosed())
	}
	return err
}

// Close flushes and closes the current file.
func (s *Spool) Close() { s.writer.switchTo(nil) }

// poll is one iteration of [Spool.Run].
func (s *Spool) poll(count func(line []byte, o Outcome), reopen func()) (err error) {
	s.writer.flush()
	for _, f := range s.Files() {
		if !f.Finished() {
			err = errors.Join(err, s.tail(f, count))
		}
	}
	return errors.Join(err, s.trim(), s.rotate(reopen))
}

// tail passes the lines that were appended to a file since the last call to count.
func (s *Spool) tail(f *File, count func(line []byte, o Outcome)) (err error) {
	if f == s.current {
		err = f.updateSize()
	} else {
		err = f.finishIfClosed()
	}
	if errors.Is(err, fs.ErrNotExist) {
		s.cfg.Log.Warn("a file of the access log was deleted before its clicks were counted", "file", f.path)
		return s.Remove(f)
	}
	if err != nil || f.tailed >= f.End() {
		return err
	}
	var lines int64
	f.tailed, err = f.Read(f.tailed, s.buf, func(_ int64, line []byte) bool {
		o := readOutcome(line)
		count(line, o)
		if s.audit != nil {
			s.audit.countLogged(o)
		}
		lines++
		return true
	})
	s.lines.Add(lines)
	return err
}

// Stats holds a spool's counters, which start at zero when it is opened.
type Stats struct {
	Lines int64 `json:"log_lines"`
	// LostBytes counts the bytes that the agent itself failed to write.
	LostBytes int64 `json:"log_bytes_lost"`
}

// Stats returns the spool's current counters.
func (s *Spool) Stats() Stats { return Stats{Lines: s.lines.Load(), LostBytes: s.writer.lost.Load()} }

// Dropped returns how many clicks were lost to the size limit or to a full disk.
func (s *Spool) Dropped() int64 { return s.dropped.Load() + s.writer.lostClicks.Load() }
