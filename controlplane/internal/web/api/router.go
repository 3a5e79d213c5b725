package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
)

// A router creates operations under one tag, which is a heading in the API reference.
type router struct {
	huma.API
	api *API
	tag string
}

// An operation describes a route. [route], [uploadRoute], [stream] or [download] adds it to the API with its handler.
type operation struct {
	huma.Operation
	router router
	// authorize runs before the body is read, so it must pass for every caller who could succeed. The services still
	// make the exact checks, which may depend on the body. Each operation with a body needs it.
	authorize func(accounts.Actor) error
}

func (r router) newOperation(method, id, path, summary string) operation {
	op := huma.Operation{
		OperationID: id,
		Method:      method,
		Path:        prefix + path,
		Summary:     summary,
		Tags:        []string{r.tag},
		Responses:   map[string]*huma.Response{},
	}
	return operation{Operation: op, router: r}
}

func (r router) get(id, path, summary string) operation {
	return r.newOperation(http.MethodGet, id, path, summary)
}

func (r router) post(id, path, summary string) operation {
	return r.newOperation(http.MethodPost, id, path, summary)
}

func (r router) put(id, path, summary string) operation {
	return r.newOperation(http.MethodPut, id, path, summary)
}

func (r router) patch(id, path, summary string) operation {
	return r.newOperation(http.MethodPatch, id, path, summary)
}

func (r router) delete(id, path, summary string) operation {
	return r.newOperation(http.MethodDelete, id, path, summary)
}

// create returns a POST operation that responds with 201.
func (r router) create(id, path, summary string) operation {
	op := r.post(id, path, summary)
	op.DefaultStatus = http.StatusCreated
	return op
}

// authorizedBy sets the check that a caller must pass before the body is read.
func (op operation) authorizedBy(check func(accounts.Actor) error) operation {
	op.authorize = check
	return op
}

// needs lets the body be read only for a caller with any of the scopes.
func (op operation) needs(scopes accounts.Scopes) operation {
	return op.authorizedBy(func(actor accounts.Actor) error { return actor.Need(scopes) })
}

// largeBody raises the operation's limit on a JSON body to [maxBatchBytes].
func (op operation) largeBody() operation {
	op.MaxBodyBytes = maxBatchBytes
	return op
}

// slow raises the operation's timeout to [longTimeout].
func (op operation) slow() operation {
	op.BodyReadTimeout = longTimeout
	return op
}

// IDPath holds the id in a route's path.
type IDPath struct {
	ID string `path:"id"`
}

// A handler takes the authenticated actor and the decoded request, and returns the content of the response.
type handler[In, Out any] = func(context.Context, accounts.Actor, *In) (Out, error)

type response[Body any] struct{ Body Body }

// route adds an operation that responds with JSON.
func route[In, Body any](op operation, handle handler[In, Body]) {
	register(op, handle, func(body Body) *response[Body] { return &response[Body]{Body: body} })
}

// register adds an operation with the input checks, the timeout and the error handling that all operations share.
// respond converts the handler's result to huma's output type.
func register[In, Out, Response any](op operation, handle handler[In, Out], respond func(Out) *Response) {
	r := op.router
	op.Middlewares = huma.Middlewares{r.checkInput(op.authorize, max(op.MaxBodyBytes, maxBodyBytes))}
	// checkInput limits and validates the body, so huma does neither.
	op.MaxBodyBytes = -1
	op.SkipValidateBody = true
	op.BodyReadTimeout = max(op.BodyReadTimeout, requestTimeout)
	op.Responses["default"] = problemResponse(r)
	if op.Security == nil {
		op.Parameters = []*huma.Param{workspaceParameter()}
	}
	huma.Register(r.API, op.Operation, func(ctx context.Context, in *In) (*Response, error) {
		ctx, cancel := context.WithTimeout(ctx, op.BodyReadTimeout)
		defer cancel()
		out, err := handle(ctx, actorFrom(ctx), in)
		if err != nil {
			return nil, problemError{Problem: r.api.toProblem(ctx, err)}
		}
		return respond(out), nil
	})
}

func workspaceParameter() *huma.Param {
	return &huma.Param{
		Name:   workspaceHeader,
		In:     "header",
		Schema: &huma.Schema{Type: huma.TypeString},
		Description: "The id or name of the workspace to work in. " +
			"The default is the key's own workspace, or else the first workspace that the user joined.",
	}
}
