package transfer

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/columns"
	"github.com/edgelink/edgelink/controlplane/internal/sheet"
	"github.com/edgelink/edgelink/internal/problem"
)

// An Upload is a file to import.
type Upload struct {
	Name string
	// Size is what the sender says it has, if they do.
	Size int64
	Body io.Reader
	Settings
	columns.Hints
}

// Glance shows how an import would read the start of a file. It keeps nothing.
func (s *Store) Glance(ctx context.Context, actor accounts.Actor, u Upload) (g columns.Glimpse, _ error) {
	if err := Import.allow(actor); err != nil {
		return g, err
	}
	err := s.receive(ctx, u, func(_ *os.File, table *sheet.File, _ []byte) error {
		g = columns.Glance(table, u.Hints)
		return nil
	})
	return g, err
}

// receive gives use the whole file, open, and its digest.
func (s *Store) receive(ctx context.Context, u Upload, use func(_ *os.File, _ *sheet.File, content []byte) error) error {
	if !s.receiving.TryAcquire(1) {
		return problem.New(http.StatusTooManyRequests, "too_many_jobs", "%d files are on their way in; try again", maxReceiving)
	}
	defer s.receiving.Release(1)
	return withScratch(func(file *os.File) error {
		content, err := u.copyTo(file)
		if err != nil {
			return err
		}
		if err := s.reading.Acquire(ctx, 1); err != nil {
			return err
		}
		defer s.reading.Release(1)
		table, err := sheet.Open(file, u.Encoding)
		if err != nil {
			return err
		}
		defer table.Close()
		return use(file, table, content)
	})
}

// copyTo returns the digest of the file.
func (u Upload) copyTo(file *os.File) ([]byte, error) {
	tooLarge := sheet.TooLarge("the file has more than %d GiB", sheet.MaxFileBytes>>30)
	if u.Size > sheet.MaxFileBytes {
		return nil, tooLarge
	}
	sum := sha256.New()
	n, err := io.Copy(io.MultiWriter(file, sum), io.LimitReader(u.Body, sheet.MaxFileBytes+1))
	if _, ours := errors.AsType[*os.PathError](err); err != nil && !ours {
		return nil, problem.New(http.StatusBadRequest, "request_invalid", "the file did not arrive whole: %v", err)
	} else if n > sheet.MaxFileBytes {
		return nil, tooLarge
	}
	return sum.Sum(nil), err
}

const scratchPattern = "edgelink-import-*"

// withScratch gives use a file in a folder of its own, for as long as that runs.
func withScratch(use func(*os.File) error) error {
	removeScratch()
	dir, err := os.MkdirTemp("", scratchPattern)
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file, err := os.Create(filepath.Join(dir, "file"))
	if err != nil {
		return err
	}
	defer file.Close()
	return use(file)
}

// removeScratch removes the files that a process was killed over.
func removeScratch() {
	left, _ := filepath.Glob(filepath.Join(os.TempDir(), scratchPattern)) // the pattern is sound
	for _, dir := range left {
		if info, err := os.Stat(dir); err == nil && time.Since(info.ModTime()) > storingTakes {
			_ = os.RemoveAll(dir) // it may be another user's
		}
	}
}
