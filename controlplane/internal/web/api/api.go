// Package api serves the control plane's HTTP API and its OpenAPI document. Its handlers only translate between HTTP
// and the [web.Services], which hold the rules.
package api

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2/adapters/humagin"
	"github.com/gin-gonic/gin"
	"github.com/swaggest/swgui/v5emb"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/cdnlogs"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/health"
	"github.com/edgelink/edgelink/controlplane/internal/web"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	prefix = "/api/v1"
	// requestTimeout limits a request, so that a hung database still results in a response.
	requestTimeout = 30 * time.Second
	// longTimeout limits a request that processes a whole file, or all links.
	longTimeout   = time.Hour
	maxBodyBytes  = 256 << 10
	maxBatchBytes = 16 << 20
)

// API holds the dependencies of the handlers.
type API struct {
	web.Services
	Clicks  *clicks.Feed
	CDNLogs *cdnlogs.Importer
	Health  *health.Monitor
	Metrics *health.Metrics
	// MetricsToken grants access to /metrics. If it is empty, only an admin's key does.
	MetricsToken string
	// Proxies are trusted to report their clients' addresses in ClientHeader.
	Proxies      visitor.Proxies
	ClientHeader string
	// Gate signs in the visitors of members-only links.
	Gate http.Handler
	// ServerContext is cancelled when the server stops, which ends the streaming responses.
	ServerContext context.Context
	Log           *slog.Logger
}

// Handler returns the handler of the whole admin port. Paths outside the API go to the console, which gets the API's
// handler to serve its downloads.
func (a *API) Handler(console func(api http.Handler) http.Handler) http.Handler {
	gin.SetMode(gin.ReleaseMode)
	engine := gin.New()
	engine.HandleMethodNotAllowed = true
	// Routes match the escaped path, so that a parameter can contain a slash.
	engine.UseEscapedPath = true
	engine.UnescapePathValues = false
	engine.Use(a.observeRequest, gin.CustomRecoveryWithWriter(nil, a.handlePanic))
	engine.Use(setCommonHeaders, a.resolveClient, unescapeParameters)
	engine.NoRoute(consoleOrNotFound(console(engine)))
	engine.NoMethod(methodNotAllowed)
	engine.GET("/healthz", func(c *gin.Context) { c.JSON(http.StatusOK, gin.H{"status": "ok"}) })
	engine.GET("/readyz", a.readyz)
	engine.GET("/metrics", a.metrics)
	engine.GET("/.well-known/fastly/logging/challenge", a.fastlyChallenge)
	engine.Match([]string{http.MethodGet, http.MethodHead, http.MethodPost}, wire.GatePath+":id", gin.WrapH(a.Gate))
	engine.GET(prefix+"/docs/*file", gin.WrapH(v5emb.New("Edgelink API", prefix+"/openapi.json", prefix+"/docs/")))
	a.addOperations(engine)
	return a.withCORS(engine)
}

// addOperations adds the routes that the OpenAPI document describes.
func (a *API) addOperations(engine *gin.Engine) {
	cfg := newHumaConfig()
	humaAPI := humagin.New(engine, cfg)
	humaAPI.UseMiddleware(a.authenticate)
	tagged := func(tag string) router { return router{API: humaAPI, api: a, tag: tag} }
	a.linkRoutes(tagged("Links"))
	a.checkRoutes(tagged("Links"))
	a.previewRoutes(tagged("Links"))
	a.qrRoutes(tagged("Links"))
	a.tagRoutes(tagged("Links"))
	a.erasureRoutes(tagged("Erasure"))
	a.bulkRoutes(tagged("Import and export"))
	a.qrArchiveRoutes(tagged("Import and export"))
	a.historyRoutes(tagged("History"))
	a.statsRoutes(tagged("Statistics"))
	a.clickRoutes(tagged("Statistics"))
	a.domainRoutes(tagged("Domains"))
	a.workspaceRoutes(tagged("Workspaces"))
	a.userRoutes(tagged("Users"))
	a.caseRoutes(tagged("Abuse desk"))
	a.policyRoutes(tagged("Policy, lists and feeds"))
	a.webhookRoutes(tagged("Webhooks"))
	a.edgeRoutes(tagged("Edges"))
	a.installationRoutes(tagged("Operations"))
	a.operationRoutes(tagged("Operations"))
	describeBreakdowns(cfg.Components.Schemas)
	describeQuotedNumbers(cfg.Components.Schemas)
}

func setCommonHeaders(c *gin.Context) {
	c.Header("X-Content-Type-Options", "nosniff")
	c.Header("Cache-Control", "no-store")
	if strings.HasPrefix(c.Request.URL.Path, prefix+"/") {
		c.Header("Link", describedBy)
	}
}

// resolveClient puts the client's address into the request's context.
func (a *API) resolveClient(c *gin.Context) {
	forwarded := strings.Join(c.Request.Header.Values(a.ClientHeader), ",")
	trace := a.Proxies.Resolve(visitor.Route{Peer: c.Request.RemoteAddr, Forwarded: forwarded})
	c.Request = c.Request.WithContext(visitor.WithClient(c.Request.Context(), trace.Client))
}

// unescapeParameters decodes the parameters in a route's path. gin would read a plus sign as a space.
func unescapeParameters(c *gin.Context) {
	for i, p := range c.Params {
		c.Params[i].Value, _ = url.PathUnescape(p.Value) // An escaped path always decodes.
	}
}

// consoleOrNotFound handles the requests that match no route. Those outside /api go to the console.
func consoleOrNotFound(console http.Handler) gin.HandlerFunc {
	return func(c *gin.Context) {
		if strings.HasPrefix(c.Request.URL.Path+"/", "/api/") {
			const message = "there is no such route; %[1]s/docs and %[1]s/openapi.json describe the API"
			abort(c, problem.New(http.StatusNotFound, "route_not_found", message, prefix))
			return
		}
		c.Status(http.StatusOK) // gin has already set the status to 404.
		console.ServeHTTP(c.Writer, c.Request)
		c.Writer.WriteHeaderNow()
	}
}

func methodNotAllowed(c *gin.Context) {
	allowed := c.Writer.Header().Get("Allow")
	abort(c, problem.New(http.StatusMethodNotAllowed, "method_not_allowed", "this route takes %s", allowed))
}

func (a *API) handlePanic(c *gin.Context, cause any) {
	a.abortWithError(c, fmt.Errorf("%s: %w", c.FullPath(), problem.PanicError(cause)))
}
