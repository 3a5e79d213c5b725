package spool

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"github.com/edgelink/edgelink/internal/loop"
)

const (
	maxFileBytes = 64 << 20
	// maxFileAge rotates a quiet log, so that visitors' addresses stay on disk no longer than necessary.
	maxFileAge = time.Minute
	// startGrace is how long after startup the spool may exceed its size limit. That leaves time to ship
	// everything that nginx logged while no agent was running.
	startGrace = time.Minute
)

// rotateBytes returns the size at which the current file is rotated.
func (s *Spool) rotateBytes() int64 { return min(maxFileBytes, s.cfg.MaxBytes/8) }

// rotate starts the next file if the current one is too large, too old or deleted. Age counts only while no older
// file is waiting to be shipped, so that an outage does not produce many small files.
func (s *Spool) rotate(reopen func()) error {
	old := s.current
	files := s.Files()
	size := old.size.Load()
	aged := size > 0 && len(files) == 1 && time.Since(s.rotated) > maxFileAge
	if size < s.rotateBytes() && !aged && !s.rotationWanted.Load() && slices.Contains(files, old) {
		return nil
	}
	if err := s.startFile(newFile(s.cfg.Dir, old.Log, old.Base/Span+1)); err != nil {
		return err
	}
	s.rotationWanted.Store(false)
	old.rotatedAt = time.Now()
	reopen()
	return nil
}

// Drain starts a new file, and waits until the present files have been shipped and deleted. It returns false if ctx
// ends first.
func (s *Spool) Drain(ctx context.Context) bool {
	present := s.Files()
	isPresent := func(f *File) bool { return slices.Contains(present, f) }
	for {
		files := s.Files()
		if !slices.ContainsFunc(files, isPresent) {
			return true
		}
		if isPresent(files[len(files)-1]) {
			s.rotationWanted.Store(true)
		}
		if !loop.Sleep(ctx, pollEvery) {
			return false
		}
	}
}

// startFile creates a file, points the [Current] symlink at it, and switches the agent's own writer to it.
func (s *Spool) startFile(f *File) error {
	out, err := os.OpenFile(f.path, os.O_CREATE|os.O_EXCL|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	if err := renameio.Symlink(filepath.Base(f.path), filepath.Join(s.cfg.Dir, Current)); err != nil {
		return errors.Join(err, out.Close(), os.Remove(f.path))
	}
	s.writer.switchTo(out)
	s.current = f
	s.rotated = time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files = append(s.files, f)
	return nil
}

// trim drops the oldest finished files until the spool is within its size limit.
func (s *Spool) trim() error {
	files := s.Files()
	freeBytes := s.cfg.MaxBytes
	if time.Since(s.opened) < startGrace {
		freeBytes = max(freeBytes, s.inherited+s.rotateBytes())
	}
	for _, f := range files {
		freeBytes -= f.size.Load()
	}
	for _, f := range files {
		if freeBytes < 0 && f.Finished() {
			if err := s.drop(f); err != nil {
				return err
			}
			freeBytes += f.size.Load()
		}
	}
	return nil
}

// drop deletes a file, and counts its unshipped clicks as dropped.
func (s *Spool) drop(f *File) error {
	var (
		clicks int64
		line   Line
	)
	unshipped := min(max(f.Base, f.Shipped.Load()), f.End())
	_, err := f.Read(unshipped, s.buf, func(_ int64, text []byte) bool {
		if line.Parse(text) && line.IsClick() {
			clicks++
		}
		return true
	})
	if errors.Is(err, fs.ErrNotExist) { // the shipper has just removed the file, because its clicks are counted
		err = nil
	}
	if err := s.Remove(f); err != nil {
		return err
	}
	s.dropped.Add(clicks)
	if clicks > 0 {
		s.cfg.Log.Warn("the spool is full; dropping its oldest clicks", "clicks", clicks)
	}
	return err
}
