package api

import (
	"io"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humagin"

	"github.com/edgelink/edgelink/internal/problem"
)

// An Upload is a request whose body is a file, or a form with one.
type Upload struct{ request *http.Request }

// Resolve takes the body, which huma would read into memory.
func (u *Upload) Resolve(ctx huma.Context) []error {
	u.request = humagin.Unwrap(ctx).Request
	return nil
}

// file has a name only if it came in a form.
func (u *Upload) file() (_ io.Reader, name string, _ error) {
	if form, err := u.request.MultipartReader(); err == nil {
		file, err := form.NextPart()
		if problem.Code(err) != "" {
			return nil, "", err
		}
		if err != nil || file.FileName() == "" {
			return nil, "", problem.New(
				http.StatusBadRequest,
				"request_invalid",
				"a form has the file as its one part; the settings go in the query",
			)
		}
		return file, file.FileName(), nil
	}
	return u.request.Body, "", nil
}
