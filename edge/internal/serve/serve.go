// Package serve answers visitors: those whom nginx passes on or, on an edge
// without nginx, all of them.
package serve

import (
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/edgelink/edgelink/edge/internal/clicklimit"
	"github.com/edgelink/edgelink/edge/internal/hot"
	"github.com/edgelink/edgelink/edge/internal/misses"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/page"
	"github.com/edgelink/edgelink/internal/password"
	"github.com/edgelink/edgelink/internal/ratelimit"
	"github.com/edgelink/edgelink/internal/visitor"
)

// maxPathBytes has room for any code and the rest of a text message.
const maxPathBytes = 2048

// Handler serves the public port.
type Handler struct {
	Resolver  *resolve.Resolver
	Hot       *hot.Set
	Visitors  *Visitors
	Guard     *password.Verifier
	Limiter   *ratelimit.Limiter
	Misses    *misses.Watch
	Spender   *clicklimit.Spender
	NATS      *nats.Conn
	Readiness *Readiness
	// Spool is nil behind nginx, which logs for itself.
	Spool *spool.Spool
	// CanCache, behind nginx, says whether proxy_cache may be offered an answer.
	CanCache func() bool
	// CountClick, behind nginx, is told of each redirect that nginx is to log as a click.
	CountClick   func()
	DebugHeaders bool
}

func (h *Handler) behindNginx() bool { return h.Spool == nil }

// An exchange is one request on its way to an answer. Its methods that answer
// return the status.
type exchange struct {
	*Handler
	w http.ResponseWriter
	r *http.Request

	domain link.Domain
	rec    link.Record
	tier   resolve.Tier
	now    time.Time
	visit  spool.Visit
	// posted is true for a form from one of the link's pages.
	posted bool
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "private, no-store")
	switch r.URL.Path { // a load balancer is no visitor: it is not logged, and needs no secret
	case "/-/health":
		verdict(w, sickness(h.Resolver))
		return
	case "/-/ready":
		verdict(w, h.Readiness.Lack())
		return
	}
	x := exchange{Handler: h, w: w, r: r}
	start := time.Now()
	status := x.route()
	if !h.behindNginx() {
		x.visit.Request = r
		x.visit.Status = status
		x.visit.Time = time.Now()
		x.visit.Took = time.Since(start)
		h.Spool.Write(x.visit)
	} else if x.visit.Link != "" && status/10 == 30 {
		h.CountClick()
	}
}

func (x *exchange) route() int {
	x.domain = x.Resolver.Domains().ForHostHeader(x.r.Host)
	switch path := x.r.URL.Path; {
	case !x.admit():
		return plain(x.w, http.StatusForbidden, "This domain answers only through its CDN.\n")
	case len(path) > maxPathBytes:
		return tooLong(x.w)
	case path == reportPath:
		return x.report()
	case !x.reads(): // only a link may take it
	case path == "/robots.txt": // link previews obey it
		return plain(x.w, http.StatusOK, "User-agent: *\nAllow: /\n")
	case path == "/favicon.ico":
		x.w.WriteHeader(http.StatusNoContent)
		return http.StatusNoContent
	}
	if wait := x.Misses.Wait(x.whence); wait > 0 && !x.asksForHotLink() {
		page.SetRetryAfter(x.w, wait)
		return tooManyMisses.Send(x.w, x.r, http.StatusTooManyRequests)
	}
	if err := x.find(x.r.Context()); err != nil {
		return x.unavailable()
	}
	x.now, x.visit.Tier = time.Now(), string(x.tier)
	if x.tier != "" && (x.DebugHeaders || x.behindNginx()) {
		x.w.Header().Set("X-Edgelink-Tier", x.visit.Tier)
	}
	switch {
	case !x.rec.Exists():
		return x.site()
	case x.reads() && strings.HasSuffix(x.r.URL.Path, "+"):
		return x.preview()
	}
	return x.link()
}

func (x *exchange) reads() bool { return x.r.Method == http.MethodGet || x.r.Method == http.MethodHead }

func (x *exchange) whence() visitor.Route { return x.Visitors.whence(x.r, x.visit.Via) }

func (x *exchange) client() visitor.Client { return x.Visitors.proxies.Resolve(x.whence()).Client }

// admit checks the origin secret, and notes what the CDN says of the visitor.
func (x *exchange) admit() (admitted bool) {
	cdn := x.domain.CDN
	header := x.r.Header
	if cdn.Provider == "" {
		return true
	}
	if !cdn.AcceptsSecret(header.Get(link.SecretHeader)) {
		return false
	}
	profile := link.CDNProfiles[cdn.Provider]
	x.visit.Via = visitor.EncodeCDNInfo(
		cdn.SecretDigests != "",
		header.Get(profile.CountryHeader),
		strings.Join(header.Values(profile.ClientHeader), ", "),
	)
	// Lua has logged it if it has named the domain, and only then may proxy_cache keep this header.
	if x.behindNginx() && header.Get("X-Edgelink-Domain") == "" {
		x.w.Header().Set("X-Edgelink-Via", x.visit.Via)
	}
	return true
}
