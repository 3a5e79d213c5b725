package bulk

import (
	"context"
	"io"
	"net/http"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/accounts/slots"
	"github.com/edgelink/edgelink/internal/problem"
)

// downloadLimits is for one control plane. While a download waits for its client it holds
// a page of rows in memory, and no database connection.
var downloadLimits = slots.Limits{Caller: 16, Workspace: 48, Total: 64}

// A File is one to download, which is written as it is made.
type File struct {
	Name, MediaType string
	// Write must be called exactly once, as it frees the file's place among the downloads.
	Write func(context.Context, io.Writer) error
}

// admit gives a file its place among the downloads, or refuses it.
func (s *Store) admit(actor accounts.Actor, f File) (File, error) {
	if !s.downloads.TryAcquire(actor, 1) {
		return File{}, problem.New(http.StatusTooManyRequests, "too_many_jobs",
			"too many files are being downloaded; the limit is %v", downloadLimits)
	}
	return File{f.Name, f.MediaType, func(ctx context.Context, w io.Writer) error {
		defer s.downloads.Release(actor, 1)
		return f.Write(ctx, w)
	}}, nil
}
