package imports

import (
	"context"
	"errors"
	"io"

	"github.com/edgelink/edgelink/controlplane/internal/db"
)

// storeWorkbook stores an imported workbook, so that the result can keep the workbook's formatting. Every part but
// the last has exactly partBytes, and the last part may be empty.
func storeWorkbook(ctx context.Context, d *db.DB, job int64, file io.ReaderAt) error {
	data := make([]byte, partBytes)
	for part := 0; ; part++ {
		n, err := file.ReadAt(data, int64(part)*partBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err := workbookParts.Put(ctx, d, job, part, data[:n]); err != nil {
			return err
		}
		if n < partBytes {
			return nil
		}
	}
}

// A storedWorkbook reads a workbook from the database one part at a time, so a download takes no disk space, however
// slow the download is. It is not safe for concurrent use.
type storedWorkbook struct {
	get  func(part int) ([]byte, error)
	size int64
	// data caches the part that was read last, and part is its number.
	part int
	data []byte
}

func openStoredWorkbook(ctx context.Context, d *db.DB, job int64) (*storedWorkbook, error) {
	get := func(part int) ([]byte, error) { return workbookParts.Get(ctx, d, job, part) }
	last, err := workbookParts.Last(ctx, d, job)
	if err != nil {
		return nil, err
	}
	data, err := get(last)
	if err != nil {
		return nil, err
	}
	size := int64(last)*partBytes + int64(len(data))
	return &storedWorkbook{get: get, size: size, part: last, data: data}, nil
}

// ReadAt implements [io.ReaderAt].
func (w *storedWorkbook) ReadAt(p []byte, offset int64) (n int, _ error) {
	for n < len(p) {
		at := offset + int64(n)
		if at < 0 || at >= w.size {
			return n, io.EOF
		}
		if part := int(at / partBytes); part != w.part {
			data, err := w.get(part)
			if err != nil {
				return n, err
			}
			w.part = part
			w.data = data
		}
		n += copy(p[n:], w.data[at%partBytes:])
	}
	return n, nil
}
