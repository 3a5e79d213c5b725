// Package ziplimit opens zip archives from untrusted sources.
package ziplimit

import (
	"errors"
	"io"

	"github.com/klauspost/compress/zip"
)

const (
	// MaxFiles is the most files in an archive.
	MaxFiles = 5000
	// maxDirectoryBytes leaves 400 bytes for each file's entry.
	maxDirectoryBytes = 2 << 20
)

// ErrTooManyFiles refuses an archive with more than [MaxFiles] files, or a directory
// that is larger than theirs would be.
var ErrTooManyFiles = errors.New("the archive lists too many files")

// Open is [zip.NewReader] with a limit on the directory, which that function loads
// whole, whatever number of files the archive claims to have.
func Open(r io.ReaderAt, size int64) (*zip.Reader, error) {
	limited := &directoryReader{ReaderAt: r}
	archive, err := zip.NewReader(limited, size)
	if err != nil {
		return nil, err
	}
	if len(archive.File) > MaxFiles {
		return nil, ErrTooManyFiles
	}
	limited.opened = true
	return archive, nil
}

// A directoryReader limits what is read until the archive has been opened.
type directoryReader struct {
	io.ReaderAt
	bytes  int
	opened bool
}

func (d *directoryReader) ReadAt(p []byte, offset int64) (int, error) {
	if !d.opened {
		d.bytes += len(p)
		if d.bytes > maxDirectoryBytes {
			return 0, ErrTooManyFiles
		}
	}
	return d.ReaderAt.ReadAt(p, offset)
}
