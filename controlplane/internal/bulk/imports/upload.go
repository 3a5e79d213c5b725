package imports

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/accounts/slots"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/columns"
	"github.com/edgelink/edgelink/controlplane/internal/bulk/sheet"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/tempfile"
)

// The limits of one control plane. An upload holds disk space only for the bytes that
// have arrived, and a turn at parsing only once they all have. So a stalled one holds
// little but its place among the uploads.
var (
	uploadLimits = slots.Limits{Caller: 16, Workspace: 48, Total: 64}
	diskLimits   = slots.Limits{Caller: 4 << 30, Workspace: 12 << 30, Total: 16 << 30}
	parseLimits  = slots.Limits{Caller: 2, Workspace: 3, Total: 4}
)

// parseTimeout is for a file that has arrived, until its job starts.
const parseTimeout = time.Hour

// An Upload is a file to import.
type Upload struct {
	Name string
	// Size is what the sender says it has, if they do.
	Size int64
	Body io.Reader
	bulk.Settings
	columns.Hints
}

// Glance shows how an import would read the start of a file. It keeps nothing.
func (s *Importer) Preview(ctx context.Context, actor accounts.Actor, u Upload) (g columns.Glimpse, _ error) {
	if err := bulk.Import.Authorize(actor); err != nil {
		return g, err
	}
	err := s.receive(ctx, actor, u, func(_ context.Context, r received) error {
		g = columns.Glance(r.table, u.Hints)
		return nil
	})
	return g, err
}

// received is a whole file, open.
type received struct {
	file   *os.File
	table  *sheet.File
	digest []byte
}

// receive waits for a file for as long as its body keeps coming, and then gives it to use.
func (s *Importer) receive(
	ctx context.Context, actor accounts.Actor, u Upload, use func(context.Context, received) error,
) error {
	if u.Size > sheet.MaxFileBytes {
		return fileTooLarge()
	}
	if !s.uploads.TryAcquire(actor, 1) {
		return problem.New(http.StatusTooManyRequests, "too_many_jobs",
			"too many files are on their way in; the limit is %v", uploadLimits)
	}
	defer s.uploads.Release(actor, 1)
	file, err := tempfile.Create()
	if err != nil {
		return err
	}
	defer file.Close()
	out := &uploadWriter{file: file, disk: s.disk, actor: actor}
	defer func() { s.disk.Release(actor, out.bytes) }()
	digest, err := out.copy(u.Body)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, parseTimeout)
	defer cancel()
	if err := s.parsing.Acquire(ctx, actor, 1); err != nil {
		return err
	}
	defer s.parsing.Release(actor, 1)
	// Closing the file stops the parsing when the caller has left.
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	table, err := sheet.Open(file, u.Encoding)
	if err != nil {
		return err
	}
	defer table.Close()
	return use(ctx, received{file, table, digest})
}

func fileTooLarge() error {
	return sheet.TooLarge("the file has more than %d GiB", sheet.MaxFileBytes>>30)
}

// An uploadWriter takes its share of the disk as it writes.
type uploadWriter struct {
	file  *os.File
	disk  *slots.Pool
	actor accounts.Actor
	// bytes is how much of the share it holds.
	bytes int64
}

func (w *uploadWriter) Write(p []byte) (int, error) {
	n := int64(len(p))
	if w.bytes+n > sheet.MaxFileBytes {
		return 0, fileTooLarge()
	}
	if !w.disk.TryAcquire(w.actor, n) {
		inGiB := slots.Limits{
			Caller: diskLimits.Caller >> 30, Workspace: diskLimits.Workspace >> 30, Total: diskLimits.Total >> 30,
		}
		return 0, problem.New(http.StatusTooManyRequests, "too_many_jobs",
			"the files on their way in are too large together; the limit in GiB is %v", inGiB)
	}
	w.bytes += n
	return w.file.Write(p)
}

// copy returns the digest of the file.
func (w *uploadWriter) copy(body io.Reader) ([]byte, error) {
	sum := sha256.New()
	_, err := io.Copy(io.MultiWriter(w, sum), body)
	if _, ours := errors.AsType[*os.PathError](err); err != nil && !ours && problem.Code(err) == "" {
		return nil, problem.New(http.StatusBadRequest, "request_invalid", "the file did not arrive whole: %v", err)
	}
	return sum.Sum(nil), err
}
