package api

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/edgelink/edgelink/controlplane/internal/accounts"
	"github.com/edgelink/edgelink/controlplane/internal/analytics/cdnlogs"
	"github.com/edgelink/edgelink/controlplane/internal/health"
	"github.com/edgelink/edgelink/internal/httpserver"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/problem"
)

// readyTimeout limits the checks behind /readyz.
const readyTimeout = 2 * time.Second

func (a *API) operationRoutes(r router) {
	route(r.get("doctor", "/doctor", "Check the installation, and report what to fix"), a.doctor)
	op := r.post("send-cdn-log", "/cdn/logs", "Count the clicks in a CDN's log").needs(accounts.SendLogs).slow()
	op.Description = "The body is JSON lines, optionally compressed with gzip. " +
		"Each line has the fields of Cloudflare's Logpush, or the fields that the manual lists. " +
		"A line that is sent twice is counted once."
	uploadRoute(op, a.importCDNLog)
}

// Diagnosis lists the findings of a check of the installation.
type Diagnosis struct {
	Findings []health.Finding `json:"findings" nullable:"false"`
}

func (a *API) doctor(ctx context.Context, actor accounts.Actor, _ *struct{}) (Diagnosis, error) {
	findings, err := a.Health.Diagnose(ctx, actor)
	return Diagnosis{Findings: findings}, err
}

type cdnLogRequest struct{ Upload }

func (a *API) importCDNLog(ctx context.Context, actor accounts.Actor, in *cdnLogRequest) (cdnlogs.LineCounts, error) {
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
		a.abortWithError(c, err)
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

// metrics serves the Prometheus metrics.
func (a *API) metrics(c *gin.Context) {
	if err := a.authorizeMetrics(c.Request); err != nil {
		a.abortWithError(c, err)
		return
	}
	a.Metrics.ServeHTTP(c.Writer, c.Request)
}

// authorizeMetrics accepts the metrics token, which works while the database is down, or an admin's key. It does not
// trust the peer's address, because behind a proxy on this machine every request comes from loopback.
func (a *API) authorizeMetrics(r *http.Request) error {
	if httpserver.HasToken(r, a.MetricsToken) {
		return nil
	}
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

// observeRequest records a request's status and duration. The label is the route's pattern, which holds no user input.
func (a *API) observeRequest(c *gin.Context) {
	start := time.Now()
	route := "other"
	if c.FullPath() != "" {
		route = c.Request.Method + " " + c.FullPath()
	}
	c.Next()
	a.Metrics.ObserveRequest(route, c.Writer.Status(), time.Since(start))
}

func (a *API) readyz(c *gin.Context) {
	ctx, cancel := context.WithTimeout(c.Request.Context(), readyTimeout)
	defer cancel()
	if err := a.Health.Ready(ctx); err != nil {
		abort(c, problem.New(http.StatusServiceUnavailable, "unavailable", "%s", err))
		return
	}
	c.JSON(http.StatusOK, gin.H{"status": "ok"})
}
