// Package upload times out a file upload by its progress, instead of by the server's limit on a whole request.
package upload

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/edgelink/edgelink/internal/problem"
)

const (
	// responseTimeout is the time allowed for processing a file after its last byte, and for responding.
	responseTimeout = time.Hour + time.Minute
	// stallTimeout is the longest wait for the next byte.
	stallTimeout = 30 * time.Second
	// An upload may fall behind minRate, in bytes a second, by up to maxLag.
	minRate = 1 << 10
	maxLag  = time.Hour
)

// ExtendTimeouts replaces the request's body with one that may take any time, but fails if it stalls or arrives too
// slowly. It reads none of the body.
func ExtendTimeouts(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength == 0 {
		return
	}
	// Without this header, net/http waits for the rest of a body before it sends a refusal.
	w.Header().Set("Connection", "close")
	b := &timedBody{ReadCloser: r.Body, w: w, lagDeadline: time.Now().Add(maxLag)}
	b.extendDeadlines()
	r.Body = b
}

// A timedBody is a request body that extends the connection's deadlines before each read.
type timedBody struct {
	io.ReadCloser
	w http.ResponseWriter
	// lagDeadline is when the upload will be maxLag behind minRate, unless more bytes arrive.
	lagDeadline time.Time
	// err is returned by every read after the first that failed.
	err error
}

// extendDeadlines ignores errors, because a closed connection fails its next read anyway.
func (b *timedBody) extendDeadlines() {
	control := http.NewResponseController(b.w)
	now := time.Now()
	_ = control.SetReadDeadline(now.Add(min(stallTimeout, b.lagDeadline.Sub(now))))
	_ = control.SetWriteDeadline(now.Add(responseTimeout))
}

func (b *timedBody) Read(p []byte) (int, error) {
	if b.err != nil {
		// After the body's end, a read deadline would cancel the request's context.
		return 0, b.err
	}
	b.extendDeadlines()
	n, err := b.ReadCloser.Read(p)
	b.lagDeadline = b.lagDeadline.Add(time.Duration(n) * time.Second / minRate)
	switch {
	case errors.Is(err, io.EOF):
		b.w.Header().Del("Connection")
		_ = http.NewResponseController(b.w).SetReadDeadline(time.Time{})
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = b.stalled()
	}
	b.err = err
	return n, err
}

func (b *timedBody) stalled() error {
	cause := problem.Textf("no byte of the file arrived for %s", stallTimeout)
	if !time.Now().Before(b.lagDeadline) {
		cause = problem.Textf("the file arrived at less than 1 KiB a second for too long")
	}
	return problem.New(http.StatusRequestTimeout, "upload_stalled", "%s; send it again", cause)
}
