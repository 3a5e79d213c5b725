// Package serve owns an edge's HTTP responses: redirects, the pages that come before or in place of a redirect, site
// files, the abuse report form, health checks and the admin port. Behind nginx, it gets the requests that neither Lua
// nor proxy_cache could answer. Without nginx, it gets all requests.
//
// A request starts at [Handler.ServeHTTP]. The route method finds its link, and serveLink sends the redirect.
package serve

import (
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/edgelink/edgelink/edge/internal/bus"
	"github.com/edgelink/edgelink/edge/internal/clicklimit"
	"github.com/edgelink/edgelink/edge/internal/imagecache"
	"github.com/edgelink/edgelink/edge/internal/missedcodes"
	"github.com/edgelink/edgelink/edge/internal/misses"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/roundtrip"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/page"
	"github.com/edgelink/edgelink/internal/password"
	"github.com/edgelink/edgelink/internal/ratelimit"
	"github.com/edgelink/edgelink/internal/visitor"
)

// maxPathBytes leaves room for any code, and for the rest of a text message that an app has taken as part of the link.
const maxPathBytes = 2048

// Handler serves the public port.
type Handler struct {
	Resolver  *resolve.Resolver
	Images    *imagecache.Cache
	Visitors  *Visitors
	Passwords *password.Verifier
	Limiter   *ratelimit.Limiter
	Misses    *misses.Throttle
	// MissedCodes is filled by the handler. Its owner reports the counts.
	MissedCodes missedcodes.Counter
	ClickLimits *clicklimit.Client
	Bus         bus.Bus
	// RoundTrip may be nil.
	RoundTrip *roundtrip.Estimator
	Readiness *Readiness
	// Spool is nil behind nginx, which writes the access log itself.
	Spool *spool.Spool
	// CanCache reports whether proxy_cache may be offered an answer. It is used only behind nginx.
	CanCache func() bool
	// CountClick is called for each response that nginx will log as a click. It is used only behind nginx.
	CountClick   func()
	DebugHeaders bool

	// themes maps the id of a domain to its [cachedTheme]. The plain theme has the id zero.
	themes sync.Map
}

func (h *Handler) behindNginx() bool { return h.Spool == nil }

// An exchange holds the state of one request and its response. Each method that sends a response returns its status.
type exchange struct {
	*Handler
	w http.ResponseWriter
	r *http.Request

	domain link.Domain
	rec    link.Record
	// restOfPath is what follows the link's code in the path, as the visitor sent it, if the link forwards paths.
	restOfPath string
	tier       resolve.Tier
	now        time.Time
	visit      spool.Visit
	// posted is true if the request is a form submission from one of the link's gate pages.
	posted bool
	// siteErr is why the domain's site could not be read.
	siteErr error
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "private, no-store")
	// A load balancer's checks are not logged, and need no CDN secret.
	switch r.URL.Path {
	case "/-/health":
		sendCheckResult(w, healthError(h.Resolver))
		return
	case "/-/ready":
		sendCheckResult(w, h.Readiness.Check())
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
	} else if x.visit.Link != "" && x.visit.Target != "" {
		h.CountClick()
	}
}

// route sends the response: a fixed path's, a link's, or the domain's own if no link has the path.
func (x *exchange) route() int {
	x.domain = x.Resolver.Domains().ForHostHeader(x.r.Host)
	switch path := x.r.URL.Path; {
	case !x.checkCDN():
		return sendText(x.w, http.StatusForbidden, "This domain answers only through its CDN.\n")
	case len(path) > maxPathBytes:
		return sendURITooLong(x.w)
	case path == reportPath:
		return x.serveAbuseReport()
	case !x.isGetOrHead(): // Only a link can accept another method.
	case strings.HasPrefix(path, link.PreviewImagePath):
		return x.servePreviewImage()
	case strings.HasPrefix(path, link.BrandImagePath):
		return x.serveBrandImage()
	case path == "/"+link.RobotsFile:
		return x.serveRobots()
	case path == "/favicon.ico":
		return x.serveFavicon()
	}
	// A client that is throttled for guessing codes can still open hot links, as it can through Lua.
	wait := x.Misses.Wait(x.clientRoute)
	if wait > 0 && !x.isForHotLink() {
		page.SetRetryAfter(x.w, wait)
		return x.sendPage(page.Page{Kind: page.TooManyMisses}, http.StatusTooManyRequests)
	}
	if err := x.findLink(x.r.Context()); err != nil {
		return x.sendUnavailable()
	}
	x.now = time.Now()
	x.visit.Tier = string(x.tier)
	if x.tier != "" && (x.DebugHeaders || x.behindNginx()) {
		x.w.Header().Set("X-Edgelink-Tier", x.visit.Tier)
	}
	switch {
	case !x.rec.Exists():
		return x.serveSite()
	case x.isGetOrHead() && x.restOfPath == "" && strings.HasSuffix(x.r.URL.Path, "+"):
		return x.servePreview()
	}
	return x.serveLink()
}

func (x *exchange) isGetOrHead() bool {
	return x.r.Method == http.MethodGet || x.r.Method == http.MethodHead
}

func (x *exchange) clientRoute() visitor.Route { return x.Visitors.clientRoute(x.r, x.visit.Via) }

func (x *exchange) client() visitor.Client { return x.Visitors.proxies.Resolve(x.clientRoute()).Client }

// checkCDN reports whether the request has the secret that the domain's CDN adds, if the domain requires one. It also
// records the visitor's address and country, as the CDN gives them, for the access log.
func (x *exchange) checkCDN() (admitted bool) {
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
	// If Lua has named the domain, it has also logged the CDN's values. Those are the only requests that proxy_cache
	// stores, so one visitor's values never reach the cache in this header.
	if x.behindNginx() && header.Get("X-Edgelink-Domain") == "" {
		x.w.Header().Set("X-Edgelink-Via", x.visit.Via)
	}
	return true
}
