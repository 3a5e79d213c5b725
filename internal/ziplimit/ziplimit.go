// Package ziplimit opens zip archives from untrusted sources.
package ziplimit

import (
	"errors"
	"io"

	"github.com/klauspost/compress/zip"
)

const (
	// MaxFiles is the maximum number of files in an archive.
	MaxFiles = 5000
	// maxDirectoryBytes leaves 400 bytes for each file's entry.
	maxDirectoryBytes = 2 << 20
)

// ErrTooManyFiles means that an archive has more than [MaxFiles] files, or a central directory
// that is larger than so many files need.
var ErrTooManyFiles = errors.New("the archive lists too many files")

// Open is like [zip.NewReader], but limits the size of the central directory. [zip.NewReader] loads
// the whole directory into memory, however few files the archive claims to have.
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
