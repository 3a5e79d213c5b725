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

// These limits apply to each control plane. An upload holds disk space only for the bytes that have arrived, and takes
// a parsing slot only when all bytes have arrived. So a stalled upload holds little more than its upload slot.
var (
	uploadLimits = slots.Limits{Caller: 16, Workspace: 48, Total: 64}
	diskLimits   = slots.Limits{Caller: 4 << 30, Workspace: 12 << 30, Total: 16 << 30}
	parseLimits  = slots.Limits{Caller: 2, Workspace: 3, Total: 4}
)

// parseTimeout bounds the time from the arrival of a file to the start of its job.
const parseTimeout = time.Hour

// An Upload is a file to import.
type Upload struct {
	Name string
	// Size is the size that the sender has declared, if any.
	Size int64
	Body io.Reader
	bulk.Settings
	columns.Hints
}

// Preview shows how an import would read the first rows of a file. It stores nothing.
func (im *Importer) Preview(ctx context.Context, actor accounts.Actor, u Upload) (preview columns.Glimpse, _ error) {
	if err := bulk.Import.Authorize(actor); err != nil {
		return preview, err
	}
	err := im.receive(ctx, actor, u, func(_ context.Context, file receivedFile) error {
		preview = columns.Glance(file.table, u.Hints)
		return nil
	})
	return preview, err
}

// A receivedFile is an upload that has arrived whole. Its digest is the SHA-256 of its bytes.
type receivedFile struct {
	raw    *os.File
	table  *sheet.File
	digest []byte
}

// receive copies an upload to a temporary file, with no timeout, and then calls use with the open file.
func (im *Importer) receive(
	ctx context.Context, actor accounts.Actor, u Upload, use func(context.Context, receivedFile) error,
) error {
	if u.Size > sheet.MaxFileBytes {
		return fileTooLarge()
	}
	if !im.uploads.TryAcquire(actor, 1) {
		return problem.New(http.StatusTooManyRequests, "too_many_jobs",
			"too many files are on their way in; the limit is %v", uploadLimits)
	}
	defer im.uploads.Release(actor, 1)
	file, err := tempfile.Create()
	if err != nil {
		return err
	}
	defer file.Close()
	out := &uploadWriter{file: file, disk: im.disk, actor: actor}
	defer func() { im.disk.Release(actor, out.bytes) }()
	digest, err := out.copy(u.Body)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, parseTimeout)
	defer cancel()
	if err := im.parsing.Acquire(ctx, actor, 1); err != nil {
		return err
	}
	defer im.parsing.Release(actor, 1)
	// Closing the file stops the parsing when the caller has left.
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	table, err := sheet.Open(file, u.Encoding)
	if err != nil {
		return err
	}
	defer table.Close()
	return use(ctx, receivedFile{raw: file, table: table, digest: digest})
}

func fileTooLarge() error {
	return sheet.TooLarge("the file has more than %d GiB", sheet.MaxFileBytes>>30)
}

// An uploadWriter writes an upload to its temporary file, and acquires disk quota for each write.
type uploadWriter struct {
	file  *os.File
	disk  *slots.Pool
	actor accounts.Actor
	// bytes is how much of the disk quota the writer holds.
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

// copy writes the whole body, and returns its digest. An error of the sender becomes a problem with status 400.
func (w *uploadWriter) copy(body io.Reader) ([]byte, error) {
	sum := sha256.New()
	_, err := io.Copy(io.MultiWriter(w, sum), body)
	_, isDiskError := errors.AsType[*os.PathError](err)
	if err != nil && !isDiskError && problem.Code(err) == "" {
		return nil, problem.New(http.StatusBadRequest, "request_invalid", "the file did not arrive whole: %v", err)
	}
	return sum.Sum(nil), err
}
