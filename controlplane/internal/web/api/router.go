package api

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humagin"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/web/upload"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/visitor"
)

const workspaceHeader = "Edgelink-Workspace"

type actorKey struct{}

// authenticate runs before a body is read.
func (a *API) authenticate(ctx huma.Context, next func(huma.Context)) {
	if ctx.Operation().Security != nil { // it has opted out
		next(ctx)
		return
	}
	actor, err := a.actorOf(ctx.Context(), ctx)
	if err != nil {
		abort(humagin.Unwrap(ctx), a.explain(ctx.Context(), err))
		return
	}
	if timeout := ctx.Operation().BodyReadTimeout; timeout > requestTimeout { // past the server's own limits
		control := http.NewResponseController(humagin.Unwrap(ctx).Writer)
		deadline := time.Now().Add(timeout + requestTimeout)
		_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline)
		upload.ExtendTimeouts(humagin.Unwrap(ctx).Writer, humagin.Unwrap(ctx).Request)
	}
	actor.From = visitor.ClientFrom(ctx.Context())
	next(huma.WithValue(ctx, actorKey{}, actor))
}

func (a *API) actorOf(ctx context.Context, request huma.Context) (accounts.Actor, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	scheme, key, _ := strings.Cut(request.Header("Authorization"), " ")
	if scheme == "" && request.Operation().OperationID == createLinkID {
		if actor, taken, err := a.Enforcer.Anonymous(ctx); taken || err != nil {
			return actor, err
		}
	}
	if key = strings.TrimSpace(key); !strings.EqualFold(scheme, "Bearer") || key == "" {
		return accounts.Actor{}, problem.New(
			http.StatusUnauthorized,
			"key_missing",
			`send an API key as "Authorization: Bearer KEY"`,
		)
	}
	return a.Accounts.Authenticate(ctx, key, request.Header(workspaceHeader))
}

// A router adds operations under one heading of the reference.
type router struct {
	huma.API
	api *API
	tag string
}

func operation(method, id, path, summary string) huma.Operation {
	return huma.Operation{
		OperationID: id,
		Method:      method,
		Path:        path,
		Summary:     summary,
		Responses:   map[string]*huma.Response{},
	}
}

func get(id, path, summary string) huma.Operation {
	return operation(http.MethodGet, id, path, summary)
}

func create(id, path, summary string) huma.Operation {
	op := operation(http.MethodPost, id, path, summary)
	op.DefaultStatus = http.StatusCreated
	return op
}

func large(op huma.Operation) huma.Operation {
	op.MaxBodyBytes = maxBatchBytes
	return op
}

func patient(op huma.Operation) huma.Operation {
	op.BodyReadTimeout = patientTimeout
	return op
}

// IDPath names something in a route.
type IDPath struct {
	ID string `path:"id"`
}

// A handler takes the actor and the request, and returns what to answer.
type handler[In, Out any] = func(context.Context, accounts.Actor, *In) (Out, error)

type response[Body any] struct{ Body Body }

// route adds an operation that answers with JSON.
func route[In, Body any](r router, op huma.Operation, handle handler[In, Body]) {
	register(r, op, handle, func(body Body) *response[Body] { return &response[Body]{body} })
}

func register[In, Out, Response any](
	r router,
	op huma.Operation,
	handle handler[In, Out],
	respond func(Out) *Response,
) {
	op.Path = prefix + op.Path
	op.Tags = []string{r.tag}
	op.Middlewares = huma.Middlewares{r.checkInput(max(op.MaxBodyBytes, maxBodyBytes))}
	op.MaxBodyBytes = -1
	op.SkipValidateBody = true // checkInput has done both.
	op.BodyReadTimeout = max(op.BodyReadTimeout, requestTimeout)
	op.Responses["default"] = problemResponse(r)
	if op.Security == nil {
		op.Parameters = []*huma.Param{
			{
				Name:        workspaceHeader,
				In:          "header",
				Schema:      &huma.Schema{Type: huma.TypeString},
				Description: "The id or name of the workspace to work in. Without it, the key's own, or the first that the user joined.",
			},
		}
	}
	huma.Register(r.API, op, func(ctx context.Context, in *In) (*Response, error) {
		ctx, cancel := context.WithTimeout(ctx, op.BodyReadTimeout)
		defer cancel()
		actor, _ := ctx.Value(actorKey{}).(accounts.Actor)
		out, err := handle(ctx, actor, in)
		if err != nil {
			return nil, refusal{r.api.explain(ctx, err)}
		}
		return respond(out), nil
	})
}
