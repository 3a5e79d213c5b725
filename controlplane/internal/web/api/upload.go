package api

import (
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humagin"

	"github.com/edgelink/edgelink/internal/problem"
)

// uploadRoute is like [route], for a POST or PUT operation whose request embeds [Upload].
func uploadRoute[In, Body any](op operation, handle handler[In, Body]) {
	route(op, handle)
	// The body is described after the operation is registered, because huma would otherwise read it.
	item := op.router.OpenAPI().Paths[op.Path]
	registered := item.Post
	if op.Method == http.MethodPut {
		registered = item.Put
	}
	registered.RequestBody = &huma.RequestBody{Required: true, Content: binaryContent("application/octet-stream")}
}

// An Upload is a request whose body is a file, or a multipart form with a file.
type Upload struct{ request *http.Request }

// Resolve implements [huma.Resolver]. It keeps the request so that the handler can stream the body, which huma would
// read into memory.
func (u *Upload) Resolve(ctx huma.Context) []error {
	u.request = humagin.Unwrap(ctx).Request
	return nil
}

// file returns the uploaded file. Its name is empty unless the file came in a form.
func (u *Upload) file() (_ io.Reader, name string, _ error) {
	form, err := u.request.MultipartReader()
	if err != nil { // The body is not a form, so it is the file itself.
		return u.request.Body, "", nil
	}
	file, err := form.NextPart()
	if problem.Code(err) != "" {
		return nil, "", err
	}
	if err != nil || file.FileName() == "" {
		const message = "a form has the file as its one part; the settings go in the query"
		return nil, "", problem.New(http.StatusBadRequest, "request_invalid", message)
	}
	return file, file.FileName(), nil
}
