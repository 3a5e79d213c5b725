package api

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humagin"
	"github.com/gin-gonic/gin"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/internal/params"
	"github.com/edgelink/edgelink/internal/problem"
)

const jsonType = "application/json"

// checkInput returns the middleware that runs after authentication and before huma decodes the request. It checks the
// caller's permissions, then the parameters, and only then reads and validates a JSON body.
func (r router) checkInput(
	authorize func(accounts.Actor) error,
	maxBytes int64,
) func(huma.Context, func(huma.Context)) {
	return func(ctx huma.Context, next func(huma.Context)) {
		if err := r.checkRequest(ctx, authorize, maxBytes); err != nil {
			abort(humagin.Unwrap(ctx), r.api.toProblem(ctx.Context(), err))
			return
		}
		next(ctx)
	}
}

func (r router) checkRequest(ctx huma.Context, authorize func(accounts.Actor) error, maxBytes int64) error {
	op := ctx.Operation()
	c := humagin.Unwrap(ctx)
	if op.RequestBody != nil {
		if authorize == nil {
			return fmt.Errorf("the operation %s has a body, and does not say who may send it", op.OperationID)
		}
		if err := authorize(actorFrom(ctx.Context())); err != nil {
			return err
		}
	}
	if err := checkParameters(c.Request, op.Parameters); err != nil {
		return err
	}
	if op.RequestBody == nil || op.RequestBody.Content[jsonType] == nil {
		return nil
	}
	body, err := readBody(c, maxBytes)
	if err != nil {
		return err
	}
	if len(body) > 0 { // huma refuses an empty body if the operation requires one.
		schema := op.RequestBody.Content[jsonType].Schema
		if err := validateJSON(r.OpenAPI().Components.Schemas, schema, body); err != nil {
			return err
		}
	}
	c.Request.Body = &bufferedBody{Reader: *bytes.NewReader(body)}
	c.Request.Header.Set("Content-Type", jsonType) // The body is JSON, even if curl -d labels it as a form.
	return nil
}

// A bufferedBody is a request body that has already been read into memory.
type bufferedBody struct{ bytes.Reader }

// Close frees the buffer. huma has made its own copy by the time it closes the body.
func (b *bufferedBody) Close() error {
	b.Reset(nil)
	return nil
}

// checkParameters refuses a repeated parameter, unless the OpenAPI document describes it as an exploded list.
func checkParameters(request *http.Request, declared []*huma.Param) error {
	var lists params.Repeatable
	headers := url.Values{"Authorization": request.Header.Values("Authorization")}
	for _, p := range declared {
		if p.In == "header" {
			headers[p.Name] = request.Header.Values(p.Name)
			continue
		}
		if p.Explode != nil && *p.Explode {
			lists = append(lists, p.Name)
		}
	}
	query, err := params.Parse(request.URL.RawQuery, lists)
	if err != nil {
		return err
	}
	for _, name := range lists {
		// huma would drop a whole list that begins with an empty value.
		if len(query[name]) > 1 && slices.Contains(query[name], "") {
			return problem.Invalid(name, "request_invalid", "one of the values of %q is empty", name)
		}
	}
	return params.Validate(headers, nil)
}

func readBody(c *gin.Context, maxBytes int64) ([]byte, error) {
	const tooLargeMessage = "the body has over %d bytes"
	tooLarge := problem.New(http.StatusRequestEntityTooLarge, "request_too_large", tooLargeMessage, maxBytes)
	if c.Request.ContentLength > maxBytes {
		return nil, tooLarge
	}
	// The error is ignored, because a connection without this deadline still has the server's own timeout.
	_ = http.NewResponseController(c.Writer).SetReadDeadline(time.Now().Add(requestTimeout))
	// The buffer is allocated in full, because growing it would take twice the memory.
	body := bytes.NewBuffer(make([]byte, 0, max(0, c.Request.ContentLength)+bytes.MinRead))
	_, err := body.ReadFrom(http.MaxBytesReader(c.Writer, c.Request.Body, maxBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		const message = "the body took over %s to arrive"
		return nil, problem.New(http.StatusRequestTimeout, "request_invalid", message, requestTimeout)
	}
	if err != nil {
		return nil, problem.New(http.StatusBadRequest, "request_invalid", "the body did not arrive whole: %v", err)
	}
	return body.Bytes(), nil
}
