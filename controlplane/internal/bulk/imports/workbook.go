package imports

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/edgelink/edgelink/controlplane/internal/db"
)

// storeWorkbook keeps an import's file, for its result. Every part but the last has
// partBytes, and the last may be empty.
func storeWorkbook(ctx context.Context, d *db.DB, job int64, file io.ReaderAt) error {
	data := make([]byte, partBytes)
	for part := 0; ; part++ {
		n, err := file.ReadAt(data, int64(part)*partBytes)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err := workbookParts.Put(ctx, d, job, part, data[:n]); err != nil || n < partBytes {
			return err
		}
	}
}

// A storedWorkbook reads that file from the database one part at a time, so a download
// takes no disk space however slow it is. It is not safe for concurrent use.
type storedWorkbook struct {
	get  func(part int) ([]byte, error)
	size int64
	// data is the part that was read last.
	part int
	data []byte
}

func openStoredWorkbook(ctx context.Context, d *db.DB, job int64) (*storedWorkbook, error) {
	w := &storedWorkbook{get: func(part int) ([]byte, error) { return workbookParts.Get(ctx, d, job, part) }}
	const lastPart = `SELECT MAX(part) FROM bulk_parts WHERE job_id = ? AND shelf = ?`
	err := d.QueryRowContext(ctx, lastPart, job, string(workbookParts)).Scan(&w.part)
	if err != nil {
		return nil, fmt.Errorf("find a job's workbook: %w", err)
	}
	if w.data, err = w.get(w.part); err != nil {
		return nil, err
	}
	w.size = int64(w.part)*partBytes + int64(len(w.data))
	return w, nil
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
