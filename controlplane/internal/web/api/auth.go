package api

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humagin"
	"github.com/gin-gonic/gin"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/web/upload"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/visitor"
)

const workspaceHeader = "Edgelink-Workspace"

// actorKey is the context key of the authenticated [accounts.Actor].
type actorKey struct{}

// actorFrom returns the authenticated actor, or the zero actor for an operation that needs no key.
func actorFrom(ctx context.Context) accounts.Actor {
	actor, _ := ctx.Value(actorKey{}).(accounts.Actor)
	return actor
}

// authenticate is the middleware that identifies the caller. It runs before the request's body is read.
func (a *API) authenticate(ctx huma.Context, next func(huma.Context)) {
	if ctx.Operation().Security != nil { // The operation overrides the default, and needs no key.
		next(ctx)
		return
	}
	c := humagin.Unwrap(ctx)
	actor, err := a.resolveActor(ctx.Context(), ctx)
	if err != nil {
		abort(c, a.toProblem(ctx.Context(), err))
		return
	}
	if timeout := ctx.Operation().BodyReadTimeout; timeout > requestTimeout {
		extendDeadlines(c, timeout)
	}
	actor.From = visitor.ClientFrom(ctx.Context())
	next(huma.WithValue(ctx, actorKey{}, actor))
}

// extendDeadlines lets a slow operation outlast the server's own read and write timeouts.
func extendDeadlines(c *gin.Context, timeout time.Duration) {
	control := http.NewResponseController(c.Writer)
	deadline := time.Now().Add(timeout + requestTimeout)
	_ = control.SetReadDeadline(deadline)
	_ = control.SetWriteDeadline(deadline)
	upload.ExtendTimeouts(c.Writer, c.Request)
}

// resolveActor returns the actor of the request's key. A request that creates a link without a key gets the anonymous
// actor, if the policy allows that.
func (a *API) resolveActor(ctx context.Context, request huma.Context) (accounts.Actor, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	scheme, key, _ := strings.Cut(request.Header("Authorization"), " ")
	if scheme == "" && request.Operation().OperationID == createLinkID {
		actor, allowed, err := a.Enforcer.Anonymous(ctx)
		if allowed || err != nil {
			return actor, err
		}
	}
	key = strings.TrimSpace(key)
	if !strings.EqualFold(scheme, "Bearer") || key == "" {
		const message = `send an API key as "Authorization: Bearer KEY"`
		return accounts.Actor{}, problem.New(http.StatusUnauthorized, "key_missing", message)
	}
	return a.Accounts.Authenticate(ctx, key, request.Header(workspaceHeader))
}
