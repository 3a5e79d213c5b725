package bulk

import (
	"context"
	"io"
	"net/http"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/accounts/slots"
	"github.com/edgelink/edgelink/internal/problem"
)

// downloadLimits applies to each control plane. While a download waits for its client, it holds a page of rows in
// memory, and no database connection.
var downloadLimits = slots.Limits{Caller: 16, Workspace: 48, Total: 64}

// A File is a download that is generated while it is sent.
type File struct {
	Name, MediaType string
	// Write must be called exactly once, because it releases the file's download slot.
	Write func(context.Context, io.Writer) error
}

// A DownloadLimiter limits the concurrent downloads. Exports and the results of imports share one limiter.
type DownloadLimiter struct{ slots *slots.Pool }

// NewDownloadLimiter returns a limiter whose slots are all free.
func NewDownloadLimiter() *DownloadLimiter {
	return &DownloadLimiter{slots: slots.New(downloadLimits)}
}

// Admit takes a download slot for a file, or refuses the download. The returned file's Write releases the slot.
func (l *DownloadLimiter) Admit(actor accounts.Actor, f File) (File, error) {
	if !l.slots.TryAcquire(actor, 1) {
		return File{}, problem.New(http.StatusTooManyRequests, "too_many_jobs",
			"too many files are being downloaded; the limit is %v", downloadLimits)
	}
	write := func(ctx context.Context, w io.Writer) error {
		defer l.slots.Release(actor, 1)
		return f.Write(ctx, w)
	}
	return File{Name: f.Name, MediaType: f.MediaType, Write: write}, nil
}
