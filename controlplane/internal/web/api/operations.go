package api

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/gin-gonic/gin"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/cdnlogs"
	"github.com/edgelink/edgelink/controlplane/internal/health"
	"github.com/edgelink/edgelink/internal/httpserver"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

const logsPath = "/cdn/logs"

func (a *API) operationRoutes(r router) {
	route(r, get("doctor", "/doctor", "Check the installation, and say what to fix"), a.doctor)
	logs := patient(operation(http.MethodPost, "send-cdn-log", logsPath, "Count the clicks that a CDN has answered"))
	logs.Description = "The body is JSON lines, which may be compressed with gzip: Cloudflare's Logpush, or the fields that the manual names. A line that comes again is not counted again."
	route(r, logs, a.takeLog)
	r.OpenAPI().Paths[prefix+logsPath].Post.RequestBody = &huma.RequestBody{
		Required: true, Content: opaque("application/octet-stream"),
	}
}

// Diagnosis is what a doctor has found.
type Diagnosis struct {
	Findings []health.Finding `json:"findings" nullable:"false"`
}

func (a *API) doctor(ctx context.Context, actor accounts.Actor, _ *struct{}) (Diagnosis, error) {
	findings, err := a.Health.Diagnose(ctx, actor)
	return Diagnosis{findings}, err
}

func (a *API) takeLog(ctx context.Context, actor accounts.Actor, in *struct{ Upload }) (cdnlogs.LineCounts, error) {
	log, _, err := in.file()
	if err != nil {
		return cdnlogs.LineCounts{}, err
	}
	return a.CDNLogs.Import(ctx, actor, log)
}

// fastlyChallenge tells Fastly which of its services may send their logs here.
func (a *API) fastlyChallenge(c *gin.Context) {
	all, err := a.Domains.List(c.Request.Context(), accounts.SystemActor("server"))
	if err != nil {
		abort(c, a.explain(c.Request.Context(), err))
		return
	}
	var lines strings.Builder
	for _, d := range all {
		if d.CDN.Provider == link.Fastly && d.Caching.Account.IsSet() {
			fmt.Fprintf(&lines, "%x\n", sha256.Sum256([]byte(d.Caching.Account.Zone)))
		}
	}
	c.String(http.StatusOK, "%s", lines.String())
}

// metrics takes the metrics token, which works while the database is down, or else an admin's key. The peer's
// address admits nobody, as behind a proxy on this machine every request comes from loopback.
func (a *API) metrics(c *gin.Context) {
	if !httpserver.HasToken(c.Request, a.MetricsToken) {
		if err := a.needAdminKey(c.Request); err != nil {
			abort(c, a.explain(c.Request.Context(), err))
			return
		}
	}
	a.Metrics.ServeHTTP(c.Writer, c.Request)
}

func (a *API) needAdminKey(r *http.Request) error {
	key := httpserver.BearerToken(r)
	if key == "" {
		return problem.New(http.StatusUnauthorized, "key_missing",
			`send the server's --metrics-token, or a key with the scope admin, as "Authorization: Bearer TOKEN"`)
	}
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	actor, err := a.Accounts.Authenticate(ctx, key, "")
	if err != nil {
		return err
	}
	return actor.Need(accounts.Administer)
}

// measure files a request under its route's pattern, which has nothing that a user has written.
func (a *API) measure(c *gin.Context) {
	start := time.Now()
	route := "other"
	if c.FullPath() != "" {
		route = c.Request.Method + " " + c.FullPath()
	}
	c.Next()
	a.Metrics.ObserveRequest(route, c.Writer.Status(), time.Since(start))
}

func (a *API) readyz(c *gin.Context) {
	ctx, cancel := context.WithTimeout(c.Request.Context(), 2*time.Second)
	defer cancel()
	if err := a.Health.Ready(ctx); err != nil {
		abort(c, problem.New(http.StatusServiceUnavailable, "unavailable", "%s", err))
		return
	}
	c.JSON(http.StatusOK, gin.H{"status": "ok"})
}
