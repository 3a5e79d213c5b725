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
	csvType    = "text/csv; charset=utf-8"
	linesType  = "application/x-ndjson"
	eventsType = "text/event-stream"
)

// A body writes an answer, for as long as that takes.
type body func(context.Context, *flow) error

// A flow is the way to a client, which must take each write in good time.
type flow struct {
	w       http.ResponseWriter
	control *http.ResponseController
}

func (f *flow) Write(p []byte) (int, error) {
	if err := f.control.SetWriteDeadline(time.Now().Add(requestTimeout)); err != nil {
		return 0, err
	}
	return f.w.Write(p)
}

// Flush sends what has been written.
func (f *flow) Flush() error { return f.control.Flush() }

// stream adds an operation that does not answer with JSON. Its handler can still
// refuse; the body that it returns is written afterwards.
func stream[In any](r router, op huma.Operation, contentType string, handle handler[In, body]) {
	register(
		r,
		answers(op, contentType),
		handle,
		func(write body) *huma.StreamResponse { return r.api.streamed(write, contentType, "") },
	)
}

// download is [stream] for a file with a name, of one of the types.
func download[In any](r router, op huma.Operation, handle handler[In, bulk.File], contentTypes ...string) {
	register(r, answers(op, contentTypes...), handle, func(f bulk.File) *huma.StreamResponse {
		return r.api.streamed(func(ctx context.Context, w *flow) error { return f.Write(ctx, w) }, f.MediaType, f.Name)
	})
}

func answers(op huma.Operation, contentTypes ...string) huma.Operation {
	op.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: opaque(contentTypes...)}}
	return op
}

func opaque(contentTypes ...string) map[string]*huma.MediaType {
	content := map[string]*huma.MediaType{}
	for _, name := range contentTypes {
		content[name] = &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}
	}
	return content
}

func (a *API) streamed(write body, contentType, fileName string) *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(hc huma.Context) {
		w := humagin.Unwrap(hc).Writer
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("X-Accel-Buffering", "no")
		if fileName != "" && w.Header().Get("Content-Disposition") == "" { // The console may have named the file.
			w.Header().
				Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": fileName}))
		}
		a.pour(hc, write)
	}}
}

// whileAllowed returns when ctx ends, or the request's key or role no longer gives
// what it gave.
func (a *API) whileAllowed(ctx context.Context, request huma.Context) {
	began, _ := ctx.Value(actorKey{}).(accounts.Actor)
	for loop.Sleep(ctx, accounts.CredentialTTL) {
		actor, err := a.actorOf(ctx, request)
		if problem.Code(err) != "" ||
			err == nil && (actor.Workspace != began.Workspace || began.Scopes&^actor.Scopes != 0) {
			return
		}
	}
}

// pour writes a body. Until its first byte has been sent, an error still becomes a problem.
func (a *API) pour(request huma.Context, write body) {
	c := humagin.Unwrap(request)
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancel(request.Context())
	defer cancel()
	watching.Go(func() { a.whileAllowed(ctx, request); cancel() })
	defer context.AfterFunc(a.ServerContext, cancel)()
	f := &flow{c.Writer, http.NewResponseController(c.Writer)}
	// Neither of the server's limits on a request's time is meant for this.
	_ = f.control.SetReadDeadline(time.Time{})
	err := write(ctx, f)
	if err == nil {
		_, err = f.Write(nil) // gives the last chunk its time
	}
	if err == nil {
		return
	}
	if ctx.Err() == nil && !c.Writer.Written() {
		c.Writer.Header().Del("Content-Type")
		c.Writer.Header().Del("Content-Disposition")
		_ = f.control.SetWriteDeadline(time.Now().Add(requestTimeout))
		abort(c, a.explain(ctx, err))
		return
	}
	if ctx.Err() == nil {
		a.Log.Warn("an answer was broken off", "error", err)
	}
	// Without its last chunk, the client sees that the answer is not whole.
	_ = f.control.SetWriteDeadline(time.Unix(1, 0))
}
