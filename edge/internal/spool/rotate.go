package spool

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"
)

const (
	maxFileBytes = 64 << 20
	// maxFileAge keeps visitors' addresses on the disk no longer than need be.
	maxFileAge = time.Minute
	// startGrace is the time to ship what nginx logged, beyond any cap, while it
	// had no agent.
	startGrace = time.Minute
)

func (s *Spool) fileBytes() int64 { return min(maxFileBytes, s.cfg.MaxBytes/8) }

// rotate starts the next file if that is due. Age counts only while no older
// file is waiting, so that an outage does not pile up small ones.
func (s *Spool) rotate(reopen func()) error {
	old := s.current
	files := s.Files()
	size := old.size.Load()
	aged := size > 0 && len(files) == 1 && time.Since(s.rotated) > maxFileAge
	if size < s.fileBytes() && !aged && slices.Contains(files, old) {
		return nil
	}
	if err := s.start(newFile(s.cfg.Dir, old.Log, old.Base/Span+1)); err != nil {
		return err
	}
	old.retired = time.Now()
	reopen()
	return nil
}

// start makes a new file the current one.
func (s *Spool) start(f *File) error {
	out, err := os.OpenFile(f.path, os.O_CREATE|os.O_EXCL|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	if err := renameio.Symlink(filepath.Base(f.path), filepath.Join(s.cfg.Dir, Current)); err != nil {
		return errors.Join(err, out.Close(), os.Remove(f.path))
	}
	s.writer.moveTo(out)
	s.current = f
	s.rotated = time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files = append(s.files, f)
	return nil
}

// trim drops the oldest files while there are too many bytes.
func (s *Spool) trim() error {
	files := s.Files()
	room := s.cfg.MaxBytes
	if time.Since(s.opened) < startGrace {
		room = max(room, s.inherited+s.fileBytes())
	}
	for _, f := range files {
		room -= f.size.Load()
	}
	for _, f := range files {
		if room < 0 && f.Finished() {
			if err := s.drop(f); err != nil {
				return err
			}
			room += f.size.Load()
		}
	}
	return nil
}

func (s *Spool) drop(f *File) error {
	var (
		clicks int64
		line   Line
	)
	_, err := f.Read(min(max(f.Base, f.Shipped.Load()), f.End()), s.buf, func(_ int64, text []byte) bool {
		if line.Parse(text) && line.IsClick() {
			clicks++
		}
		return true
	})
	if errors.Is(err, fs.ErrNotExist) { // it has just been counted and removed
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
