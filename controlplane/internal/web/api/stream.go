package api

import (
	"context"
	"mime"
	"net/http"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humagin"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/bulk"
	"github.com/edgelink/edgelink/internal/loop"
	"github.com/edgelink/edgelink/internal/problem"
)

const (
	csvType         = "text/csv; charset=utf-8"
	jsonLinesType   = "application/x-ndjson"
	eventStreamType = "text/event-stream"
)

// A streamBody writes the body of a streaming response. It has no overall time limit.
type streamBody func(context.Context, *streamWriter) error

// A streamWriter writes to a client, which must accept each write within [requestTimeout].
type streamWriter struct {
	response http.ResponseWriter
	control  *http.ResponseController
}

func (w *streamWriter) Write(p []byte) (int, error) {
	if err := w.control.SetWriteDeadline(time.Now().Add(requestTimeout)); err != nil {
		return 0, err
	}
	return w.response.Write(p)
}

// Flush sends the buffered data to the client.
func (w *streamWriter) Flush() error { return w.control.Flush() }

// stream adds an operation that does not respond with JSON. Its handler can still return a problem, because the body
// that the handler returns is written afterwards.
func stream[In any](op operation, contentType string, handle handler[In, streamBody]) {
	respond := func(write streamBody) *huma.StreamResponse {
		return op.router.api.streamResponse(write, contentType, "")
	}
	register(op.withContentTypes(contentType), handle, respond)
}

// download is like [stream], for a named file that has one of the content types.
func download[In any](op operation, handle handler[In, bulk.File], contentTypes ...string) {
	respond := func(file bulk.File) *huma.StreamResponse {
		write := func(ctx context.Context, w *streamWriter) error { return file.Write(ctx, w) }
		return op.router.api.streamResponse(write, file.MediaType, file.Name)
	}
	register(op.withContentTypes(contentTypes...), handle, respond)
}

func (op operation) withContentTypes(contentTypes ...string) operation {
	op.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: binaryContent(contentTypes...)}}
	return op
}

func (a *API) streamResponse(write streamBody, contentType, fileName string) *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(hc huma.Context) {
		w := humagin.Unwrap(hc).Writer
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("X-Accel-Buffering", "no")
		if fileName != "" && w.Header().Get("Content-Disposition") == "" { // The console may have named the file.
			disposition := mime.FormatMediaType("attachment", map[string]string{"filename": fileName})
			w.Header().Set("Content-Disposition", disposition)
		}
		a.writeStream(hc, write)
	}}
}

// watchPermissions returns when ctx ends, or when the request's key no longer grants the workspace and the scopes that
// it granted at the start.
func (a *API) watchPermissions(ctx context.Context, request huma.Context) {
	initial := actorFrom(ctx)
	for loop.Sleep(ctx, accounts.CredentialTTL) {
		actor, err := a.resolveActor(ctx, request)
		if problem.Code(err) != "" {
			return
		}
		if err != nil { // An outage of the database does not end the stream.
			continue
		}
		lostScopes := initial.Scopes &^ actor.Scopes
		if actor.Workspace != initial.Workspace || lostScopes != 0 {
			return
		}
	}
}

// writeStream writes a streaming body, and cancels it if the server stops or the caller loses access. Until the first
// byte has been sent, an error is still returned to the client as a problem.
func (a *API) writeStream(request huma.Context, write streamBody) {
	c := humagin.Unwrap(request)
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancel(request.Context())
	defer cancel()
	watching.Go(func() {
		a.watchPermissions(ctx, request)
		cancel()
	})
	stop := context.AfterFunc(a.ServerContext, cancel)
	defer stop()
	w := &streamWriter{response: c.Writer, control: http.NewResponseController(c.Writer)}
	// The server's read and write timeouts do not apply to a stream. Each write sets its own deadline.
	_ = w.control.SetReadDeadline(time.Time{})
	err := write(ctx, w)
	if err == nil {
		_, err = w.Write(nil) // The empty write renews the deadline for the final chunk.
	}
	if err == nil {
		return
	}
	if ctx.Err() == nil && !c.Writer.Written() {
		c.Writer.Header().Del("Content-Type")
		c.Writer.Header().Del("Content-Disposition")
		_ = w.control.SetWriteDeadline(time.Now().Add(requestTimeout))
		abort(c, a.toProblem(ctx, err))
		return
	}
	if ctx.Err() == nil {
		a.Log.Warn("a streaming response was interrupted", "error", err)
	}
	// A deadline in the past suppresses the final chunk, so the client sees that the response is incomplete.
	_ = w.control.SetWriteDeadline(time.Unix(1, 0))
}
