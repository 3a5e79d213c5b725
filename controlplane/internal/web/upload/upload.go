// Package upload times a request whose body is a file by its progress, in place of the
// server's limit on the whole request.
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
	// answerTimeout is the time to work through a file after its last byte, and to answer.
	answerTimeout = time.Hour + time.Minute
	// stallTimeout is the longest wait for the next byte.
	stallTimeout = 30 * time.Second
	// An upload may fall behind minRate, in bytes a second, by up to maxLag.
	minRate = 1 << 10
	maxLag  = time.Hour
)

// ExtendTimeouts replaces the request's body by one that fails if it stalls, and reads none of it.
func ExtendTimeouts(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength == 0 {
		return
	}
	// Without this header, net/http waits for the rest of a body before it sends a refusal.
	w.Header().Set("Connection", "close")
	b := &body{ReadCloser: r.Body, w: w, due: time.Now().Add(maxLag)}
	b.extendDeadlines()
	r.Body = b
}

type body struct {
	io.ReadCloser
	w http.ResponseWriter
	// due is when the upload falls too far behind, unless more bytes come.
	due time.Time
	// err is returned by every read after the first that failed.
	err error
}

// extendDeadlines ignores errors: a connection that is closed fails its next read.
func (b *body) extendDeadlines() {
	control := http.NewResponseController(b.w)
	now := time.Now()
	_ = control.SetReadDeadline(now.Add(min(stallTimeout, b.due.Sub(now))))
	_ = control.SetWriteDeadline(now.Add(answerTimeout))
}

func (b *body) Read(p []byte) (int, error) {
	if b.err != nil {
		// After the body's end, a read deadline would cancel the request's context.
		return 0, b.err
	}
	b.extendDeadlines()
	n, err := b.ReadCloser.Read(p)
	b.due = b.due.Add(time.Duration(n) * time.Second / minRate)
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

func (b *body) stalled() error {
	cause := problem.Textf("no byte of the file arrived for %s", stallTimeout)
	if !time.Now().Before(b.due) {
		cause = problem.Textf("the file arrived at less than 1 KiB a second for too long")
	}
	return problem.New(http.StatusRequestTimeout, "upload_stalled", "%s; send it again", cause)
}
