// Package api is the HTTP way into the control plane. Its handlers translate;
// the rules are with the subjects that they call.
package api

import (
	"context"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humagin"
	"github.com/gin-gonic/gin"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/changes"
	"github.com/edgelink/edgelink/controlplane/internal/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/domains"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/stats"
	"github.com/edgelink/edgelink/internal/problem"
)

const (
	prefix = "/api/v1"
	// requestTimeout turns a hung database into an answer.
	requestTimeout = 30 * time.Second
	maxBodyBytes   = 128 << 10
	maxBatchBytes  = 16 << 20
)

// API is what the handlers work with.
type API struct {
	Accounts *accounts.Store
	Links    *links.Store
	Domains  *domains.Store
	Changes  *changes.Log
	Stats    *stats.Store
	Clicks   *clicks.Feed
	Visitors *clicks.Settings
	// Serving ends when the server stops, and with it the endless answers.
	Serving context.Context
	// Ready says whether writes can be taken.
	Ready func(context.Context) error
	Log   *slog.Logger
}

// Handler returns all that the admin port serves.
func (a *API) Handler() http.Handler {
	gin.SetMode(gin.ReleaseMode)
	engine := gin.New()
	engine.HandleMethodNotAllowed = true
	engine.Use(gin.CustomRecoveryWithWriter(nil, a.recovered), func(c *gin.Context) {
		c.Header("X-Content-Type-Options", "nosniff")
		c.Header("Cache-Control", "no-store")
		// Every body is JSON, whatever curl's -d labels it as.
		c.Request.Header.Set("Content-Type", "application/json")
	})
	engine.NoRoute(func(c *gin.Context) {
		abort(c, problem.New(http.StatusNotFound, "route_not_found", "there is no such route; %s/openapi.json describes the API", prefix))
	})
	engine.NoMethod(func(c *gin.Context) {
		abort(c, problem.New(http.StatusMethodNotAllowed, "method_not_allowed", "this route takes %s", c.Writer.Header().Get("Allow")))
	})
	engine.GET("/healthz", func(c *gin.Context) { c.JSON(http.StatusOK, gin.H{"status": "ok"}) })
	engine.GET("/readyz", a.readyz)

	cfg := huma.DefaultConfig("Edgelink", "1")
	cfg.OpenAPIPath, cfg.DocsPath, cfg.SchemasPath, cfg.CreateHooks = prefix+"/openapi", "", "", nil
	cfg.RejectUnknownQueryParameters = true
	cfg.Transformers = []huma.Transformer{restate}
	cfg.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"key": {Type: "http", Scheme: "bearer"}}
	cfg.Security = []map[string][]string{{"key": {}}}
	r := router{humagin.New(engine, cfg), a}
	r.UseMiddleware(a.authenticate)
	a.linkRoutes(r)
	a.statsRoutes(r)
	a.clickRoutes(r)
	a.edgeRoutes(r)
	a.settingRoutes(r)
	return engine
}

func (a *API) readyz(c *gin.Context) {
	ctx, cancel := context.WithTimeout(c.Request.Context(), 2*time.Second)
	defer cancel()
	if err := a.Ready(ctx); err != nil {
		abort(c, problem.New(http.StatusServiceUnavailable, "unavailable", "the database does not answer"))
		return
	}
	c.JSON(http.StatusOK, gin.H{"status": "ok"})
}

func (a *API) recovered(c *gin.Context, cause any) {
	a.Log.Error("a handler panicked", "route", c.FullPath(), "cause", cause, "stack", string(debug.Stack()))
	abort(c, problem.New(http.StatusInternalServerError, "internal", "the request hit a bug, which the log describes"))
}

type actorKey struct{}

// authenticate runs before a body is read.
func (a *API) authenticate(ctx huma.Context, next func(huma.Context)) {
	scheme, key, _ := strings.Cut(ctx.Header("Authorization"), " ")
	if key = strings.TrimSpace(key); !strings.EqualFold(scheme, "Bearer") || key == "" {
		abort(humagin.Unwrap(ctx), problem.New(http.StatusUnauthorized, "key_missing", `send an API key as "Authorization: Bearer KEY"`))
		return
	}
	limited, cancel := context.WithTimeout(ctx.Context(), requestTimeout)
	defer cancel()
	actor, err := a.Accounts.Authenticate(limited, key)
	if err != nil {
		abort(humagin.Unwrap(ctx), a.explain(limited, err))
		return
	}
	next(huma.WithValue(ctx, actorKey{}, actor))
}

type router struct {
	huma.API
	api *API
}

func get(id, path, summary string) huma.Operation {
	return huma.Operation{OperationID: id, Method: http.MethodGet, Path: path, Summary: summary}
}

// A handler takes the actor and the request, and returns what to answer.
type handler[In, Out any] = func(context.Context, accounts.Actor, *In) (Out, error)

type response[Body any] struct{ Body Body }

// route adds an operation that answers with JSON.
func route[In, Body any](r router, op huma.Operation, handle handler[In, Body]) {
	op.Responses = map[string]*huma.Response{}
	register(r, op, handle, func(body Body) *response[Body] { return &response[Body]{body} })
}

func register[In, Out, Response any](r router, op huma.Operation, handle handler[In, Out], respond func(Out) *Response) {
	op.Path = prefix + op.Path
	op.MaxBodyBytes = max(op.MaxBodyBytes, maxBodyBytes)
	op.BodyReadTimeout = requestTimeout
	op.Responses["default"] = problemResponse(r)
	huma.Register(r.API, op, func(ctx context.Context, in *In) (*Response, error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		actor, _ := ctx.Value(actorKey{}).(accounts.Actor)
		out, err := handle(ctx, actor, in)
		if err != nil {
			return nil, refusal{r.api.explain(ctx, err)}
		}
		return respond(out), nil
	})
}
