// Package api is the HTTP way into the control plane. Its handlers translate;
// the rules are with the subjects that they call.
package api

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humagin"
	"github.com/gin-gonic/gin"
	"github.com/swaggest/swgui/v5emb"

	"github.com/edgelink/edgelink/controlplane/internal/analytics/cdnlogs"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/clicks"
	"github.com/edgelink/edgelink/controlplane/internal/health"
	"github.com/edgelink/edgelink/controlplane/internal/links"
	"github.com/edgelink/edgelink/controlplane/internal/web"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
	"github.com/edgelink/edgelink/internal/visitor"
	"github.com/edgelink/edgelink/internal/wire"
)

const (
	prefix = "/api/v1"
	// requestTimeout turns a hung database into an answer.
	requestTimeout = 30 * time.Second
	// patientTimeout is for a request that goes through a whole file, or all links.
	patientTimeout = time.Hour
	maxBodyBytes   = 256 << 10
	maxBatchBytes  = 16 << 20
)

// API is what the handlers work with.
type API struct {
	web.Services
	Clicks  *clicks.Feed
	CDNLogs *cdnlogs.Importer
	Health  *health.Monitor
	Metrics *health.Metrics
	// MetricsToken may be empty.
	MetricsToken string
	// Proxies are believed about their clients' addresses, which they put in ClientHeader.
	Proxies      visitor.Proxies
	ClientHeader string
	// Gate signs in the visitors of members-only links.
	Gate http.Handler
	// ServerContext ends when the server stops, and with it the endless answers.
	ServerContext context.Context
	Log           *slog.Logger
}

// Handler returns all that the admin port serves. The paths that are not the API's go to
// the console, which is given the API for its downloads.
func (a *API) Handler(console func(api http.Handler) http.Handler) http.Handler {
	gin.SetMode(gin.ReleaseMode)
	engine := gin.New()
	engine.HandleMethodNotAllowed = true
	engine.Use(a.measure, gin.CustomRecoveryWithWriter(nil, a.recovered), func(c *gin.Context) {
		c.Header("X-Content-Type-Options", "nosniff")
		c.Header("Cache-Control", "no-store")
		if strings.HasPrefix(c.Request.URL.Path, prefix+"/") {
			c.Header("Link", describedBy)
		}
		forwarded := strings.Join(c.Request.Header.Values(a.ClientHeader), ",")
		trace := a.Proxies.Resolve(visitor.Route{Peer: c.Request.RemoteAddr, Forwarded: forwarded})
		c.Request = c.Request.WithContext(visitor.WithClient(c.Request.Context(), trace.Client))
	})
	pages := console(engine)
	engine.NoRoute(func(c *gin.Context) {
		if !strings.HasPrefix(c.Request.URL.Path+"/", "/api/") {
			c.Status(http.StatusOK) // gin has made it 404
			pages.ServeHTTP(c.Writer, c.Request)
			c.Writer.WriteHeaderNow()
			return
		}
		abort(
			c,
			problem.New(
				http.StatusNotFound,
				"route_not_found",
				"there is no such route; %[1]s/docs and %[1]s/openapi.json describe the API",
				prefix,
			),
		)
	})
	engine.NoMethod(func(c *gin.Context) {
		abort(
			c,
			problem.New(
				http.StatusMethodNotAllowed,
				"method_not_allowed",
				"this route takes %s",
				c.Writer.Header().Get("Allow"),
			),
		)
	})
	engine.GET("/healthz", func(c *gin.Context) { c.JSON(http.StatusOK, gin.H{"status": "ok"}) })
	engine.GET("/readyz", a.readyz)
	engine.GET("/metrics", a.metrics)
	engine.GET("/.well-known/fastly/logging/challenge", a.fastlyChallenge)
	engine.Match([]string{http.MethodGet, http.MethodHead, http.MethodPost}, wire.GatePath+":id", gin.WrapH(a.Gate))
	engine.GET(prefix+"/docs/*file", gin.WrapH(v5emb.New("Edgelink API", prefix+"/openapi.json", prefix+"/docs/")))

	cfg := huma.DefaultConfig("Edgelink", "1")
	cfg.OpenAPIPath = prefix + "/openapi"
	cfg.DocsPath = ""
	cfg.SchemasPath = ""
	cfg.CreateHooks = nil
	cfg.RejectUnknownQueryParameters = true
	cfg.Transformers = []huma.Transformer{restate}
	cfg.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"key": {Type: "http", Scheme: "bearer"}}
	cfg.Security = []map[string][]string{{"key": {}}}
	cfg.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[link.Choices](), reflect.TypeFor[choices]())
	cfg.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[links.Tags](), reflect.TypeFor[choices]())
	described := humagin.New(engine, cfg)
	described.UseMiddleware(a.authenticate)
	under := func(tag string) router { return router{described, a, tag} }
	a.linkRoutes(under("Links"))
	a.checkRoutes(under("Links"))
	a.transferRoutes(under("Import and export"))
	a.historyRoutes(under("History"))
	a.statsRoutes(under("Statistics"))
	a.clickRoutes(under("Statistics"))
	a.domainRoutes(under("Domains"))
	a.workspaceRoutes(under("Workspaces"))
	a.userRoutes(under("Users"))
	a.caseRoutes(under("Abuse desk"))
	a.policyRoutes(under("Policy, lists and feeds"))
	a.webhookRoutes(under("Webhooks"))
	a.edgeRoutes(under("Edges"))
	a.operationRoutes(under("Operations"))
	describeBreakdowns(cfg.Components.Schemas)
	describeQuotedNumbers(cfg.Components.Schemas)
	return engine
}

func (a *API) recovered(c *gin.Context, cause any) {
	err := fmt.Errorf("%s: %w", c.FullPath(), problem.PanicError(cause))
	abort(c, a.explain(c.Request.Context(), err))
}
