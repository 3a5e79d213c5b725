// Package serve answers visitors: those whom nginx passes on or, on an edge
// without nginx, all of them.
package serve

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/edgelink/edgelink/edge/internal/hot"
	"github.com/edgelink/edgelink/edge/internal/misses"
	"github.com/edgelink/edgelink/edge/internal/resolve"
	"github.com/edgelink/edgelink/edge/internal/spend"
	"github.com/edgelink/edgelink/edge/internal/spool"
	"github.com/edgelink/edgelink/internal/link"
	"github.com/edgelink/edgelink/internal/page"
	"github.com/edgelink/edgelink/internal/password"
	"github.com/edgelink/edgelink/internal/ratelimit"
	"github.com/edgelink/edgelink/internal/visitor"
)

// maxPathBytes has room for any code and the rest of a text message.
const maxPathBytes = 2048

var errStale = errors.New("the edge has not been current for too long")

// Handler serves the public port.
type Handler struct {
	Resolver  *resolve.Resolver
	Hot       *hot.Set
	Visitors  *Visitors
	Guard     *password.Guard
	Limiter   *ratelimit.Limiter
	Misses    *misses.Watch
	Spender   *spend.Spender
	NATS      *nats.Conn
	Readiness *Readiness
	// Spool is nil behind nginx, which logs for itself.
	Spool *spool.Spool
	// CanCache, behind nginx, says whether proxy_cache may be offered an answer.
	CanCache     func() bool
	DebugHeaders bool
}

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
	x, start := exchange{Handler: h, w: w, r: r}, time.Now()
	status := x.route()
	if h.Spool != nil {
		x.visit.Request, x.visit.Status, x.visit.Time, x.visit.Took = r, status, time.Now(), time.Since(start)
		h.Spool.Write(x.visit)
	}
}

func (x *exchange) route() int {
	x.domain = x.Resolver.Domains().Serving(x.r.Host)
	switch path := x.r.URL.Path; {
	case !x.comeThroughCDN():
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
		page.RetryAfter(x.w, wait)
		return tooManyMisses.Send(x.w, x.r, http.StatusTooManyRequests)
	}
	if err := x.find(x.r.Context()); err != nil {
		return x.unavailable()
	}
	if x.now, x.visit.Tier = time.Now(), string(x.tier); x.tier != "" && (x.DebugHeaders || x.Spool == nil) {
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

// comeThroughCDN checks the origin secret, and notes what the CDN says of the visitor.
func (x *exchange) comeThroughCDN() (admitted bool) {
	cdn, header := x.domain.CDN, x.r.Header
	if cdn.Provider == "" {
		return true
	}
	if !cdn.Admits(header.Get(link.SecretHeader)) {
		return false
	}
	profile := link.Profiles[cdn.Provider]
	x.visit.Via = visitor.Via(cdn.Secrets != "", header.Get(profile.CountryHeader), strings.Join(header.Values(profile.ClientHeader), ", "))
	// Lua has logged it if it has named the domain, and only then may proxy_cache keep this header.
	if x.Spool == nil && header.Get("X-Edgelink-Domain") == "" {
		x.w.Header().Set("X-Edgelink-Via", x.visit.Via)
	}
	return true
}

func (x *exchange) asksForHotLink() bool {
	return slices.ContainsFunc(link.Candidates(x.r.URL.Path), func(code string) bool { return x.Hot.Has(link.Key{Domain: x.domain.ID, Code: code}) })
}

func (x *exchange) find(ctx context.Context) error {
	if x.Resolver.Serving() && x.hasFile(ctx) { // and so no link, which an outage might keep from being ruled out
		return nil
	}
	return x.lookUp(x.domain, x.r.URL.Path)
}

// lookUp looks for the best link for a path. If a better one cannot be ruled out,
// a worse one is no answer.
func (x *exchange) lookUp(domain link.Domain, path string) (err error) {
	if !x.Resolver.Serving() {
		return errStale
	}
	// A ban ends after its links have changed, so it is read before them.
	bans := x.Resolver.Bans()
	for _, code := range link.Candidates(path) {
		if x.rec, x.tier, err = x.Hot.Lookup(link.Key{Domain: domain.ID, Code: code}); err != nil || x.rec.Exists() {
			break
		}
	}
	x.rec = bans.Apply(x.rec)
	return err
}

func (x *exchange) hasFile(ctx context.Context) (found bool) {
	if x.domain.Site != 0 && link.IsFileName(strings.TrimPrefix(x.r.URL.Path, "/")) {
		if site, err := x.Resolver.Site(ctx, x.domain); err == nil {
			_, _, found = site.File(x.r.URL.Path)
		}
	}
	return found
}

// site answers for a path that no link has.
func (x *exchange) site() int {
	if !x.reads() {
		return x.wrongMethod()
	}
	site, err := x.Resolver.Site(x.r.Context(), x.domain)
	if err != nil {
		return x.unavailable()
	}
	path := x.r.URL.Path
	if text, contentType, found := site.File(path); found {
		x.w.Header().Set("X-Content-Type-Options", "nosniff")
		return write(x.w, http.StatusOK, contentType, text)
	}
	if path == "/" && site.LeadsTo(site.RootURL) {
		return x.redirect(http.StatusFound, site.RootURL)
	}
	if x.logTarget(spool.NoTarget); site.LeadsTo(site.NotFoundURL) && !link.Reserved(strings.TrimPrefix(path, "/")) {
		return x.redirect(http.StatusFound, site.NotFoundURL)
	}
	return closed[link.Deleted].Send(x.w, x.r, http.StatusNotFound)
}

// logTarget gives the access log a target other than the answer's Location.
func (x *exchange) logTarget(target string) {
	if x.visit.Target = target; x.Spool == nil {
		x.w.Header().Set("X-Edgelink-Target", target)
	}
}

func (x *exchange) redirect(status int, location string) int {
	x.w.Header().Set("Location", location)
	x.w.WriteHeader(status)
	return status
}

func (x *exchange) unavailable() int {
	page.RetryAfter(x.w, 2*time.Second)
	return unavailable.Send(x.w, x.r, http.StatusServiceUnavailable)
}

func (x *exchange) wrongMethod() int {
	x.w.Header().Set("Allow", "GET, HEAD")
	return plain(x.w, http.StatusMethodNotAllowed, "Only GET and HEAD are allowed.\n")
}

func tooLong(w http.ResponseWriter) int {
	return plain(w, http.StatusRequestURITooLong, "The address is too long for a short link.\n")
}

func plain(w http.ResponseWriter, status int, text string) int {
	return write(w, status, "text/plain; charset=utf-8", text)
}

func write(w http.ResponseWriter, status int, contentType, text string) int {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text) // a visitor who has left is no error
	return status
}
